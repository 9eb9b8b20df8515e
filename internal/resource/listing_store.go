package resource

import (
	"context"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/truenas-facade/truenas-facade/internal/cache"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const (
	maxListings       = 8 // loads of each kind at once; TrueNAS runs 10 calls per connection
	maxClientListings = 6

	listingErrorTTL = time.Second
	maxBackoffs     = 4096
	maxChangeTimes  = 16384
)

// listingStore caches the listings of directories, and limits their loads.
type listingStore struct {
	cache *cache.Cache[*listingResult]
	store *Store

	// A full listing can hang on a FIFO, so listings of only directories have limits of their own.
	fullLimits, directoryLimits listingLimits

	backoffs    *lru.Cache[cache.Key, backoff]
	changeTimes *lru.Cache[float64, time.Time] // when TrueNAS first reported each ctime
}

// listingLimits are the limits of one kind of listing.
type listingLimits struct {
	slots      *fairshare.Limiter
	decodeSlot *semaphore.Weighted
}

func newListingLimits(timeout time.Duration) listingLimits {
	slots := fairshare.New(fairshare.Config{
		Name: "listings are waiting for TrueNAS", Capacity: maxListings, ClientCapacity: maxClientListings, Timeout: timeout,
	})
	return listingLimits{slots: slots, decodeSlot: semaphore.NewWeighted(1)}
}

// listingResult has a snapshot or an error.
type listingResult struct {
	snapshot     *Snapshot
	err          error
	isRefreshing atomic.Bool
}

func newListingStore(store *Store) *listingStore {
	timeout := store.config.Timeout
	s := &listingStore{store: store, fullLimits: newListingLimits(timeout), directoryLimits: newListingLimits(timeout)}
	// lru.New fails only for a size below 1.
	s.backoffs, _ = lru.New[cache.Key, backoff](maxBackoffs)
	s.changeTimes, _ = lru.New[float64, time.Time](maxChangeTimes)
	// Of what the fixed resources leave, at least a third stays for encoded responses.
	total := store.config.CacheBytes
	s.cache = cache.New[*listingResult](func() int { return min(total/2, (total-store.set.Bytes())*2/3) })
	return s
}

// invalidate drops the listings that a change to a dataset can affect: those in its directory, and those
// above it, since TrueNAS may have created its ancestors. An empty name affects all.
func (s *listingStore) invalidate(dataset string) {
	changed := policy.ToDirectory(dataset)
	s.cache.DeleteFunc(func(key cache.Key) bool {
		return dataset == "" || policy.IsInSubtree(key.Tag, changed) || policy.IsInSubtree(changed, key.Tag)
	})
}

// listing is one form of one directory's listing, as a client requests it.
type listing struct {
	*listingStore
	listingLimits
	request           truenas.Request
	key               cache.Key
	directory, client string
}

func (s *listingStore) newListing(directory string, onlyDirectories bool, client string) *listing {
	l := &listing{listingStore: s, listingLimits: s.fullLimits, directory: directory, client: client}
	if onlyDirectories {
		l.listingLimits = s.directoryLimits
	}
	l.request = truenas.Request{Method: listdirMethod, Params: newListdirParams(directory, onlyDirectories), IsBulk: !onlyDirectories}
	l.key = cache.NewKey(l.request.Key())
	l.key.Tag = directory
	return l
}

// Lookup returns the cached listing, or nil.
func (l *listing) Lookup() *Snapshot {
	if result, ok := l.cache.Lookup(l.key); ok {
		return result.snapshot
	}
	return nil
}

// MarkRead refreshes a slow listing in the second half of its TTL, if the client has a free slot.
func (l *listing) MarkRead(snapshot *Snapshot) {
	if !snapshot.IsSlow || time.Since(snapshot.StartedAt) < snapshot.TTL/2 {
		return
	}
	result, ok := l.cache.Lookup(l.key)
	if !ok || result.isRefreshing.Load() {
		return
	}
	if release, ok := l.slots.TryAcquire(l.client, 1); ok {
		result.isRefreshing.Store(true)
		l.startLoad(result, release)
	}
}

// Get returns the listing, and whether it was cached. A request joins a load only once that has its
// slot, so it never waits in another client's queue. A load keeps its slot to the end, even if its
// clients have left, since TrueNAS cannot cancel a call.
func (l *listing) Get(ctx context.Context, freshness mirror.Freshness) (_ *Snapshot, isHit bool, _ error) {
	cached, isCached := l.cache.Lookup(l.key)
	switch {
	case isCached && cached.err != nil:
		return nil, false, cached.err
	case isCached && freshness.Accepts(&cached.snapshot.Lifetime):
		l.MarkRead(cached.snapshot)
		return cached.snapshot, true, nil
	}
	if err := l.checkBackoff(nil); err != nil {
		return nil, false, err
	}
	load := l.cache.FindLoad(l.key)
	if load == nil {
		release, err := l.slots.Acquire(ctx, l.client, 1)
		if err != nil {
			return nil, false, err
		}
		load = l.startLoad(cached, release)
	}
	result, err := load.Wait(ctx)
	if err != nil {
		return nil, false, err
	}
	return result.snapshot, false, result.err
}

// startLoad replaces previous, which may be nil, unless another load has done so meanwhile.
func (l *listing) startLoad(previous *listingResult, releaseSlot func()) *cache.Load[*listingResult] {
	return l.cache.StartLoad(l.key, func(ctx context.Context) (cache.Entry[*listingResult], error) {
		result, isCached := l.cache.Lookup(l.key)
		if !isCached || result == previous {
			result = l.load(ctx)
		}
		entry := cache.Entry[*listingResult]{Value: result, ExpiresAt: time.Now().Add(listingErrorTTL)}
		if result.snapshot != nil {
			entry.Bytes, entry.ExpiresAt = result.snapshot.Value.bytes, result.snapshot.ExpiresAt
		}
		return entry, nil
	}, releaseSlot)
}

// load takes its version first: a load that an event has invalidated can end after its successor.
func (l *listing) load(ctx context.Context) *listingResult {
	version := mirror.NextVersion()
	snapshot, err := l.loadVerified(ctx)
	if err != nil {
		return &listingResult{err: err}
	}
	l.backoffs.Remove(l.key)
	snapshot.LoadVersion, snapshot.Version = version, version
	return &listingResult{snapshot: snapshot}
}
