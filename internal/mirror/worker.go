package mirror

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/cache"
)

const (
	// minBackgroundInterval separates the start of a load without a client from that of the previous load.
	minBackgroundInterval = 250 * time.Millisecond

	// For errorTTL after a failed load, clients get its error. Retries without a client start at that
	// delay, which doubles up to maxRetryDelay.
	errorTTL      = time.Second
	maxRetryDelay = 30 * time.Second
	// After a persistent error, clients too get it until the next retry.
	minPersistentDelay = 30 * time.Second
	maxPersistentDelay = 10 * time.Minute
)

// ErrTooManyEvents means that events have invalidated the results of consecutive loads.
var ErrTooManyEvents = errors.New("TrueNAS's data changes faster than it can be loaded")

// worker is the state that only a mirror's goroutine uses.
type worker[V Value] struct {
	*Mirror[V]

	load       *load[V]    // in progress, or nil
	awaited    *outcome[V] // what clients wait for, or nil
	lastLoadAt time.Time

	isKeptWarm bool // the last result was slow and is cached, or a preload has not succeeded yet
	refreshAt  time.Time

	isReloadRequested bool
	nextReloadAt      time.Time // from when a further reload is allowed

	err          error
	errExpiresAt time.Time
	failureCount int
	wasDiscarded bool // the last load's result
}

// load is a call of Source.Load.
type load[V Value] struct {
	isReload      bool
	events        eventQueue[V] // those that have arrived since it started
	invalidatedAt time.Time     // the arrival of the last event that dropped the snapshot
}

type loadResult[V Value] struct {
	snapshot *Snapshot[V]
	err      error
}

// run is the life cycle of a mirror. Events are applied before a request is served or a result is
// published, so neither can overtake an event that arrived earlier.
func (w *worker[V]) run(ctx context.Context) {
	results := make(chan loadResult[V], 1)
	for {
		var due <-chan time.Time
		if loadAt, isPlanned := w.planNextLoad(); isPlanned && time.Until(loadAt) > 0 {
			due = time.After(time.Until(loadAt))
		} else if isPlanned {
			w.startLoad(ctx, results)
		}
		select {
		case <-w.wakeUp:
			w.applyEvents()
		case r := <-w.requests:
			w.applyEvents()
			r.response <- w.serveRequest(r.freshness)
		case result := <-results:
			w.applyEvents()
			w.finishLoad(result)
		case <-w.preloads:
			w.isKeptWarm = true
		case <-due:
		case <-ctx.Done():
			return
		}
	}
}

func (w *worker[V]) planNextLoad() (loadAt time.Time, isPlanned bool) {
	earliest := w.lastLoadAt.Add(minBackgroundInterval)
	switch {
	case w.load != nil:
		return loadAt, false
	case w.awaited != nil:
		return time.Now(), true
	case w.isIdle():
		return loadAt, false
	case w.isReloadRequested && (w.isKeptWarm || w.getSnapshot() != nil):
		loadAt = w.nextReloadAt
		if w.failureCount > 0 || w.isKeptWarm && w.refreshAt.Before(loadAt) {
			loadAt = w.refreshAt
		}
		return selectLater(earliest, loadAt), true
	default:
		return selectLater(earliest, w.refreshAt), w.isKeptWarm
	}
}

func selectLater(a, b time.Time) time.Time {
	return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare)
}

func (w *worker[V]) isIdle() bool {
	return w.isIdleAfter(time.Since(w.createdAt) - time.Duration(w.lastReadTime.Load()))
}

func (w *worker[V]) getSnapshot() *Snapshot[V] {
	snapshot, _ := w.set.snapshots.Lookup(w.key)
	return snapshot
}

// serveRequest returns the snapshot, a recent error, or else the outcome of the next load.
func (w *worker[V]) serveRequest(freshness Freshness) *outcome[V] {
	result := &outcome[V]{done: make(chan struct{})}
	switch snapshot := w.getSnapshot(); {
	case snapshot != nil && freshness.Accepts(&snapshot.Lifetime):
		result.snapshot, result.isHit = snapshot, true
	case w.load == nil && time.Now().Before(w.errExpiresAt):
		result.err = w.err
	default:
		if w.awaited == nil {
			w.awaited = result
		}
		return w.awaited
	}
	close(result.done)
	return result
}

// applyEvents patches the snapshot, and keeps the events for the result of a load in progress.
func (w *worker[V]) applyEvents() {
	events := w.takeEvents()
	if len(events) == 0 {
		return
	}
	if w.load != nil {
		for _, e := range events {
			w.load.events.push(e)
		}
	}
	w.storeSnapshot(w.patchSnapshot(w.getSnapshot(), events))
	w.markEventsApplied()
	w.set.signalChange()
}

