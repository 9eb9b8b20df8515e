package fakenas

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"
)

// Limits of a connection, which are the same on every release that has JSON-RPC.
const (
	maxRunningCalls     = 10
	maxAcceptedCalls    = 20
	maxBytesBeforeLogin = 8192
	maxBytesAfterLogin  = 65536
)

// session is one WebSocket.
type session struct {
	nas        *NAS
	conn       *websocket.Conn
	ctx        context.Context
	secure     bool
	stallCount int64 // the NAS's, when the session began

	rights        atomic.Pointer[rights] // nil before login
	expired       atomic.Bool
	subscriptions sync.Map // the subscription's id, by collection
	acceptedCount atomic.Int32
	runSemaphore  chan struct{}
}

func (n *NAS) serveWebSocket(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	conn, err := websocket.Accept(eventLoopHijacker{w, n}, r, &websocket.AcceptOptions{
		OnPingReceived: func(context.Context, []byte) bool { return n.currentState().Fault != Mute },
	})
	if err != nil {
		return
	}
	s := &session{nas: n, conn: conn, ctx: ctx, secure: r.TLS != nil, runSemaphore: make(chan struct{}, maxRunningCalls)}
	s.stallCount = n.stallCount.Load()
	n.mu.Lock()
	n.sessions[s] = true
	n.mu.Unlock()

	var calls sync.WaitGroup
	s.readRequests(&calls)
	cancel()
	s.close()
	calls.Wait()
}

// close ends the session without a close handshake.
func (s *session) close() {
	s.nas.mu.Lock()
	delete(s.nas.sessions, s)
	s.nas.mu.Unlock()
	_ = s.conn.CloseNow()
}

// readRequests returns when the connection ends or violates the protocol.
func (s *session) readRequests(calls *sync.WaitGroup) {
	s.conn.SetReadLimit(maxBytesAfterLogin)
	for {
		messageType, message, err := s.conn.Read(s.ctx)
		if err != nil || messageType != websocket.MessageText || s.rights.Load() == nil && len(message) > maxBytesBeforeLogin {
			return
		}
		if s.nas.currentState().Fault == Mute {
			continue
		}
		request, rpcError := parseRequest(message)
		if rpcError != nil {
			s.sendError(request.ID, rpcError)
			continue
		}
		if s.acceptedCount.Add(1) > maxAcceptedCalls {
			s.acceptedCount.Add(-1)
			s.sendError(request.ID, object{"code": -32000, "message": "Maximum number of concurrent calls (20) has exceeded"})
			continue
		}
		calls.Go(func() {
			s.runSemaphore <- struct{}{}
			defer func() { <-s.runSemaphore; s.acceptedCount.Add(-1) }()
			s.handleRequest(request)
		})
	}
}

var unknownMethodError = object{"code": -32601, "message": "Method does not exist"}

func (s *session) handleRequest(request rpcRequest) {
	state := s.nas.currentState()
	_, isCall := methodSpecs[request.Method]
	isLogin := request.Method == LoginWithAPIKey || request.Method == LoginEx
	switch {
	case slices.Contains(state.RemovedMethods, request.Method):
		s.sendError(request.ID, unknownMethodError)
	case request.Method == AuthMe:
		s.sendResult(request.ID, s.handleAuthMe(), "")
	case request.Method == logout:
		s.sendResult(request.ID, s.handleLogout(), "")
	case request.Method == unsubscribe:
		s.sendResult(request.ID, s.handleUnsubscribe(request), "")
	case isLogin:
		s.sendResult(request.ID, s.handleLogin(request, state.Release), "")
	case isCall:
		s.sendResult(request.ID, s.handleCall(request, state), state.selectFault(request.Method))
	case request.Method == subscribe:
		s.handleSubscribe(request)
	default:
		s.sendError(request.ID, unknownMethodError)
	}
}

func (s *session) handleCall(request rpcRequest, state State) result {
	var sessionRights rights
	var err *callError
	if s.rights.Load() == nil && state.Release.isPublicMethod(request.Method) {
		err = s.checkRateLimit(request.Method)
	} else {
		sessionRights, err = s.authorize(request.Method)
	}
	call := Call{Method: request.Method}
	if err == nil {
		err = call.setParams(request.Params)
	}
	if err == nil {
		err = state.Release.validateOperators(call.Filters)
	}
	if err != nil {
		return result{err: err}
	}
	return s.nas.execute(s.ctx, call, state, sessionRights, compact)
}

// authorize checks a method, or the event collection of the same name, against the rights of the login.
func (s *session) authorize(method string) (rights, *callError) {
	switch r := s.rights.Load(); {
	case r == nil:
		return rights{}, errNotAuthenticated
	case s.expired.Load() && findRole(method) != "":
		return rights{}, errSessionExpired
	case !r.allowsMethod(method):
		return rights{}, errNotAuthorized
	default:
		return *r, nil
	}
}

func (s *session) sendError(id jsontext.Value, rpcError object) {
	if id == nil { // a notification
		return
	}
	_ = s.conn.Write(s.ctx, websocket.MessageText, fmt.Appendf(nil, `{"jsonrpc":"2.0","error":%s,"id":%s}`, marshal(rpcError), id))
}

// sendResult writes the id last, as TrueNAS does.
func (s *session) sendResult(id jsontext.Value, r result, fault Fault) {
	if id == nil || r.err == errHang {
		return
	}
	if r.err != nil {
		s.sendError(id, r.err.formatJSONRPC())
		return
	}
	w, err := s.conn.Writer(s.ctx, websocket.MessageText)
	if err != nil {
		return
	}
	defer w.Close()
	r.writeMessage(w, `{"jsonrpc":"2.0","result":`, fmt.Sprintf(`,"id":%s}`, id), fault)
}
