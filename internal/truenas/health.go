package truenas

import (
	"context"
	"encoding/json/jsontext"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.uber.org/zap"
)

// Health returns nil if the NAS accepted the key at the last contact. It makes no call.
func (c *Client) Health() *Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.health
}

// ConnectionEpoch increases when the client reaches the NAS again after a reset, a restart or another
// loss. It stays the same when the client replaces a connection by its own choice.
func (c *Client) ConnectionEpoch() uint64 { return c.connectionEpoch.Load() }

func (c *Client) recordConnectionLoss() { c.isConnectionLost.Store(true) }

func (c *Client) recordContact() {
	if c.isConnectionLost.Swap(false) {
		c.connectionEpoch.Add(1)
	}
}

// isProofOfHealth reports whether a call that ended with err was authenticated and got its response.
func isProofOfHealth(err *Error) bool {
	return err == nil || err.Kind == Forbidden || err.Kind == TooLarge
}

// updateHealthAfterCall leaves the decision to a probe wherever err may be specific to one request,
// so that no client can take the facade out of service.
func (c *Client) updateHealthAfterCall(m *Method, startedAt time.Time, err *Error) {
	c.mu.Lock()
	precedesKeyError := startedAt.Before(c.keyRefusedAt)
	c.mu.Unlock()
	switch {
	case !m.Isolated && isProofOfHealth(err) && !precedesKeyError:
		c.updateHealth(nil)
	case isProofOfHealth(err), err.Kind == MethodError, err.Kind == Busy:
		if c.Health() != nil {
			c.requestProbe()
		}
	case m.Isolated, err.Kind == Timeout, err.Kind == BadResponse, err.isRouteStatus:
		c.requestProbe()
	default:
		c.updateHealth(err)
	}
}

// updateHealth sets the result of Health, logs a change, and starts probing if err is not nil.
func (c *Client) updateHealth(err *Error) {
	if c.ctx.Err() != nil {
		return
	}
	if err != nil {
		err = err.redact(c.config.Key)
	}
	c.mu.Lock()
	previous := c.health
	isNewKeyError := err != nil && err.isKeyInvalid && c.keyRefusedAt.IsZero()
	if c.health = err; err == nil {
		c.keyRefusedAt = time.Time{}
	} else if isNewKeyError {
		c.keyRefusedAt = time.Now()
	}
	c.mu.Unlock()

	switch {
	case err == nil && previous != nil:
		c.config.Log.Info("TrueNAS accepts the key")
	case err != nil && (previous == nil || previous.Error() != err.Error()):
		c.config.Log.Warn("TrueNAS is not usable", zap.Error(err))
	}
	if err != nil && (previous == nil || previous == errNoResponseYet) {
		c.requestProbe()
	}
	if isNewKeyError && c.config.OnKeyRefused != nil {
		c.config.OnKeyRefused()
	}
}

func (c *Client) requestProbe() { notify(c.probeRequests) }

// runHealthProbeLoop probes on request, and then with exponential backoff until Health is nil. A
// load balancer sends no requests while /readyz returns 503. At most one probe is in flight.
func (c *Client) runHealthProbeLoop() {
	for {
		select {
		case <-c.probeRequests:
		case <-c.ctx.Done():
			return
		}
		if health := c.Health(); health == nil || health == errNoResponseYet {
			c.probe()
		}
		delays := &backoff.ExponentialBackOff{InitialInterval: 250 * time.Millisecond, Multiplier: 2, MaxInterval: 4 * time.Second, RandomizationFactor: 0.2}
		for health := c.Health(); health != nil; health = c.Health() {
			if !c.sleep(c.retryDelay(health, delays.NextBackOff())) {
				return
			}
			// A new JSON-RPC login restores Health without a call.
			if _, err := c.primary.connect(c.ctx); err != nil {
				c.updateHealth(err)
			} else if c.Health() != nil {
				c.probe()
			}
		}
		// Requests that arrived during the probes are satisfied, unless Health has failed again.
		select {
		case <-c.probeRequests:
		default:
		}
		if c.Health() != nil {
			c.requestProbe()
		}
	}
}

// probe updates Health from Config.ProbeRequests. TrueNAS refuses a forbidden method before running it,
// even if its methods hang, so that result counts only if every probe has it.
func (c *Client) probe() {
	ctx, cancel := context.WithTimeout(c.ctx, c.config.Timeout)
	defer cancel()
	var err *Error
	for _, request := range c.config.ProbeRequests {
		if err = c.execute(ctx, request, (*jsontext.Decoder).SkipValue).err; err == nil || err.Kind != Forbidden {
			break
		}
	}
	switch {
	case isProofOfHealth(err):
		c.updateHealth(nil)
	case err.Kind != MethodError || c.Health() != nil:
		c.updateHealth(err)
	}
}
