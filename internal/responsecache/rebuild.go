package responsecache

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// From this much JSON, a client that was spared the wait for the NAS would wait for the encoding.
	minRebuiltBytes = 1 << 20
	maxRebuilds     = 16
	rebuildInterval = 50 * time.Millisecond
	// The loop pauses this many times as long as it has worked, so a storm of events cannot occupy a core.
	rebuildPause = 4
)

// rebuild is a costly response that is built again when its data changes.
type rebuild struct {
	request   Request
	lookup    func() *Content
	freshness Freshness
	lastHitAt *atomic.Int64
}

type rebuildList struct {
	mu    sync.Mutex
	items []rebuild
}

// add registers a new entry if it is costly. A full list drops the response with the oldest hit.
func (l *rebuildList) add(request Request, e *encoded, lookup func() *Content) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if index := slices.IndexFunc(l.items, func(r rebuild) bool { return r.request.key == request.key }); index >= 0 {
		l.items[index].freshness, e.lastHitAt = e.freshness, l.items[index].lastHitAt
		return
	}
	if lookup == nil || e.jsonBytes < minRebuiltBytes || e.chunks == nil {
		return
	}
	if len(l.items) == maxRebuilds {
		slices.SortStableFunc(l.items, func(a, b rebuild) int { return int(a.lastHitAt.Load() - b.lastHitAt.Load()) })
		l.items = slices.Delete(l.items, 0, 1)
	}
	e.lastHitAt = new(atomic.Int64)
	e.recordHit()
	l.items = append(l.items, rebuild{request, lookup, e.freshness, e.lastHitAt})
}

func (l *rebuildList) remove(request Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = slices.DeleteFunc(l.items, func(r rebuild) bool { return r.request.key == request.key })
}

func (e *encoded) recordHit() {
	if e.lastHitAt != nil {
		e.lastHitAt.Store(time.Now().Unix())
	}
}

// listStale forgets the responses that have had no hit for idleTimeout, and returns the stale ones.
func (l *rebuildList) listStale(idleTimeout time.Duration) []rebuild {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.items = slices.DeleteFunc(l.items, func(r rebuild) bool {
		return idleTimeout > 0 && now.Sub(time.Unix(r.lastHitAt.Load(), 0)) > idleTimeout
	})
	return slices.DeleteFunc(slices.Clone(l.items), func(r rebuild) bool { return r.freshness.IsFresh(now, false) })
}

func (c *Cache) runRebuildLoop(ctx context.Context) {
	for pause := rebuildInterval; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		startedAt := time.Now()
		for _, r := range c.rebuilds.listStale(c.config.IdleTimeout) {
			if content := r.lookup(); content != nil {
				if _, err := c.getEncoded(ctx, &r.request, "", content); err != nil {
					c.rebuilds.remove(r.request) // the next client sees the error
				}
			}
		}
		pause = max(rebuildInterval, rebuildPause*time.Since(startedAt))
	}
}
