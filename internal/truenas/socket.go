package truenas

import (
	"context"
	"encoding/json/v2"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"
)

// socket is the JSON-RPC transport. It matches responses to calls on one WebSocket.
type socket struct {
	session
	conn        *websocket.Conn
	ctx         context.Context // its cause is the *Error with which the socket was closed
	cancel      context.CancelCauseFunc
	hasReceived atomic.Bool // data or a pong has arrived since the last ping
	isRetired   atomic.Bool

	mu      sync.Mutex
	lastID  int64
	pending map[int64]*pendingCall
	// abandoned holds the IDs of calls whose context ended first. TrueNAS cannot cancel them, so
	// each keeps one of the connection's maxConcurrentCalls slots until its response arrives.
	abandoned map[int64]bool
}

type pendingCall struct {
	response chan *message
	maxBytes int
}

func (s *socket) isUsable() bool {
	return s.ctx.Err() == nil && !s.isRetired.Load() && s.hasCurrentKey()
}

func (s *socket) retire() {
	s.isRetired.Store(true)
	s.closeIfDrained()
}

func (s *socket) closeIfDrained() {
	s.mu.Lock()
	isDrained := s.isRetired.Load() && len(s.pending) == 0
	s.mu.Unlock()
	if isDrained {
		s.closeWithError(errNotSent)
	}
}

func (s *socket) closeWithError(err *Error) { s.client.closeSocket(s, err) }

// closeError returns the reason for which s.ctx has ended.
func (s *socket) closeError() *Error {
	err, _ := errors.AsType[*Error](context.Cause(s.ctx))
	return err
}

// closeAsLost closes the socket after a failure of the network or of the NAS.
func (s *socket) closeAsLost(cause error) {
	if s.ctx.Err() != nil { // the facade has closed it
		return
	}
	s.client.recordConnectionLoss()
	if websocket.CloseStatus(cause) == websocket.StatusPolicyViolation {
		s.closeWithError(newAddressRefusedError())
	} else {
		s.closeWithError(newConnectionLostError(cause))
	}
}

func newConnectionLostError(cause error) *Error {
	return newError(Unreachable, "the connection to TrueNAS was lost", "%q; the facade reconnects by itself", cause).withRetry(retryAfterReset)
}

func (s *socket) roundTrip(ctx context.Context, r Request) (*message, *Error) {
	call := &pendingCall{response: make(chan *message, 1), maxBytes: r.MaxResponseBytes}
	id, ok := s.registerCall(call)
	if !ok {
		return nil, errNotSent
	}
	isSent := false
	defer func() { s.unregisterCall(id, isSent) }()

	request, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "method": r.Method.Name, "params": r.Params})
	if err != nil {
		return nil, newEncodingError(r.Method, err)
	}
	// The library closes the connection when a write's context ends, so this is not ctx.
	if err := s.conn.Write(s.ctx, websocket.MessageText, request); err != nil {
		s.conn.CloseNow() //nolint:errcheck // runReadLoop reports the cause
	}
	isSent = true
	select {
	case response := <-call.response:
		return response, nil
	case <-ctx.Done():
		return nil, newSendError(ctx.Err())
	case <-s.ctx.Done():
		if len(call.response) > 0 { // it arrived before the socket was closed
			return <-call.response, nil
		}
		return nil, s.closeError()
	}
}

// registerCall returns false if the socket is retired, or if the call would wait on the NAS for a
// slot that an abandoned call holds.
func (s *socket) registerCall(call *pendingCall) (id int64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.abandoned) > 0 && len(s.abandoned)+len(s.pending) >= maxConcurrentCalls {
		s.isRetired.Store(true)
	}
	if s.isRetired.Load() {
		return 0, false
	}
	s.lastID++
	s.pending[s.lastID] = call
	return s.lastID, true
}

func (s *socket) unregisterCall(id int64, isSent bool) {
	s.mu.Lock()
	if s.pending[id] != nil && isSent {
		s.abandoned[id] = true
	}
	delete(s.pending, id)
	s.mu.Unlock()
	s.closeIfDrained()
}

func (s *socket) deliverResponse(response *message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call := s.pending[response.ID]; call != nil {
		call.response <- response
	}
	delete(s.pending, response.ID)
	delete(s.abandoned, response.ID)
}
