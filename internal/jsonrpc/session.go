package jsonrpc

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// session is one socket.
type session struct {
	server *Server
	conn   *websocket.Conn
	peer   peer

	ctx        context.Context // its cause is the websocket.CloseError to send
	cancel     context.CancelCauseFunc
	goroutines sync.WaitGroup

	options         map[string]bool // only the read loop uses it
	callCount       atomic.Int32    // of the calls in progress outside the read loop
	events          *eventQueue
	identityChanged chan struct{}

	writeMu    sync.Mutex  // held while a message is sent; acquired before mu
	writeTimer *time.Timer // drops the connection

	mu               sync.Mutex
	identity         *identity
	releaseSocket    func()
	subscriptions    map[string]string    // the collection's name, by subscription ID
	feeds            map[string]*feed     // by the collection's name
	endedCollections map[string]*rpcError // the cause of each pending notify_unsubscribed
}

// call is a request in progress.
type call struct {
	request
	messageBytes int
	startedAt    time.Time
	status       int // the equivalent HTTP status, for the access log and the metrics
	isHit        bool
	err          error
	isCounted    bool // in the session's callCount
}

func newSession(server *Server, conn *websocket.Conn, from peer, initial *identity, releaseSocket func()) *session {
	s := &session{
		server: server, conn: conn, peer: from, identity: initial, releaseSocket: releaseSocket,
		options: newDefaultOptions(), events: newEventQueue(), identityChanged: make(chan struct{}, 1),
		subscriptions: map[string]string{}, feeds: map[string]*feed{}, endedCollections: map[string]*rpcError{},
	}
	s.ctx, s.cancel = context.WithCancelCause(server.ctx)
	s.writeTimer = time.AfterFunc(writeTimeout, func() { _ = conn.CloseNow() })
	s.writeTimer.Stop()
	conn.SetReadLimit(maxMessageBytes)
	return s
}

// run serves the socket until either side closes it.
func (s *session) run() {
	s.startGoroutine(s.readMessages)
	s.startGoroutine(s.sendEvents)
	if s.server.config.Clients != nil {
		s.startGoroutine(s.watchIdentity)
	}

	<-s.ctx.Done()
	cause, _ := errors.AsType[websocket.CloseError](context.Cause(s.ctx))
	_ = s.conn.Close(cause.Code, cause.Reason) // it fails if the client has closed first
	s.goroutines.Wait()

	for name := range maps.Clone(s.feeds) {
		s.leaveFeed(name)
	}
	for b := s.events.pop(); b != nil; b = s.events.pop() {
		b.release()
	}
	s.releaseSocket()
}

// close starts the close handshake, unless it has begun. It does not block.
func (s *session) close(code websocket.StatusCode, reason string) {
	s.cancel(websocket.CloseError{Code: code, Reason: reason})
}

func (s *session) startGoroutine(run func()) {
	s.goroutines.Go(func() {
		defer s.server.recoverPanic(s.close)
		run()
	})
}

func (s *session) readMessages() {
	for {
		// The library sends the close code for a message over the limit.
		kind, text, err := s.conn.Read(context.Background())
		switch {
		case err != nil || s.ctx.Err() != nil:
			s.close(websocket.StatusNormalClosure, "")
			return
		case kind != websocket.MessageText:
			s.close(websocket.StatusUnsupportedData, "only text messages are accepted")
			return
		}
		s.dispatchMessage(text)
	}
}

// dispatchMessage runs or rejects a call. As on TrueNAS, authorization precedes validation.
func (s *session) dispatchMessage(text []byte) {
	parsed, rejection := parseRequest(text)
	c := &call{request: parsed, messageBytes: len(text), startedAt: time.Now(), status: http.StatusOK}
	local, isLocal := localMethods[c.method]
	data, isData := dataMethods[c.method]
	switch {
	case rejection != nil:
		s.respond(c, nil, rejection)
	case !local.isPublic && s.getIdentity().client == nil:
		s.respond(c, nil, errNotAuthenticated)
	case isLocal:
		s.runLocalMethod(c, local)
	case isData:
		s.startCall(c, func() { s.runDataMethod(c, data) })
	case c.method == "core.subscribe":
		s.startCall(c, func() {
			id, err := s.subscribe(c)
			s.respond(c, id, err)
		})
	default:
		s.respond(c, nil, errNotAuthorized)
	}
}

func (s *session) runLocalMethod(c *call, method localMethod) {
	if err := c.checkParamCount(method.maxParamCount); err != nil {
		s.respond(c, nil, err)
		return
	}
	result, err := method.run(s, c)
	s.respond(c, result, err)
}

// startCall runs a call that can wait for the NAS, outside the read loop.
func (s *session) startCall(c *call, run func()) {
	if s.callCount.Load() >= maxSocketCalls {
		s.respond(c, nil, errTooManySocketCalls)
		return
	}
	client := s.getIdentity().toClient(s.peer.address)
	release, ok := s.server.calls.TryAcquire(client.ShareID(), 1+c.messageBytes/callUnitBytes)
	if !ok {
		s.respond(c, nil, errTooManyClientCalls)
		return
	}
	s.callCount.Add(1)
	c.isCounted = true
	s.startGoroutine(func() {
		defer release()
		run()
	})
}

// respond sends the error if there is one, and otherwise a result that holds no data of the NAS.
func (s *session) respond(c *call, result any, err error) {
	if err != nil {
		s.sendError(c, err, nil)
		return
	}
	s.sendResponse(c, newResultResponse(c.id, encodeJSON(result)))
}

// sendError is sendResponse for an error. isInScope may be nil.
func (s *session) sendError(c *call, err error, isInScope func() bool) (isSent bool) {
	failure := toRPCError(err)
	response := newErrorResponse(c.id, failure)
	response.isInScope = isInScope
	failed := *c
	failed.status, failed.err = cmp.Or(failure.status, http.StatusBadRequest), err
	return s.sendResponse(&failed, response)
}

// sendResponse completes the call, unless it reports false: the response is no longer in the client's scope.
func (s *session) sendResponse(c *call, response message) (isSent bool) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if response.isInScope != nil && !response.isInScope() {
		return false
	}
	if c.isCounted {
		s.callCount.Add(-1) // before the write: a client at its limit sends the next call as soon as it has the response
	}
	writtenBytes := 0
	if c.id != "" {
		writtenBytes = s.writeMessage(response)
	}
	s.recordCall(c, writtenBytes)
	return true
}

func newResultResponse(id string, result io.WriterTo) message {
	return message{prefix: `{"jsonrpc":"2.0","result":`, body: result, suffix: `,"id":` + id + "}"}
}

func newErrorResponse(id string, failure *rpcError) message {
	return message{prefix: `{"jsonrpc":"2.0","error":`, body: encodeJSON(failure), suffix: `,"id":` + id + "}"}
}

// encodeJSON takes one of this package's own values, all of which encode.
func encodeJSON(value any) *jsonvalue.Value {
	text, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return jsonvalue.FromJSON("", string(text))
}
