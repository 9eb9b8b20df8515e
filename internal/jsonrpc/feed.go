package jsonrpc

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/service"
)

const (
	// refreshDelay is how long past its TTL a feed leaves a response before it reloads it. A small NAS's
	// responses have a TTL of a second, and an idle subscriber must not cause a call that often.
	refreshDelay = 10 * time.Second
	// loadSpacing is the least time between two loads of a feed, in load times. It matters for a response
	// that does not stay in the cache.
	loadSpacing = 10

	maxComparisons = 2 // of all feeds at once
)

var feedFreshness = mirror.Freshness{MaxStale: refreshDelay}

// feedSet has one feed for each collection and scope that has a subscriber.
type feedSet struct {
	server           *Server
	comparisonSlots  chan struct{}
	unreadEventCount atomic.Int64

	mu    sync.Mutex // acquired after a session's
	byKey map[feedKey]*feed
}

type feedKey struct{ name, scopeID string }

// feed computes the events of one collection once for all subscribers of one scope.
type feed struct {
	feedKey
	set        *feedSet
	collection *collection
	scope      *policy.Scope
	client     service.Client // the first subscriber, whose scope on the collection's route is scope
	cancel     context.CancelFunc

	hasFirstResult chan struct{} // closed after the first load, even if it failed
	subscribers    []*session    // guarded by set.mu
	baselineErr    error         // guarded by set.mu; why index is nil

	// Only the feed's goroutine uses these.
	index      digestIndex
	version    *resource.Version
	repeat     func() *service.Result
	nextLoadAt time.Time
}

// join subscribes s to a collection whose route it has. It requires s.mu.
func (set *feedSet) join(s *session, name string) *feed {
	scope := s.identity.getScope(collections[name].descriptor.Route)
	key := feedKey{name, scope.ID()}
	set.mu.Lock()
	defer set.mu.Unlock()
	f := set.byKey[key]
	if f == nil {
		ctx, cancel := context.WithCancel(set.server.ctx)
		f = &feed{
			feedKey: key, set: set, collection: collections[name], scope: scope,
			client: s.identity.toClient(s.peer.address), cancel: cancel, hasFirstResult: make(chan struct{}),
		}
		set.byKey[key] = f
		set.server.goroutines.Go(func() { f.run(ctx) })
	}
	f.subscribers = append(f.subscribers, s)
	return f
}

// leave stops f if s was its last subscriber.
func (set *feedSet) leave(s *session, f *feed) {
	set.mu.Lock()
	defer set.mu.Unlock()
	f.subscribers = slices.DeleteFunc(f.subscribers, func(other *session) bool { return other == s })
	if len(f.subscribers) == 0 {
		f.cancel()
		delete(set.byKey, f.feedKey)
	}
}

// waitForBaseline returns nil once the feed has a result to compare later ones with.
func (f *feed) waitForBaseline(ctx context.Context) error {
	select {
	case <-f.hasFirstResult:
	case <-ctx.Done():
		return ctx.Err()
	}
	f.set.mu.Lock()
	defer f.set.mu.Unlock()
	return f.baselineErr
}

// run wakes at each change of the mirror, and when its result needs a refresh.
func (f *feed) run(ctx context.Context) {
	markFirstResult := sync.OnceFunc(func() { close(f.hasFirstResult) })
	defer f.set.server.recoverPanic(f.closeSubscribers)
	for ctx.Err() == nil {
		changed := f.set.server.config.Service.Changed()
		wakeAt := f.update(ctx)
		markFirstResult()
		select {
		case <-changed:
		case <-time.After(time.Until(wakeAt)):
		case <-ctx.Done():
		}
	}
}

// update publishes what has changed in the scope, and returns when it must run again without a change.
func (f *feed) update(ctx context.Context) (wakeAt time.Time) {
	version := f.version
	if version == nil || !version.Revalidate(feedFreshness) {
		result, err := f.loadResult(ctx)
		if err != nil {
			f.recordFailure(err)
		}
		if result == nil {
			return f.nextLoadAt
		}
		f.publishChanges(ctx, result)
		version = result.Version
	}
	refreshAt := version.StaleAt().Add(refreshDelay)
	if expiresAt := version.ExpiresAt(); expiresAt.Before(refreshAt) {
		return expiresAt
	}
	return refreshAt
}

// loadResult returns nil without an error if that needs a load before nextLoadAt.
func (f *feed) loadResult(ctx context.Context) (*service.Result, error) {
	if f.repeat != nil {
		if cached := f.repeat(); cached != nil && cached.Version.Revalidate(feedFreshness) {
			return cached, nil
		}
	}
	if time.Now().Before(f.nextLoadAt) {
		return nil, nil
	}
	input := service.Input{Freshness: feedFreshness}
	result, err := f.set.server.config.Service.Query(ctx, f.client, f.collection.descriptor, input)
	if err != nil {
		return nil, err
	}
	result.Close() // comparisons have a limit of their own
	f.repeat = result.NewRepeater()
	if !result.IsHit {
		pause := loadSpacing * time.Since(result.Version.StartedAt())
		f.nextLoadAt = time.Now().Add(pause)
		if result.IsTooLarge() || !time.Now().Before(result.Version.ExpiresAt()) {
			// The result is not cached, so all feeds load at the same instants, and share each load.
			f.nextLoadAt = f.nextLoadAt.Truncate(refreshDelay).Add(refreshDelay)
		}
	}
	return result, nil
}

func (f *feed) publishChanges(ctx context.Context, result *service.Result) {
	events, duration := f.compareResult(ctx, result)
	f.set.mu.Lock()
	f.baselineErr = nil
	if len(events) > 0 {
		b := &batch{feed: f, events: events, totalCount: &f.set.unreadEventCount}
		for _, s := range f.subscribers {
			s.enqueueEvents(b)
		}
	}
	f.set.mu.Unlock()
	if len(events) > 0 {
		time.Sleep(duration) // in a storm of changes, the feed takes at most half of one core
	}
}

// compareResult replaces the index by that of result.
func (f *feed) compareResult(ctx context.Context, result *service.Result) (events []event, duration time.Duration) {
	select {
	case f.set.comparisonSlots <- struct{}{}:
	case <-ctx.Done():
		return nil, 0
	}
	defer func() { <-f.set.comparisonSlots }()
	startedAt := time.Now()
	f.index, events = f.collection.compareRecords(f.index, f.scope, result.RecordsSince(f.version))
	f.version = result.Version
	return events, time.Since(startedAt)
}

// recordFailure keeps the index, so the changes during an outage are sent after it.
func (f *feed) recordFailure(err error) {
	f.nextLoadAt = time.Now().Add(refreshDelay)
	if f.index == nil {
		f.set.mu.Lock()
		defer f.set.mu.Unlock()
		f.baselineErr = err
	}
}

func (f *feed) closeSubscribers(code websocket.StatusCode, reason string) {
	f.set.mu.Lock()
	defer f.set.mu.Unlock()
	for _, s := range f.subscribers {
		s.close(code, reason)
	}
}
