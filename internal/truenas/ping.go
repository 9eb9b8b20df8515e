package truenas

import (
	"context"
	"errors"
	"time"
)

// runPingLoop detects a half-open connection. A missing pong alone proves nothing: TrueNAS validates a
// large result on its event loop, which delays the pongs of every connection, new ones included. The
// socket is lost if it stays silent between two new connections that were not delayed.
func (s *socket) runPingLoop() {
	config := s.client.config
	ticker := time.NewTicker(config.PingInterval)
	defer ticker.Stop()
	lastReceiveTime, wasNASIdle := time.Now(), false
	s.hasReceived.Store(true) // the handshake
	for {
		select {
		case <-ticker.C:
		case <-s.ctx.Done():
			return
		}
		isNASIdle := !s.hasReceived.Load() && !s.isNewConnectionDelayed()
		switch {
		case s.hasReceived.Swap(false):
			lastReceiveTime, isNASIdle = time.Now(), false
		case s.ctx.Err() != nil:
			return
		case isNASIdle && wasNASIdle:
			s.closeAsLost(errors.New("no response to a ping"))
			return
		case !isNASIdle && time.Since(lastReceiveTime) >= config.Timeout:
			s.client.updateHealth(errNoPong)
		}
		wasNASIdle = isNASIdle
		ctx, cancel := context.WithTimeout(s.ctx, config.PingInterval)
		_ = s.conn.Ping(ctx) // a pong sets hasReceived, even a late one
		cancel()
	}
}

// isNewConnectionDelayed reports whether a new WebSocket gets neither a pong nor an error within
// Config.PingInterval. It does not log in, so it writes no audit record.
func (s *socket) isNewConnectionDelayed() bool {
	ctx, cancel := context.WithTimeout(s.ctx, s.client.config.PingInterval)
	defer cancel()
	if conn, err := s.client.dialWebSocket(ctx, nil); err == nil {
		defer conn.CloseNow() //nolint:errcheck // it has carried no call
		_ = conn.Ping(conn.CloseRead(ctx))
	}
	return ctx.Err() != nil
}
