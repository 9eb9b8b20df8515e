package truenas

import (
	"context"
	"math"
	"strings"
	"sync/atomic"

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

// dialJSONRPC connects and logs in. The primary connection also subscribes before it carries a
// call, so that no event after a response is missed.
func (c *Client) dialJSONRPC(ctx context.Context, isPrimary, followsREST bool) (transport, *Error) {
	if c.config.URL.Scheme != "https" {
		return nil, ErrKeyOverPlainText
	}
	hasReceived := new(atomic.Bool)
	conn, response, dialErr := websocket.Dial(ctx, c.config.URL.JoinPath("api/current").String(), //nolint:bodyclose // the library owns the body
		&websocket.DialOptions{HTTPClient: c.http.GetClient(), OnPongReceived: func(context.Context, []byte) { hasReceived.Store(true) }})
	if dialErr != nil && response != nil {
		return nil, newUpgradeError(response)
	}
	if dialErr != nil {
		return nil, NewTransportError(dialErr)
	}
	s := c.newSocket(conn, hasReceived)
	err := s.login(ctx)
	if err == nil && isPrimary {
		err = c.subscribeAll(ctx, s, followsREST)
	}
	if err != nil {
		s.closeWithError(err)
		return nil, err
	}
	return s, nil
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
		return nil, parseRPCError(r.Method, response.Error)
	}
	if response.resultBytes > r.MaxResponseBytes {
		return nil, newTooLargeError(r.MaxResponseBytes)
	}
	return &responseBody{reader: response.resultReader, maxBytes: math.MaxInt}, nil
}

func parseRPCError(m *Method, cause *rpcError) *Error {
	switch errno, reason := cause.Data.Errno, cause.reason(); {
	case cause.Code == codeTooManyCalls:
		return newRejectedRequestError(m, reason).withRetry(retryOnNewTransport)
	case cause.Code != codeCallError && cause.Code != codeInvalidParams:
		return newRejectedRequestError(m, reason)
	case errno == errnoNotAuthenticated, errno == EACCES && strings.Contains(reason, "Session is expired"):
		return newError(KeyRefused, "the facade's session on TrueNAS has ended", "%q; the facade logs in again", reason).withRetry(retryOnNewTransport)
	case errno == EACCES && strings.Contains(reason, "Not authorized"):
		return newForbiddenError(m, JSONRPC)
	default:
		return newMethodError(m, errno, reason)
	}
}
