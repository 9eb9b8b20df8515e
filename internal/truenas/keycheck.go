package truenas

import (
	"time"

	"go.uber.org/zap"
)

// runKeyCheckLoop verifies the key every Config.KeyCheckInterval. While a subscription is refused or
// the last verification failed, it does so every Config.AuthRetryInterval.
func (c *Client) runKeyCheckLoop() {
	lastCheck := time.Now()
	for c.sleep(min(c.config.AuthRetryInterval, c.config.KeyCheckInterval)) {
		isDue := time.Since(lastCheck) >= c.config.KeyCheckInterval
		if !isDue && !c.events.hasRefusedSubscription() || !c.verifyKey() || !isDue {
			continue
		}
		lastCheck = time.Now()
		for _, each := range []*connector{c.isolated, c.bulk} {
			if current := each.currentTransport(); current != nil {
				current.markStale() // its roles are those of its login
			}
		}
	}
}

// verifyKey replaces a JSON-RPC connection with a new login: TrueNAS fixes roles at login, and keeps
// the sessions of a deleted key. Over REST, any call verifies the key.
func (c *Client) verifyKey() (isDone bool) {
	current, isJSONRPC := c.primary.currentTransport().(*socket)
	if !isJSONRPC || !current.isUsable() {
		c.requestProbe()
		return true
	}
	_, err := c.primary.renew(c.ctx, current, 0)
	if err != nil && !err.isKeyInvalid && c.ctx.Err() == nil {
		c.config.Log.Warn("cannot log in again to verify the key; keeping the connection", zap.Error(err.redact(c.config.Key)))
	}
	return err == nil
}
