package truenas

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"time"
)

// hangThreshold is the time after which an isolated call without a response may be hanging on the NAS.
const hangThreshold = time.Second

// Timing describes the last attempt of a call. It excludes the wait for a connection, a login or a slot.
type Timing struct {
	StartedAt time.Time     // when the request was sent
	Duration  time.Duration // until the last byte of the response, without the time spent in decode
	Release   Release       // behind the connection that carried the request
}

// Call sends r and passes the result to decode. It runs until ctx ends, which may be later than
// Config.Timeout.
//
// decode reads exactly one JSON value, in the calling goroutine. It may block, and it runs again
// if the call is retried. A syntax or I/O error of decode becomes an *Error, and any other is
// returned unchanged. If ctx is cancelled or the client is closed, err is context.Canceled. All
// other errors are an *Error.
func (c *Client) Call(ctx context.Context, r Request, decode func(*jsontext.Decoder) error) (Timing, error) {
	c.keyLoopOnce.Do(func() { c.startWorker(c.runKeyLoop) })
	if !r.Method.Isolated {
		defer time.AfterFunc(c.config.Timeout, c.requestProbe).Stop()
	}
	startedAt := time.Now()
	result := c.execute(ctx, r, decode)
	switch {
	case result.decodeErr != nil:
		if c.Health() != nil {
			c.requestProbe()
		}
		return result.Timing, result.decodeErr
	case result.err != nil && (errors.Is(ctx.Err(), context.Canceled) || c.ctx.Err() != nil):
		return result.Timing, context.Canceled
	}
	c.updateHealthAfterCall(r.Method, startedAt, result.err)
	if result.err != nil {
		return result.Timing, result.err
	}
	return result.Timing, nil
}

// callResult has at most one of err and decodeErr.
type callResult struct {
	Timing
	err       *Error
	decodeErr error // the decode callback's own error
}

// execute makes the call, redacts its error and reports it to Config.OnCall.
func (c *Client) execute(ctx context.Context, r Request, decode func(*jsontext.Decoder) error) callResult {
	r.MaxResponseBytes = cmp.Or(r.MaxResponseBytes, c.config.MaxResponseBytes)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()

	result := c.callWithRetry(ctx, r, decode)
	failure, _ := errors.AsType[*Error](result.decodeErr)
	if result.err != nil {
		result.err = result.err.redact(c.config.Key)
		failure = result.err
	}
	if c.config.OnCall != nil && !errors.Is(ctx.Err(), context.Canceled) {
		var label ErrorKind
		if failure != nil {
			label = ErrorKind(failure.Kind.MetricLabel(r.Method))
		}
		c.config.OnCall(r.Method.Name, label, result.Duration)
	}
	return result
}

// callWithRetry retries once, so that clients see no reset connection, expired login, rotated key
// or upgrade. Every method only reads, so a retry is safe.
func (c *Client) callWithRetry(ctx context.Context, r Request, decode func(*jsontext.Decoder) error) callResult {
	connector := c.primary
	if r.IsBulk {
		connector = c.bulk
	} else if r.Method.Isolated {
		connector = c.isolated
	}
	used, result := c.callOnce(ctx, connector, r, decode)
	if result.err == nil || used == nil || ctx.Err() != nil {
		return result
	}
	switch result.err.retry {
	case noRetry:
		return result
	case retryAfterReset:
		if r.Method.Isolated && result.Duration >= hangThreshold {
			return result
		}
	case retryOnNewTransport:
		used.retire()
		next, err := connector.connect(ctx)
		if err != nil {
			return callResult{err: err}
		}
		if isSameRESTKey(used, next) {
			return result
		}
	}
	_, result = c.callOnce(ctx, connector, r, decode)
	return result
}

// callOnce returns the transport that carried r, or nil if r was not sent.
func (c *Client) callOnce(ctx context.Context, connector *connector, r Request, decode func(*jsontext.Decoder) error) (transport, callResult) {
	used, body, timing, err := c.send(ctx, connector, r)
	if err != nil {
		return used, callResult{Timing: timing, err: err}
	}
	defer body.close()
	result := body.decode(decode)
	timing.Duration += result.Duration
	result.Timing = timing
	return used, result
}

// send returns when the NAS has finished the method. It releases its slot then, so that a decode
// callback that blocks delays no other call.
func (c *Client) send(ctx context.Context, connector *connector, r Request) (transport, *responseBody, Timing, *Error) {
	if connector.slots != nil {
		if connector.slots.Acquire(ctx, 1) != nil {
			return nil, nil, Timing{}, errQueueTimeout
		}
		defer connector.slots.Release(1)
	}
	for {
		current, err := connector.connect(ctx)
		if err != nil {
			return nil, nil, Timing{}, err
		}
		start := time.Now()
		if body, err := current.send(ctx, r); err != errNotSent {
			timing := Timing{StartedAt: start, Duration: time.Since(start), Release: current.describe().release}
			return current, body, timing, err
		}
	}
}
