package truenas

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	connectTimeout = 15 * time.Second
	redialInterval = 500 * time.Millisecond // after a failed dial
)

// transport makes calls with one key: over REST, or over one logged-in WebSocket.
type transport interface {
	// send returns errNotSent only if isUsable has become false.
	send(ctx context.Context, r Request) (*responseBody, *Error)
	describe() *session
	isUsable() bool
	// retire makes isUsable false, and closes the transport as soon as it has no call in flight.
	retire()
	closeWithError(err *Error)
}

// session is what is fixed for the lifetime of a transport.
type session struct {
	client  *Client
	key     string
	release Release
	roles   []string // of a JSON-RPC login; empty if unknown
}

func (s *session) describe() *session  { return s }
func (s *session) hasCurrentKey() bool { return s.key == s.client.config.Key.value() }

// connector holds one transport, and replaces it when it is no longer usable.
type connector struct {
	client *Client
	slots  *semaphore.Weighted // limits isolated calls; nil for the primary connector

	mu      sync.Mutex
	current transport
	attempt *dialAttempt // in progress, or the last one
}

// dialAttempt is shared by all calls that need a transport while it runs. Its other fields may be
// read after done is closed.
type dialAttempt struct {
	done      chan struct{}
	key       string
	transport transport
	err       *Error
	retryTime time.Time // until then, err is returned without a new dial with the same key
}

// isReplaceable reports whether the attempt has ended, and its backoff has passed or does not apply to key.
func (a *dialAttempt) isReplaceable(key string) bool {
	select {
	case <-a.done:
		return a.key != key || !time.Now().Before(a.retryTime)
	default:
		return false
	}
}

func (c *connector) currentTransport() transport {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// connect returns the current transport, and dials if it is not usable.
func (c *connector) connect(ctx context.Context) (transport, *Error) {
	if ctx.Err() != nil {
		return nil, NewTransportError(ctx.Err())
	}
	c.mu.Lock()
	if current := c.current; current != nil && current.isUsable() {
		c.mu.Unlock()
		return current, nil
	}
	if c.attempt == nil || c.attempt.isReplaceable(c.client.config.Key.value()) {
		attempt, previous := &dialAttempt{done: make(chan struct{})}, c.current
		if !c.client.startWorker(func() { c.runDialAttempt(attempt, previous) }) {
			c.mu.Unlock()
			return nil, errClosed
		}
		c.attempt = attempt
	}
	attempt := c.attempt
	c.mu.Unlock()
	select {
	case <-attempt.done:
		return attempt.transport, attempt.err
	case <-ctx.Done():
		return nil, NewTransportError(ctx.Err())
	}
}

func (c *connector) runDialAttempt(attempt *dialAttempt, previous transport) {
	defer close(attempt.done)
	if previous != nil {
		previous.retire()
	}
	client := c.client
	client.loadKeyFile(false) // the key may have been rotated since runKeyLoop read the file
	attempt.key = client.config.Key.value()
	attempt.transport, attempt.err = c.dial(attempt.key, previous)
	if err := attempt.err; err != nil {
		attempt.retryTime = time.Now().Add(client.retryDelay(err, redialInterval))
		if err.isKeyInvalid {
			client.handleInvalidKey(attempt.key, err)
		} else if err.Kind == Unreachable {
			client.recordConnectionLoss()
		}
		return
	}
	c.mu.Lock()
	c.current = attempt.transport
	c.mu.Unlock()
}

// dial subscribes on the primary connection before that carries a call, so that no event after a
// response is missed.
func (c *connector) dial(key string, previous transport) (transport, *Error) {
	client := c.client
	if c != client.primary { // it is dialled on demand, possibly while a dataset query blocks the NAS's event loop
		return client.dial(key, max(connectTimeout, client.config.Timeout))
	}
	next, err := client.dial(key, connectTimeout)
	if s, isJSONRPC := next.(*socket); isJSONRPC {
		_, followsREST := previous.(*restTransport)
		if err := client.subscribeAll(s, followsREST); err != nil {
			s.closeWithError(err)
			return nil, err
		}
	}
	return next, err
}

// dial detects the release and returns a new transport. timeout applies to each of the two steps.
func (c *Client) dial(key string, timeout time.Duration) (transport, *Error) {
	protocol, release, err := c.selectProtocol(min(timeout, c.config.Timeout))
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.release = release
	c.mu.Unlock()
	newSession := session{client: c, key: key, release: release}
	if protocol == REST {
		return newRESTTransport(newSession), nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	return dialJSONRPC(ctx, newSession)
}

// handleInvalidKey closes all transports after the NAS refused a login with key, and delays their next
// dial. TrueNAS itself does not end the sessions of a deleted key.
func (c *Client) handleInvalidKey(key string, err *Error) {
	if key != c.config.Key.value() {
		return
	}
	retryTime := time.Now().Add(c.config.AuthRetryInterval)
	refused := &dialAttempt{done: make(chan struct{}), key: key, err: err, retryTime: retryTime}
	close(refused.done)
	for _, connector := range c.listConnectors() {
		connector.mu.Lock()
		current := connector.current
		if connector.attempt == nil || connector.attempt.isReplaceable(key) {
			connector.attempt = refused
		}
		connector.mu.Unlock()
		if current != nil {
			current.closeWithError(err)
		}
	}
	c.updateHealth(err)
}

// retryDelay returns the time to wait after err, which is defaultDelay unless a login was refused.
func (c *Client) retryDelay(err *Error, defaultDelay time.Duration) time.Duration {
	if err.Kind == KeyRefused {
		return c.config.AuthRetryInterval
	}
	return defaultDelay
}
