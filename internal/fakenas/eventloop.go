package fakenas

import (
	"bufio"
	"net"
	"net/http"
	"sync"
)

// eventLoop implements State.DelayPongs. NAS.mu guards it.
type eventLoop struct {
	blockingCalls int
	unblocked     chan struct{} // nil while blockingCalls is 0
}

func (l *eventLoop) block() {
	if l.blockingCalls++; l.blockingCalls == 1 {
		l.unblocked = make(chan struct{})
	}
}

func (l *eventLoop) unblock() {
	if l.blockingCalls--; l.blockingCalls == 0 {
		close(l.unblocked)
		l.unblocked = nil
	}
}

// eventLoopHijacker gives the WebSocket library an eventLoopConn. OnPingReceived cannot delay a pong,
// because the library closes a connection whose control frame takes more than 5 s.
type eventLoopHijacker struct {
	http.ResponseWriter
	nas *NAS
}

func (h eventLoopHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	closed := make(chan struct{})
	return eventLoopConn{conn, h.nas, closed, sync.OnceFunc(func() { close(closed) })}, buffers, err
}

// eventLoopConn delivers no received bytes while the event loop is blocked.
type eventLoopConn struct {
	net.Conn
	nas        *NAS
	closed     <-chan struct{}
	markClosed func()
}

func (c eventLoopConn) Read(p []byte) (int, error) {
	count, err := c.Conn.Read(p)
	c.nas.mu.Lock()
	unblocked := c.nas.eventLoop.unblocked
	c.nas.mu.Unlock()
	if err == nil && unblocked != nil {
		select {
		case <-unblocked:
		case <-c.closed:
		}
	}
	return count, err
}

func (c eventLoopConn) Close() error {
	c.markClosed()
	return c.Conn.Close()
}
