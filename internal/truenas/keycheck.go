package truenas

import (
	"slices"
	"time"

	"go.uber.org/zap"
)

const keyFilePollInterval = 2 * time.Second

// runKeyLoop watches the key file, and verifies the key in use every keyCheckInterval.
func (c *Client) runKeyLoop() {
	ticker := time.NewTicker(min(keyFilePollInterval, c.config.AuthRetryInterval, c.config.KeyCheckInterval))
	defer ticker.Stop()
	lastCheckTime := time.Now()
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
		case isForced || time.Since(lastCheckTime) >= c.keyCheckInterval():
			lastCheckTime = time.Now()
			c.verifyKey()
		}
	}
}

// keyCheckInterval is shorter than Config.KeyCheckInterval while a role has been missing for a short time.
func (c *Client) keyCheckInterval() time.Duration {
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

// verifyKey logs in on a temporary connection, because TrueNAS keeps the sessions of a deleted key, and
// fixes roles at login. It replaces the connections whose roles are outdated. Over REST, any call
// verifies the key.
func (c *Client) verifyKey() {
	primary, isJSONRPC := c.primary.currentTransport().(*socket)
	if !isJSONRPC || !primary.isUsable() {
		c.requestProbe()
		return
	}
	temporary, err := c.dial(primary.key, c.config.Timeout)
	if err != nil {
		if err.isKeyInvalid {
			c.handleInvalidKey(primary.key, err)
		} else if c.ctx.Err() == nil {
			c.config.Log.Warn("cannot log in to verify the key; keeping the connection", zap.Error(err.redact(c.config.Key)))
		}
		return
	}
	temporary.retire()
	var roles []string // nil counts as a change
	if session, ok := temporary.(*socket); ok {
		roles = session.roles
	}
	for _, connector := range c.listConnectors() {
		if current, ok := connector.currentTransport().(*socket); ok && (roles == nil || !slices.Equal(roles, current.roles)) {
			current.markStale()
		}
	}
	if !slices.Equal(roles, primary.roles) {
		c.config.Log.Info("the roles of the key's user have changed")
		c.roleMissingSince.Store(nil)
	}
	if _, err := c.primary.connect(c.ctx); err != nil {
		c.requestProbe()
	}
}
