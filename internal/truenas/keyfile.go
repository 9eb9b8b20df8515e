package truenas

import (
	"context"
	"encoding/json/jsontext"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
)

// keyFileState is the result of the last loadKeyFile.
type keyFileState struct {
	hasFailed atomic.Bool

	lock        *semaphore.Weighted // guards the following fields
	loggedError string
	failedKey   string // the file's key, if it could not be verified
	failedSince time.Time
	retryTime   time.Time // of failedKey
}

// ReloadKey makes the client read the key file, and verify the key and its roles, now. It does not block.
func (c *Client) ReloadKey() { notify(c.reloadRequests) }

// IsKeyFileOK returns false while the key file is unreadable, or holds a key that could not be verified.
func (c *Client) IsKeyFileOK() bool { return !c.keyFile.hasFailed.Load() }

// loadKeyFile switches to a changed key in the file, if TrueNAS accepts it. isForced ignores the backoff
// of a key that was refused before.
func (c *Client) loadKeyFile(isForced bool) {
	key, state := c.config.Key, &c.keyFile
	if key.file == "" || state.lock.Acquire(c.ctx, 1) != nil {
		return
	}
	defer state.lock.Release(1)

	candidate, err := key.readFile()
	if err != nil || candidate == key.value() {
		state.failedKey = ""
		c.reportKeyFile(err)
		return
	}
	if candidate != state.failedKey {
		state.failedKey, state.failedSince, state.loggedError = candidate, time.Now(), ""
	} else if !isForced && time.Now().Before(state.retryTime) {
		return
	}
	if err := c.verifyCandidateKey(candidate); err != nil {
		state.retryTime = time.Now()
		if err.Kind == KeyRefused {
			state.retryTime = state.retryTime.Add(c.computeLoginBackoff(state.failedSince))
		}
		c.reportKeyFile(err.redact(key))
		return
	}
	key.set(candidate)
	for _, connector := range c.listConnectors() {
		if current := connector.currentTransport(); current != nil {
			current.retire()
		}
	}
	state.failedKey, state.loggedError = "", ""
	state.hasFailed.Store(false)
	c.config.Log.Info("switched to the new key in --truenas.token-file")
}

// reportKeyFile sets the result of IsKeyFileOK, and logs a change.
func (c *Client) reportKeyFile(err error) {
	state := &c.keyFile
	hadFailed := state.hasFailed.Swap(err != nil)
	switch {
	case err == nil && hadFailed:
		state.loggedError = ""
		c.config.Log.Info("--truenas.token-file holds the key in use again")
	case err != nil && err.Error() != state.loggedError && c.ctx.Err() == nil:
		state.loggedError = err.Error()
		c.config.Log.Error("cannot use --truenas.token-file; keeping the previous key", zap.Error(err))
	}
}

// verifyCandidateKey uses a temporary transport, so that a rejected key affects neither calls nor Health.
func (c *Client) verifyCandidateKey(key string) *Error {
	temporary, err := c.dial(key, c.config.Timeout)
	if err != nil {
		return err
	}
	defer temporary.retire()
	if _, isLoggedIn := temporary.(*socket); isLoggedIn {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.config.Timeout)
	defer cancel()
	request := c.config.ProbeRequests[0]
	request.MaxResponseBytes = c.config.MaxResponseBytes
	body, err := temporary.send(ctx, request)
	if err == nil {
		defer body.close()
		err = body.decode((*jsontext.Decoder).SkipValue).err
	}
	if isProofOfHealth(err) || err.Kind == MethodError {
		return nil
	}
	return err
}