// patchSnapshot returns nil if snapshot is nil, or if an event drops it.
func (w *worker[V]) patchSnapshot(snapshot *Snapshot[V], events []event[V]) *Snapshot[V] {
	for _, e := range events {
		action := e.action
		if e.patch != nil && snapshot != nil {
			patched := *snapshot
			patched.Version = NextVersion()
			patched.Value, action = e.patch(snapshot.Value, patched.Version)
			snapshot = &patched
		}
		w.isReloadRequested = w.isReloadRequested || action >= Refresh
		isReloadAllowed := (w.load == nil || !w.load.isReload) && !time.Now().Before(w.nextReloadAt)
		if action == Invalidate || action == Reload && isReloadAllowed {
			snapshot = nil
			if w.load != nil {
				w.load.invalidatedAt = e.receivedAt
			}
		}
	}
	return snapshot
}

// storeSnapshot deletes the cached snapshot if snapshot is nil. It returns false if snapshot is too large.
func (w *worker[V]) storeSnapshot(snapshot *Snapshot[V]) (fits bool) {
	if snapshot == nil {
		w.set.snapshots.Delete(w.key)
		return true
	}
	entry := cache.Entry[*Snapshot[V]]{Value: snapshot, Bytes: snapshot.Value.Bytes(), ExpiresAt: snapshot.ExpiresAt}
	return w.set.snapshots.Store(w.key, entry)
}

func (w *worker[V]) startLoad(ctx context.Context, results chan<- loadResult[V]) {
	w.load = &load[V]{isReload: w.isReloadRequested}
	w.lastLoadAt = time.Now()
	w.set.workers.Go(func() {
		snapshot, err := cache.CallRecovering(ctx, func(ctx context.Context) (*Snapshot[V], error) {
			value, lifetime, err := w.source.Load(ctx)
			return &Snapshot[V]{Value: value, Lifetime: lifetime}, err
		})
		results <- loadResult[V]{snapshot, err}
	})
}

// finishLoad publishes the result with the events that arrived after its call was sent. If one of them
// invalidates it, the result is discarded, and clients wait for the next load. A second discard is a failure.
func (w *worker[V]) finishLoad(result loadResult[V]) {
	finished := w.load
	defer func() { w.load = nil }()
	var snapshot *Snapshot[V]
	err := result.err
	if err == nil {
		snapshot = w.replayEvents(result.snapshot)
	}
	if err == nil && snapshot == nil && w.wasDiscarded {
		err = ErrTooManyEvents
	}
	w.wasDiscarded = result.err == nil && snapshot == nil
	if err != nil {
		w.recordFailure(err)
		w.completeAwaited(nil, err)
	}
	if snapshot == nil {
		return
	}
	w.err, w.errExpiresAt, w.failureCount = nil, time.Time{}, 0
	if finished.isReload {
		w.nextReloadAt = snapshot.StartedAt.Add(loadSpacing * snapshot.LoadTime)
	}
	if !w.storeSnapshot(snapshot) {
		snapshot.IsTooLarge = true
		w.source.OnTooLarge(snapshot.Value.Bytes())
	}
	w.isKeptWarm = snapshot.IsSlow && w.getSnapshot() != nil
	// The lead leaves time for a load twice as slow, unless loads would then run back to back.
	lead := max(min(2*snapshot.LoadTime, snapshot.TTL/2), snapshot.LoadTime, snapshot.TTL/20)
	w.refreshAt = snapshot.ExpiresAt.Add(-lead)
	w.completeAwaited(snapshot, nil)
	w.set.signalChange()
}

// replayEvents returns loaded with the events of the load in progress, or nil if they invalidate it.
func (w *worker[V]) replayEvents(loaded *Snapshot[V]) *Snapshot[V] {
	if !w.load.invalidatedAt.Before(loaded.StartedAt) {
		return nil
	}
	loaded.LoadVersion = NextVersion()
	loaded.Version = loaded.LoadVersion
	precedesCall := func(e event[V]) bool { return e.receivedAt.Before(loaded.StartedAt) }
	wasReloadRequested := w.isReloadRequested
	w.isReloadRequested = false
	snapshot := w.patchSnapshot(loaded, slices.DeleteFunc(w.load.events.events, precedesCall))
	if snapshot == nil { // a cached snapshot has had the same events, and is as valid as before
		w.isReloadRequested = wasReloadRequested || w.getSnapshot() == nil
	}
	return snapshot
}

// recordFailure schedules the retry. A snapshot that is known to lack a change is dropped.
func (w *worker[V]) recordFailure(err error) {
	doublings := min(w.failureCount, 8)
	w.failureCount++
	w.err = err
	w.errExpiresAt = time.Now().Add(errorTTL)
	w.refreshAt = time.Now().Add(min(errorTTL<<doublings, maxRetryDelay))
	if w.source.IsPersistent(err) {
		w.refreshAt = time.Now().Add(min(minPersistentDelay<<doublings, maxPersistentDelay))
		w.errExpiresAt = w.refreshAt
	}
	if w.isReloadRequested && w.getSnapshot() != nil {
		w.storeSnapshot(nil)
		w.set.signalChange()
	}
}

func (w *worker[V]) completeAwaited(snapshot *Snapshot[V], err error) {
	if w.awaited != nil {
		w.awaited.snapshot, w.awaited.err = snapshot, err
		close(w.awaited.done)
		w.awaited = nil
	}
}
