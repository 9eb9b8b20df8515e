package fakenas

import (
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"slices"
)

// pendingFaults are connection faults that happen a limited number of times.
type pendingFaults struct {
	restResetCount  int
	closeCount      int
	closeCollection string
}

func (n *NAS) trackConnection(conn net.Conn, state http.ConnState) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch state {
	case http.StateNew:
		n.connections[conn] = true
	case http.StateHijacked, http.StateClosed:
		delete(n.connections, conn)
	}
}

func (n *NAS) listSessions() []*session {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Keys(n.sessions))
}

// SessionCount is the number of open WebSockets.
func (n *NAS) SessionCount() int { return len(n.listSessions()) }

// DropConnections closes every WebSocket and HTTP connection without a close handshake. The NAS keeps listening.
func (n *NAS) DropConnections() {
	n.mu.Lock()
	sessions, connections := slices.Collect(maps.Keys(n.sessions)), slices.Collect(maps.Keys(n.connections))
	n.mu.Unlock()
	for _, s := range sessions {
		s.close()
	}
	for _, conn := range connections {
		_ = unwrapTLS(conn).Close()
	}
}

// StallConnections makes every open connection lose all bytes in both directions, without a reset, as when
// a firewall has dropped its state. New connections work.
func (n *NAS) StallConnections() { n.stallCount.Add(1) }

type stallableListener struct {
	net.Listener
	nas *NAS
}

func (l stallableListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return stallableConn{conn, l.nas, l.nas.stallCount.Load()}, nil
}

type stallableConn struct {
	net.Conn
	nas        *NAS
	stallCount int64 // the NAS's, when the connection was accepted
}

func (c stallableConn) isStalled() bool { return c.stallCount != c.nas.stallCount.Load() }

func (c stallableConn) Read(p []byte) (int, error) {
	for {
		count, err := c.Conn.Read(p)
		if !c.isStalled() {
			return count, err
		}
		if err != nil {
			return 0, err
		}
	}
}

func (c stallableConn) Write(p []byte) (int, error) {
	if c.isStalled() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// ResetRESTConnections makes each of the next count requests below /api/v2.0 end in a TCP reset. They are not logged.
func (n *NAS) ResetRESTConnections(count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pending.restResetCount = count
}

func (n *NAS) consumeRESTReset() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.pending.restResetCount == 0 {
		return false
	}
	n.pending.restResetCount--
	return true
}

// CloseAfterSubscription closes the next count sessions that subscribe to collection, right after the
// response. An empty collection matches any.
func (n *NAS) CloseAfterSubscription(collection string, count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pending.closeCollection, n.pending.closeCount = collection, count
}

func (n *NAS) consumeClose(collection string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.pending; p.closeCount == 0 || p.closeCollection != "" && p.closeCollection != collection {
		return false
	}
	n.pending.closeCount--
	return true
}

func resetConnection(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	conn = unwrapTLS(conn)
	if tcp, ok := conn.(stallableConn).Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

func unwrapTLS(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}
