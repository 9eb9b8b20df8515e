package truenas

import (
	"slices"
	"time"

	"go.uber.org/zap"
)

const keyFilePollInterval = 2 * time.Second

// runKeyLoop watches the key file, and periodically verifies the key in use.
func (c *Client) runKeyLoop() {
	ticker := time.NewTicker(min(keyFilePollInterval, c.config.AuthRetryInterval, c.config.KeyCheckInterval))
	defer ticker.Stop()
	lastCheckTime, hasCheckFailed := time.Now(), false
	for {
		isForced := false
		select {
		case <-ticker.C:
		case <-c.reloadRequests:
			isForced = true
		case <-c.ctx.Done():
			return
		}
		previousKey := c.config.Key.value()
		c.loadKeyFile(isForced)
		switch {
		case c.config.Key.value() != previousKey:
			c.probe() // connects with the new key, and restores Health if the previous one was refused
		case isForced || time.Since(lastCheckTime) >= c.computeKeyCheckInterval(hasCheckFailed):
			isVerified := c.verifyKey()
			lastCheckTime, hasCheckFailed = time.Now(), !isVerified
		}
	}
}

func (c *Client) computeKeyCheckInterval(hasCheckFailed bool) time.Duration {
	if hasCheckFailed {
		return c.config.AuthRetryInterval
	}
	if since := c.roleMissingSince.Load(); since != nil {
		return c.computeLoginBackoff(*since)
	}
	return c.config.KeyCheckInterval
}

// computeLoginBackoff returns a tenth of the time since firstFailure, between Config.AuthRetryInterval
// and Config.KeyCheckInterval. Each login writes audit records on the NAS.
func (c *Client) computeLoginBackoff(firstFailure time.Time) time.Duration {
	return min(max(time.Since(firstFailure)/10, c.config.AuthRetryInterval), c.config.KeyCheckInterval)
}

// recordMissingRole is called when the NAS forbids a JSON-RPC call or subscription.
func (c *Client) recordMissingRole() { c.roleMissingSince.CompareAndSwap(nil, new(time.Now())) }

// recordRoles is called after each login. A change restarts the backoff for missing roles.
func (c *Client) recordRoles(roles []string) {
	if previous := c.lastRoles.Swap(&roles); previous != nil && !slices.Equal(*previous, roles) {
		c.config.Log.Info("the roles of the key's user have changed")
		c.roleMissingSince.Store(nil)
	}
}

// verifyKey logs in on a temporary connection, because TrueNAS keeps the sessions of a deleted key, and
// fixes roles at login. It replaces the connections whose roles are stale or unknown. Over REST, any
// call verifies the key.
func (c *Client) verifyKey() (isDone bool) {
	primary, isJSONRPC := c.primary.currentTransport().(*socket)
	if !isJSONRPC || !primary.isUsable() {
		c.requestProbe()
		return true
	}
	temporary, err := c.dial(primary.key, c.config.Timeout)
	if err != nil {
		if err.isKeyInvalid {
			c.handleInvalidKey(primary.key, err)
		} else if c.ctx.Err() == nil {
			c.config.Log.Warn("cannot log in to verify the key; keeping the connection", zap.Error(err.redact(c.config.Key)))
		}
		return false
	}
	temporary.retire()
	roles := temporary.describe().roles
	for _, connector := range c.listConnectors() {
		current := connector.currentTransport()
		if current != nil && (len(roles) == 0 || !slices.Equal(roles, current.describe().roles)) {
			current.retire()
		}
	}
	if _, err := c.primary.connect(c.ctx); err != nil {
		c.requestProbe()
	}
	return true
}
