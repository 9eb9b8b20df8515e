package listener

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
)

// minEvictionWait protects a connection whose request has been sent, but not yet read.
const minEvictionWait = 500 * time.Millisecond

// connectionState is what a connection waits for. Of two connections, the lower state is evicted first.
type connectionState int

const (
	stateIdle   connectionState = iota // for a request's header
	stateActive                        // for the body, or for the client to read
	stateBusy                          // for the facade; it is never evicted
)

type connection struct {
	state connectionState
	since time.Time
}

// connectionTable enforces the connection limit through the hooks of http.Server.
type connectionTable struct {
	limit   int
	log     *zap.Logger
	stopped context.Context
	stop    context.CancelFunc

	mu          sync.Mutex
	connections map[net.Conn]*connection
}

func newConnectionTable(limit int, log *zap.Logger) *connectionTable {
	t := &connectionTable{limit: limit, log: log, connections: map[net.Conn]*connection{}}
	t.stopped, t.stop = context.WithCancel(context.Background())
	return t
}

type setStateKey struct{}

// MarkBusy keeps the connection of ctx's request from being evicted, until the result is called.
func MarkBusy(ctx context.Context) (unmark func()) {
	setState, ok := ctx.Value(setStateKey{}).(func(connectionState))
	if !ok {
		return func() {}
	}
	setState(stateBusy)
	return func() { setState(stateActive) }
}

// addConnection runs in the server's accept loop. At the limit, it evicts a connection. While it can
// evict none, it blocks, and further connections wait in the kernel's backlog.
func (t *connectionTable) addConnection(ctx context.Context, conn net.Conn) context.Context {
	for !t.tryAdd(conn) && t.stopped.Err() == nil {
		time.Sleep(minEvictionWait / 20)
	}
	return context.WithValue(ctx, setStateKey{}, func(state connectionState) { t.setState(conn, state) })
}

func (t *connectionTable) tryAdd(conn net.Conn) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.connections) >= t.limit {
		evicted := t.findLongestWaiting()
		if evicted == nil {
			return false
		}
		delete(t.connections, evicted)
		if session, isTLS := evicted.(*tls.Conn); isTLS {
			evicted = session.NetConn() // sending the TLS alert could block
		}
		_ = evicted.Close() // fails only if it is closed
		t.log.Warn("closed a connection at the limit", zap.Int("limit", t.limit), zap.Stringer("address", evicted.RemoteAddr()))
	}
	t.connections[conn] = &connection{stateIdle, time.Now()}
	return true
}

// findLongestWaiting returns the connection that has waited longest for its client, idle ones first, or nil.
func (t *connectionTable) findLongestWaiting() (found net.Conn) {
	cutoff := time.Now().Add(-minEvictionWait)
	best := &connection{state: stateActive, since: cutoff}
	for conn, c := range t.connections {
		if c.since.Before(cutoff) && (c.state < best.state || c.state == best.state && c.since.Before(best.since)) {
			found, best = conn, c
		}
	}
	return found
}

func (t *connectionTable) updateState(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateActive:
		t.setState(conn, stateActive)
	case http.StateIdle:
		t.setState(conn, stateIdle)
	case http.StateClosed, http.StateHijacked: // WebSockets have a limit of their own
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.connections, conn)
	}
}

func (t *connectionTable) setState(conn net.Conn, state connectionState) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.connections[conn]; c != nil {
		c.state, c.since = state, time.Now()
	}
}
