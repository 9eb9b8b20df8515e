package truenas

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	connectTimeout = 15 * time.Second
	redialInterval = 500 * time.Millisecond // after a failed dial
)

// transport makes calls: REST with one key, or one logged-in WebSocket.
type transport interface {
	// send returns errNotSent only if isUsable has become false.
	send(ctx context.Context, r Request) (*responseBody, *Error)
	isUsable() bool
	// markStale makes isUsable false. Calls in flight and events continue.
	markStale()
	// retire closes the transport as soon as it has no call in flight.
	retire()
	closeWithError(err *Error)
}

// connector holds one transport, and replaces it when it is no longer usable.
type connector struct {
	client *Client

	mu      sync.Mutex
	current transport
	attempt *dialAttempt // in progress, or the last one
}

// dialAttempt is shared by all calls that need a transport while it runs. Its other fields may be
// read after done is closed.
type dialAttempt struct {
	done      chan struct{}
	transport transport
	err       *Error
	endTime   time.Time
	retryTime time.Time // until then, err is returned without a new dial
}

// isReplaceable reports whether the attempt ended at least minAge ago, and its backoff has passed.
func (a *dialAttempt) isReplaceable(minAge time.Duration) bool {
	select {
	case <-a.done:
		return time.Since(a.endTime) >= minAge && !time.Now().Before(a.retryTime)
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
	return c.renew(ctx, nil, 0)
}

// renew returns a transport other than old, and dials if there is none. If the last dial ended less
// than minAge ago, it returns that dial's result, which may be old. If the dial fails, old stays in use.
func (c *connector) renew(ctx context.Context, old transport, minAge time.Duration) (transport, *Error) {
	if ctx.Err() != nil {
		return nil, NewTransportError(ctx.Err())
	}
	c.mu.Lock()
	if current := c.current; current != nil && current != old && current.isUsable() {
		c.mu.Unlock()
		return current, nil
	}
	if c.attempt == nil || c.attempt.isReplaceable(minAge) {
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

// runDialAttempt retires previous only after its replacement is ready.
func (c *connector) runDialAttempt(attempt *dialAttempt, previous transport) {
	defer close(attempt.done)
	attempt.transport, attempt.err = c.dial(previous)
	attempt.endTime = time.Now()
	if attempt.err != nil {
		attempt.retryTime = attempt.endTime.Add(c.client.retryDelay(attempt.err, redialInterval))
		if attempt.err.isKeyInvalid {
			for _, each := range []*connector{c.client.primary, c.client.isolated, c.client.bulk} {
				each.disconnect(attempt)
			}
			c.client.updateHealth(attempt.err)
		}
		return
	}
	c.mu.Lock()
	c.current = attempt.transport
	c.mu.Unlock()
	if previous != nil {
		previous.retire()
	}
}

// disconnect closes the current transport after the NAS refused a login on any connector, and
// adopts that attempt's backoff. TrueNAS itself does not end the sessions of a deleted key.
func (c *connector) disconnect(refused *dialAttempt) {
	c.mu.Lock()
	current := c.current
	if c.attempt == nil || c.attempt.isReplaceable(0) {
		c.attempt = refused
	}
	c.mu.Unlock()
	if current != nil {
		current.closeWithError(refused.err)
	}
}

func (c *connector) dial(previous transport) (transport, *Error) {
	client := c.client
	if err := client.config.Key.reload(); err != nil {
		client.config.Log.Warn("cannot reload --truenas.token-file; keeping the last key", zap.Error(err))
	}
	isPrimary, timeout := c == client.primary, connectTimeout
	if !isPrimary { // it is dialled on demand, possibly while a dataset query blocks the NAS's event loop
		timeout = max(timeout, client.config.Timeout)
	}
	protocol := client.config.API
	if protocol == Auto {
		ctx, cancel := context.WithTimeout(client.ctx, min(timeout, client.config.Timeout))
		defer cancel()
		var err *Error
		if protocol, err = client.detectProtocol(ctx); err != nil {
			return nil, err
		}
	}
	if protocol == REST {
		return client.newRESTTransport(), nil
	}
	ctx, cancel := context.WithTimeout(client.ctx, timeout)
	defer cancel()
	_, followsREST := previous.(*restTransport)
	return client.dialJSONRPC(ctx, isPrimary, followsREST)
}

// retryDelay returns the time to wait after err, which is defaultDelay unless a login was refused.
func (c *Client) retryDelay(err *Error, defaultDelay time.Duration) time.Duration {
	if err.Kind == KeyRefused {
		return c.config.AuthRetryInterval
	}
	return defaultDelay
}
