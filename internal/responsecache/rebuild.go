package responsecache

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/service"
)

const (
	// From this much JSON, a client that did not wait for the NAS would wait for the encoding.
	minRebuiltBytes = 1 << 20
	maxRebuilds     = 16
	// The loop pauses this many times as long as it has worked, so a storm of events cannot occupy a core.
	rebuildPause = 4
)

// rebuild is a costly response that is built again when its data changes.
type rebuild struct {
	variant   variant
	repeat    func() *service.Result
	version   *resource.Version
	lastHitAt *atomic.Int64
}

type rebuildList struct {
	mu    sync.Mutex
	items []rebuild
}

// add registers a new entry if it is costly. A full list drops the response with the oldest hit.
func (l *rebuildList) add(v variant, e *encoded, result *service.Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if index := slices.IndexFunc(l.items, func(r rebuild) bool { return r.variant == v }); index >= 0 {
		l.items[index].version = e.version
		e.lastHitAt = l.items[index].lastHitAt
		return
	}
	if !result.IsKeptWarm() || e.jsonBytes < minRebuiltBytes || e.chunks == nil {
		return
	}
	if len(l.items) == maxRebuilds {
		slices.SortStableFunc(l.items, func(a, b rebuild) int { return cmp.Compare(a.lastHitAt.Load(), b.lastHitAt.Load()) })
		l.items = slices.Delete(l.items, 0, 1)
	}
	e.lastHitAt = new(atomic.Int64)
	e.recordHit()
	l.items = append(l.items, rebuild{v, result.NewRepeater(), e.version, e.lastHitAt})
}

func (l *rebuildList) remove(v variant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = slices.DeleteFunc(l.items, func(r rebuild) bool { return r.variant == v })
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
	l.items = slices.DeleteFunc(l.items, func(r rebuild) bool {
		return idleTimeout > 0 && time.Since(time.Unix(r.lastHitAt.Load(), 0)) > idleTimeout
	})
	anyAge := mirror.Freshness{MaxStale: mirror.Unlimited}
	return slices.DeleteFunc(slices.Clone(l.items), func(r rebuild) bool { return r.version.IsCurrent(anyAge) })
}

// runRebuildLoop is the background encoder. Each change of a mirror wakes it.
func (c *Cache) runRebuildLoop(ctx context.Context) {
	for ctx.Err() == nil {
		changed := c.config.Changed()
		startedAt := time.Now()
		for _, r := range c.rebuilds.listStale(c.config.IdleTimeout) {
			result := r.repeat()
			if result == nil {
				continue
			}
			if _, err := c.getEncoded(ctx, r.variant, "", result); err != nil {
				c.rebuilds.remove(r.variant) // the next client sees the error
			}
		}
		select {
		case <-time.After(rebuildPause * time.Since(startedAt)):
		case <-ctx.Done():
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
