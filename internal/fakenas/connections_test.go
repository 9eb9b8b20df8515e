package fakenas

import (
	"context"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDropConnectionsEndsSessionsAndKeepsListening(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", Sample())
	clients := []*rpcClient{nas.logIn(), nas.logIn()}
	require.Equal(t, 2, nas.SessionCount())
	nas.DropConnections()
	require.Zero(t, nas.SessionCount())
	for _, client := range clients {
		require.Nil(t, <-client.responses)
	}
	nas.logIn().requireResult(PoolQuery)
}

func TestCloseAfterSubscriptionAffectsCountSessions(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", Sample())
	nas.CloseAfterSubscription(DatasetQuery, 1)
	first := nas.logIn()
	first.requireResult(subscribe, PoolQuery)
	first.requireResult(subscribe, DatasetQuery)
	require.Nil(t, <-first.responses)

	second := nas.logIn()
	second.requireResult(subscribe, DatasetQuery)
	second.requireResult(Ping)
}

func TestResetRESTConnectionsAffectsCountRequests(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", Sample())
	nas.ResetRESTConnections(2)
	for range 2 {
		_, err := nas.sendREST(t.Context(), Key, "GET", restPrefix+"/pool", nil)
		require.ErrorIs(t, err, syscall.ECONNRESET)
	}
	require.Equal(t, http.StatusOK, nas.callREST("/pool", nil).status)
}

func TestHangAffectsOnlyFaultMethods(t *testing.T) {
	t.Parallel()
	nas, started := startNAS(t, "26", Sample()), make(chan Call, 2)
	nas.Change(func(s *State) {
		s.Fault, s.FaultMethods, s.OnCall = Hang, []string{Listdir}, func(c Call) { started <- c }
	})
	client := nas.logIn()
	client.send(Listdir, "/mnt/tank")
	require.Equal(t, Listdir, (<-started).Method)
	require.Equal(t, "pong", client.requireResult(Ping))
	require.Empty(t, client.responses)
	require.Equal(t, 2, nas.CallLog().MostInFlight)
}

func TestDelayPongsDelaysPongUntilCallEnds(t *testing.T) {
	t.Parallel()
	nas, started, finish := startNAS(t, "25.04", Sample()), make(chan struct{}), make(chan struct{})
	nas.Change(func(s *State) { s.DelayPongs, s.OnCall = true, func(Call) { close(started); <-finish } })
	client := nas.logIn()
	client.send(DatasetQuery)
	<-started
	pong := make(chan error, 1)
	go func() { pong <- client.conn.Ping(t.Context()) }()
	ctx, cancel := context.WithTimeout(t.Context(), absenceTimeout)
	defer cancel()
	<-ctx.Done()
	require.Empty(t, pong)
	close(finish)
	require.NoError(t, <-pong)
	require.Contains(t, decode[object](t, <-client.responses), "result")
}

func TestStalledConnectionIsSilentWhileNewOneWorks(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", Sample())
	stalled := subscribeToDatasets(nas, DatasetQuery)
	nas.StallConnections()
	stalled.send(PoolQuery)
	nas.CreateDataset(Dataset{Name: "tank/new"})
	require.Equal(t, "pong", nas.logIn().requireResult(Ping))
	ctx, cancel := context.WithTimeout(t.Context(), absenceTimeout)
	defer cancel()
	require.ErrorIs(t, stalled.conn.Ping(ctx), context.DeadlineExceeded)
	require.Empty(t, stalled.responses)
	require.Empty(t, stalled.events)
	require.Zero(t, nas.CallLog().Count[PoolQuery])
}
