package jsonrpc

import (
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// pipeListener accepts one end of a net.Pipe, which has no buffer: a write blocks until the client reads.
type pipeListener struct {
	net.Listener
	conns chan net.Conn
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (pipeListener) Close() error { return nil }

// startUnbufferedSession returns a running session and its client. It must be in a synctest bubble.
func startUnbufferedSession(t *testing.T) (*session, *websocket.Conn) {
	server := New(Config{Log: zap.NewNop()})
	t.Cleanup(server.Close)
	serverEnd, clientEnd := net.Pipe()
	listener := pipeListener{conns: make(chan net.Conn, 1)}
	listener.conns <- serverEnd
	close(listener.conns)
	sessions := make(chan *session, 1)
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if conn, err := websocket.Accept(w, r, nil); err == nil {
				sessions <- newSession(server, conn, peer{}, &identity{}, func() {})
			}
		}))
	}()
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return clientEnd, nil }}
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}
	conn, _, err := websocket.Dial(t.Context(), "ws://example.com", options) //nolint:bodyclose // Dial closes it
	require.NoError(t, err)
	conn.SetReadLimit(-1)
	t.Cleanup(func() { _ = conn.CloseNow() })
	s := <-sessions
	server.goroutines.Go(s.run)
	return s, conn
}

// startMessage sends a string of size bytes. The channel is closed when the write has ended.
func startMessage(s *session, size int, isInScope func() bool) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.writeMu.Lock()
		defer s.writeMu.Unlock()
		s.writeMessage(message{prefix: "[", body: strings.NewReader(strings.Repeat("1", size-2)), suffix: "]", isInScope: isInScope})
	}()
	return done
}

func TestMessagesAroundTheBufferSizeArriveWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, conn := startUnbufferedSession(t)
		for _, size := range []int{3, bufferBytes - 1, bufferBytes, bufferBytes + 1, 2 * bufferBytes, 3*maxFrameBytes + 1} {
			startMessage(s, size, nil)
			_, text, err := conn.Read(t.Context())
			require.NoError(t, err)
			require.True(t, "["+strings.Repeat("1", size-2)+"]" == string(text), size)
		}
	})
}

func TestWriteTimeoutAppliesToEachFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, conn := startUnbufferedSession(t)
		done := startMessage(s, 8*maxFrameBytes, nil)
		_, reader, err := conn.Reader(t.Context())
		require.NoError(t, err)
		for range 4 {
			time.Sleep(writeTimeout - time.Second)
			_, err = io.CopyN(io.Discard, reader, maxFrameBytes)
			require.NoError(t, err)
		}
		stalledAt := time.Now()
		<-done
		require.Equal(t, writeTimeout, time.Since(stalledAt))
		require.Error(t, s.ctx.Err())
	})
}

func TestChangedScopeEndsALargeMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, conn := startUnbufferedSession(t)
		frameCount := 0
		startMessage(s, 8*maxFrameBytes, func() bool { frameCount++; return frameCount <= 2 })
		_, text, err := conn.Read(t.Context())
		require.Equal(t, websocket.StatusPolicyViolation, websocket.CloseStatus(err), err)
		require.LessOrEqual(t, len(text), 2*maxFrameBytes)
	})
}

// joinTestFeed subscribes s to a feed that does not run, and returns a function that publishes on it.
func joinTestFeed(s *session) (publish func(eventCount int)) {
	f := &feed{feedKey: feedKey{name: "alert.list"}, cancel: func() {}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.feeds[f.name] = f
	return func(eventCount int) {
		events := slices.Repeat([]event{{change: "removed", id: jsonvalue.FromJSON("", "1")}}, eventCount)
		s.enqueueEvents(&batch{feed: f, events: events, totalCount: &s.server.feeds.unreadEventCount})
		synctest.Wait()
	}
}

func TestUnreadEventsCloseTheSocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, conn := startUnbufferedSession(t)
		publish := joinTestFeed(s)
		publish(1) // it is being sent
		publish(maxUnreadEvents)
		publish(1)
		require.NoError(t, s.ctx.Err())
		publish(1)

		_, _, err := conn.Read(t.Context())
		require.NoError(t, err)
		_, _, err = conn.Read(t.Context())
		require.Equal(t, websocket.StatusTryAgainLater, websocket.CloseStatus(err), err)
		s.server.Close()
		require.Zero(t, s.server.feeds.unreadEventCount.Load())
	})
}

func TestUnreadEventsOfAPreviousScopeAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, conn := startUnbufferedSession(t)
		joinTestFeed(s)(10)
		publish := joinTestFeed(s)
		publish(2)
		for range 1 + 2 { // the first was being sent
			_, _, err := conn.Read(t.Context())
			require.NoError(t, err)
		}
		synctest.Wait()
		require.Zero(t, s.server.feeds.unreadEventCount.Load())
	})
}
