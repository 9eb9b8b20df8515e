package listener

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

type testConnection struct {
	net.Conn
	ctx context.Context
}

func addTestConnection(table *connectionTable, state http.ConnState) testConnection {
	conn, _ := net.Pipe()
	ctx := table.addConnection(context.Background(), conn)
	table.updateState(conn, state)
	return testConnection{conn, ctx}
}

func (c testConnection) isClosed() bool { return c.SetDeadline(time.Time{}) == io.ErrClosedPipe } //nolint:errorlint // it is not wrapped

func TestLongestWaitingConnectionIsEvictedIdleOnesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := newConnectionTable(4, zap.NewNop())
		var conns []testConnection
		for _, state := range []http.ConnState{http.StateActive, http.StateActive, http.StateNew, http.StateIdle} {
			conns = append(conns, addTestConnection(table, state))
			time.Sleep(time.Second)
		}
		MarkBusy(conns[0].ctx)
		time.Sleep(time.Second)
		for _, index := range []int{2, 3, 1} {
			require.False(t, conns[index].isClosed())
			addTestConnection(table, http.StateNew)
			require.True(t, conns[index].isClosed(), index)
		}
		require.False(t, conns[0].isClosed())
	})
}

func TestNewConnectionWaitsWhileNoneCanBeEvicted(t *testing.T) {
	for name, freeCapacity := range map[string]func(*connectionTable, testConnection){
		"closed":   func(table *connectionTable, c testConnection) { table.updateState(c.Conn, http.StateClosed) },
		"hijacked": func(table *connectionTable, c testConnection) { table.updateState(c.Conn, http.StateHijacked) },
		"idle":     func(table *connectionTable, c testConnection) { table.updateState(c.Conn, http.StateIdle) },
		"shutdown": func(table *connectionTable, _ testConnection) { table.stop() },
	} {
		synctest.Test(t, func(t *testing.T) {
			table := newConnectionTable(1, zap.NewNop())
			busy := addTestConnection(table, http.StateActive)
			MarkBusy(busy.ctx)
			added := make(chan testConnection, 1)
			go func() { added <- addTestConnection(table, http.StateNew) }()
			synctest.Sleep(time.Minute)
			require.Empty(t, added, name)
			freeCapacity(table, busy)
			require.False(t, (<-added).isClosed(), name)
		})
	}
}
