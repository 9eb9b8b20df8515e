package cache

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"
)

const (
	// minReloadInterval separates a load from the one before it that an invalidation discarded.
	minReloadInterval = 250 * time.Millisecond
	maxRefreshBackoff = 30 * time.Second
)

// load is a load in progress. Its fields need the cache's mu until done is closed.
type load[V any] struct {
	done   chan struct{}
	cancel context.CancelFunc
	entry  *Entry[V]
	err    error

	clientCount             int
	isAbandoned, isFinished bool
	isReload                bool
	invalidatedAt           uint64 // the generation of the first invalidation since it started, or zero
	patches                 []pendingPatch[V]
}

// pendingPatch waits to be replayed on a load's result.
type pendingPatch[V any] struct {
	patch      PatchFunc[V]
	generation uint64
}

// startLoad needs c.mu. release ends the request's admission, and is nil without one.
func (c *Cache[V]) startLoad(s *slot[V], request *Request[V], release func()) *load[V] {
	ctx, cancel := context.WithCancel(c.ctx)
	l := &load[V]{done: make(chan struct{}), cancel: cancel, isReload: s.isReloadRequested}
	startAt := time.Now()
	if l.isReload {
		if earliest := s.lastLoadAt.Add(minReloadInterval); earliest.After(startAt) {
			startAt = earliest
		}
		s.nextReloadAt = startAt.Add(reloadSpacing * s.lastLoadDuration)
	}
	s.load, s.lastLoadAt, s.isReloadRequested = l, startAt, false
	c.workers.Go(func() {
		defer close(l.done)
		defer cancel()
		time.Sleep(time.Until(startAt))
		result, err := runLoad(ctx, request, release)
		if !c.finishLoad(s, l, request, result, err) && c.config.OnTooLarge != nil {
			c.config.OnTooLarge(result.Bytes)
		}
	})
	return l
}

// runLoad turns a panic into an error, as net/http would for a handler's own goroutine.
func runLoad[V any](ctx context.Context, request *Request[V], release func()) (result Result[V], err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in a cache load: %v\n%s", cause, debug.Stack())
		}
	}()
	if release != nil {
		defer release()
	}
	return request.Load(ctx)
}

// finishLoad stores the outcome and clears s.load in one critical section, so that Get finds either
// the load or its entry. It returns false for a value that is over the byte limit.
func (c *Cache[V]) finishLoad(s *slot[V], l *load[V], request *Request[V], result Result[V], err error) (fits bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	defer func() { s.load, l.isFinished, l.patches = nil, true, nil }()
	if l.err = err; err != nil {
		if !l.isAbandoned && l.invalidatedAt == 0 {
			s.err, s.errExpiresAt = err, now.Add(c.config.ErrorTTL)
		}
		s.refreshAt = now.Add(min(c.config.ErrorTTL<<min(s.failureCount, 8), maxRefreshBackoff))
		s.failureCount++
		if request.IsRetried {
			s.request = request
		}
		return true
	}
	lifetime := &Lifetime{StartedAt: result.StartedAt, ExpiresAt: result.StartedAt.Add(result.TTL), LoadDuration: now.Sub(result.StartedAt)}
	l.entry = &Entry[V]{result.Value, result.Bytes, lifetime}
	s.lastLoadDuration, s.failureCount, s.request = lifetime.LoadDuration, 0, nil
	if l.isReload {
		s.nextReloadAt = result.StartedAt.Add(reloadSpacing * lifetime.LoadDuration)
	}
	if result.Refreshable && lifetime.IsFresh(now) {
		// The lead leaves time for a load twice as slow, unless loads would then run back to back.
		lead := max(min(2*lifetime.LoadDuration, result.TTL/2), lifetime.LoadDuration, result.TTL/20)
		s.request, s.refreshAt = request, lifetime.ExpiresAt.Add(-lead-c.config.SweepInterval)
	}
	for _, pending := range l.patches {
		var isApplied bool
		if l.entry, isApplied = applyPatch(l.entry, pending.patch); !isApplied {
			c.requestReload(s, now)
			l.invalidatedAt = min(l.invalidatedAt, pending.generation) // zero if the reload is deferred
		}
	}
	if l.invalidatedAt != 0 {
		s.refreshAt = now
	}
	isStorable := l.invalidatedAt == 0 && c.active[s.key.digest] == s
	if fits = !isStorable || c.storeEntry(s, l.entry); !fits {
		s.request = nil
	}
	lifetime.isDropped.Store(!isStorable || !fits)
	return fits
}
