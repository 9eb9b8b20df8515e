package truenas

import (
	"context"
	"math"
	"strings"

	"github.com/coder/websocket"
)

// TrueNAS's JSON-RPC error codes and error numbers.
const (
	codeTooManyCalls  = -32000
	codeCallError     = -32001
	codeInvalidParams = -32602

	errnoNotAuthenticated = 207
)

// ErrKeyOverPlainText is the error for JSON-RPC without TLS.
var ErrKeyOverPlainText = newError(Unreachable, "the facade does not send its key over ws://",
	"TrueNAS 25.04 and later revoke a key that is sent without TLS; use https:// in --truenas.url")

// dialJSONRPC connects and logs in.
func dialJSONRPC(ctx context.Context, newSession session) (transport, *Error) {
	s := &socket{session: newSession, pending: map[int64]*pendingCall{}, abandoned: map[int64]bool{}}
	client := s.client
	conn, err := client.dialWebSocket(ctx, func(context.Context, []byte) { s.hasReceived.Store(true) })
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(-1) // readMessage applies each call's limit
	s.conn = conn
	s.ctx, s.cancel = context.WithCancelCause(client.ctx)
	client.workers.Go(s.runReadLoop)
	client.workers.Go(s.runPingLoop)
	if err = s.login(ctx); err == nil {
		s.roles, err = s.fetchRoles(ctx)
	}
	if err != nil {
		s.closeWithError(err)
		return nil, err
	}
	client.recordContact()
	client.recordRoles(s.roles)
	return s, nil
}

func (c *Client) dialWebSocket(ctx context.Context, onPong func(context.Context, []byte)) (*websocket.Conn, *Error) {
	if c.config.URL.Scheme != "https" {
		return nil, ErrKeyOverPlainText
	}
	options := &websocket.DialOptions{HTTPClient: c.http.GetClient(), OnPongReceived: onPong}
	address := c.config.URL.JoinPath("api/current").String()
	conn, response, err := websocket.Dial(ctx, address, options) //nolint:bodyclose // the library owns the body
	switch {
	case err == nil:
		return conn, nil
	case response != nil:
		return nil, newUpgradeError(response)
	default:
		return nil, NewTransportError(err)
	}
}

// callControlMethod calls a method of the connection itself, such as a login. Its result is small.
func (s *socket) callControlMethod(ctx context.Context, name string, params ...any) (*message, *Error) {
	response, err := s.roundTrip(ctx, Request{Method: &Method{Name: name}, Params: params})
	if err != nil && err.Hung { // the calls that wait for this connection were not sent
		return nil, NewTransportError(ctx.Err())
	}
	return response, err
}

func (s *socket) send(ctx context.Context, r Request) (*responseBody, *Error) {
	response, err := s.roundTrip(ctx, r)
	if err != nil {
		return nil, err
	}
	if response.Error != nil {
		return nil, s.parseRPCError(r.Method, response.Error)
	}
	if response.resultBytes > r.MaxResponseBytes {
		return nil, newTooLargeError(r.MaxResponseBytes)
	}
	return &responseBody{reader: response.resultReader, maxBytes: math.MaxInt}, nil
}

func (s *socket) parseRPCError(m *Method, cause *rpcError) *Error {
	switch errno, reason := cause.Data.Errno, cause.reason(); {
	case cause.Code == codeTooManyCalls:
		return newRejectedRequestError(m, reason).withRetry(retryOnNewTransport)
	case cause.Code != codeCallError && cause.Code != codeInvalidParams:
		return newRejectedRequestError(m, reason)
	case errno == errnoNotAuthenticated, errno == EACCES && strings.Contains(reason, "Session is expired"):
		return newError(KeyRefused, "the facade's session on TrueNAS has ended", "%q; the facade logs in again", reason).withRetry(retryOnNewTransport)
	case errno == EACCES && strings.Contains(reason, "Not authorized"):
		s.client.recordMissingRole()
		return newForbiddenError(m, JSONRPC, s.release)
	default:
		return newMethodError(m, errno, reason)
	}
}
