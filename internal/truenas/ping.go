package truenas

import (
	"context"
	"errors"
	"time"
)

// runPingLoop detects a half-open connection. TrueNAS validates a large result on its event loop,
// which delays pongs on every connection. A missing pong is thus tolerated during a call, and for
// Config.Timeout otherwise: the call may be that of another replica, or of the web UI.
func (s *socket) runPingLoop() {
	interval := s.client.config.PingInterval
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	isResponsive := true
	// These are set at the first missing pong.
	var isolatedDeadline, idleDeadline time.Time
	var abandonedAtFirstMiss int
	for isFirstPing := true; ; isFirstPing = false {
		select {
		case <-ticker.C:
		case <-s.ctx.Done():
			return
		}
		wasResponsive := isResponsive
		if isResponsive = s.hasReceived.Swap(false) || isFirstPing; !isResponsive {
			deadline, abandonedCount := s.describeDeadlines()
			if wasResponsive {
				isolatedDeadline, abandonedAtFirstMiss = s.client.latestIsolatedDeadline(), abandonedCount
				idleDeadline = time.Now().Add(s.client.config.Timeout - interval)
			}
			if now := time.Now(); now.After(deadline) && now.After(isolatedDeadline) && !now.Before(idleDeadline) {
				s.closeWithError(newConnectionLostError(errors.New("no response to a ping")))
				return
			}
			// Without this, overlapping calls would keep a half-open connection in use for ever.
			if abandonedCount > abandonedAtFirstMiss {
				s.markStale()
			}
		}
		ctx, cancel := context.WithTimeout(s.ctx, interval)
		_ = s.conn.Ping(ctx) // a pong sets hasReceived, even a late one
		cancel()
	}
}

// describeDeadlines returns the latest deadline of the pending calls, and the number of abandoned ones.
func (s *socket) describeDeadlines() (latest time.Time, abandonedCount int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, call := range s.pending {
		if call.deadline.After(latest) {
			latest = call.deadline
		}
	}
	return latest, len(s.abandoned)
}

func (c *Client) latestIsolatedDeadline() (latest time.Time) {
	for _, each := range []*connector{c.isolated, c.bulk} {
		if current, ok := each.currentTransport().(*socket); ok {
			if deadline, _ := current.describeDeadlines(); deadline.After(latest) {
				latest = deadline
			}
		}
	}
	return latest
}
