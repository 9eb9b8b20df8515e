package mirror

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/cache"
)

// Source describes one fixed resource.
type Source[V Value] struct {
	Key    string // the upstream request's URL and body
	Policy Policy
	Load   func(context.Context) (V, Lifetime, error)
	// IsPersistent reports whether a load's error would recur at once, at a high cost to the NAS.
	IsPersistent func(error) bool
	// OnTooLarge is called for a load's result that does not fit in the cache.
	OnTooLarge func(bytes int)
}

// Action is what an event requires beside its patch. Each includes the ones before it.
type Action int

// The actions.
const (
	NoAction   Action = iota
	Refresh           // reload in the background
	Reload            // drop the snapshot too, unless the last reload was under ten load times ago
	Invalidate        // drop it in any case
)

// Patch returns a changed copy of value, in which the changed parts have version. It runs on the
// mirror's goroutine, and again on the result of a load in progress, which may already have the change.
type Patch[V Value] func(value V, version uint64) (V, Action)

// event has a patch or an action.
type event[V Value] struct {
	patch      Patch[V]
	action     Action
	bytes      int
	receivedAt time.Time
}

// maxQueueBytes bounds the events that wait for the goroutine, and those that wait for a load's result.
const (
	maxQueueBytes      = 32 << 20
	eventOverheadBytes = 256
)

// eventQueue replaces its events by one Invalidate when it overflows.
type eventQueue[V Value] struct {
	events []event[V]
	bytes  int
}

func (q *eventQueue[V]) push(e event[V]) {
	q.bytes += e.bytes + eventOverheadBytes
	if q.bytes > maxQueueBytes {
		*q = eventQueue[V]{}
		e = event[V]{action: Invalidate, receivedAt: e.receivedAt}
	}
	q.events = append(q.events, e)
}

// Mirror is the interface to one resource's goroutine. It is safe for concurrent use.
type Mirror[V Value] struct {
	set    *Set[V]
	source Source[V]
	key    cache.Key

	preloads     chan struct{}
	requests     chan request[V]
	wakeUp       chan struct{}
	isBehind     atomic.Bool  // an event has arrived that the snapshot does not have yet
	createdAt    time.Time    // the base of lastReadTime
	lastReadTime atomic.Int64 // a time.Duration

	mu    sync.Mutex
	inbox eventQueue[V]
}

type request[V Value] struct {
	freshness Freshness
	response  chan *outcome[V]
}

// outcome is the response to requests. Its other fields may be read after done is closed.
type outcome[V Value] struct {
	done     chan struct{}
	snapshot *Snapshot[V]
	isHit    bool
	err      error
}

// Add starts a mirror. It loads nothing before the first Get or Preload.
func (s *Set[V]) Add(source Source[V]) *Mirror[V] {
	m := &Mirror[V]{
		set: s, source: source, key: cache.NewKey(source.Key), createdAt: time.Now(),
		preloads: make(chan struct{}, 1), requests: make(chan request[V]), wakeUp: make(chan struct{}, 1),
	}
	s.workers.Go(func() { (&worker[V]{Mirror: m}).run(s.ctx) })
	return m
}

// Preload starts a load without a client, and retries it until it succeeds or the mirror is idle.
func (m *Mirror[V]) Preload() { signal(m.preloads) }

// Lookup returns the cached snapshot if it has every event that has arrived, and otherwise nil.
func (m *Mirror[V]) Lookup() *Snapshot[V] {
	if m.isBehind.Load() {
		return nil
	}
	snapshot, _ := m.set.snapshots.Lookup(m.key)
	return snapshot
}

// MarkRead records that a client has used a snapshot, which keeps the mirror from becoming idle.
func (m *Mirror[V]) MarkRead(*Snapshot[V]) {
	now := time.Since(m.createdAt)
	previous := time.Duration(m.lastReadTime.Swap(int64(now)))
	if m.isIdleAfter(now - previous) { // its goroutine has no timer
		signal(m.wakeUp)
	}
}

func (m *Mirror[V]) isIdleAfter(timeWithoutReader time.Duration) bool {
	timeout := m.source.Policy.IdleTimeout
	return timeout > 0 && timeWithoutReader >= timeout
}

// Get returns a snapshot that has every event that has arrived. isHit is false if it waited for a load.
// If ctx ends first, the error is its cause, and the load continues.
func (m *Mirror[V]) Get(ctx context.Context, freshness Freshness) (_ *Snapshot[V], isHit bool, _ error) {
	m.MarkRead(nil)
	if snapshot := m.Lookup(); snapshot != nil && freshness.Accepts(&snapshot.Lifetime) {
		return snapshot, true, nil
	}
	r := request[V]{freshness, make(chan *outcome[V], 1)}
	select {
	case m.requests <- r:
	case <-m.set.ctx.Done():
		return nil, false, context.Canceled
	}
	result := <-r.response
	select {
	case <-result.done:
		return result.snapshot, result.isHit, result.err
	case <-ctx.Done():
		return nil, false, context.Cause(ctx)
	case <-m.set.ctx.Done():
		return nil, false, context.Canceled
	}
}

// Patch hands over a change that holds payloadBytes of memory. It does not block.
func (m *Mirror[V]) Patch(patch Patch[V], payloadBytes int) {
	m.enqueue(event[V]{patch: patch, bytes: payloadBytes})
}

// Notify hands over an event that has no patch. It does not block.
func (m *Mirror[V]) Notify(action Action) { m.enqueue(event[V]{action: action}) }

func (m *Mirror[V]) enqueue(e event[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e.receivedAt = time.Now()
	m.inbox.push(e)
	m.isBehind.Store(true)
	signal(m.wakeUp)
}

func (m *Mirror[V]) takeEvents() []event[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	events := m.inbox.events
	m.inbox = eventQueue[V]{}
	return events
}

// markEventsApplied follows the publication of the events from takeEvents.
func (m *Mirror[V]) markEventsApplied() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.isBehind.Store(len(m.inbox.events) > 0)
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
