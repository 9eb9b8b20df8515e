package resource

import (
	"context"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/cache"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/spec"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const (
	shortTTL = time.Second
	errorTTL = time.Second
)

// Config sets a store's limits.
type Config struct {
	Spec     *spec.Spec
	Instance *policy.Scope
	Log      *zap.Logger

	CacheBytes, MaxResponseBytes             int
	Timeout, MaxAge, MinLatency, IdleTimeout time.Duration
}

// SweepInterval is how often the caches free and refresh their entries.
func (c Config) SweepInterval() time.Duration {
	return min(max(c.MaxAge/20, 10*time.Millisecond), time.Second)
}

// Store loads upstream responses. Listings have a cache of their own, so that a flood of them
// cannot evict the dataset tree.
type Store struct {
	config          Config
	nas             UpstreamClient
	fixed, listings *snapshotCache

	listingSlots, decodeSlot *fairshare.Limiter
	rejections               *lru.Cache[string, rejection]
	bulkClients              *lru.Cache[string, time.Time] // with the expiry of that status
}

// NewStore subscribes to the events of the instance's routes. The store must be closed, after nas.
func NewStore(config Config, nas UpstreamClient) *Store {
	s := &Store{
		config: config, nas: nas,
		listingSlots: fairshare.New(fairshare.Config{Capacity: maxListings, Reserve: reservedListings}),
		decodeSlot:   fairshare.New(fairshare.Config{Capacity: 1}),
	}
	s.rejections, _ = lru.New[string, rejection](maxRememberedKeys) // fails only for a size below 1
	s.bulkClients, _ = lru.New[string, time.Time](maxRememberedKeys)
	s.fixed = cache.New(cache.Config[*Snapshot]{
		MaxBytes: func() int { return config.CacheBytes }, SweepInterval: config.SweepInterval(), ErrorTTL: errorTTL,
		KeepWarm: true, IdleTimeout: config.IdleTimeout,
		OnTooLarge: func(bytes int) {
			config.Log.Warn("an upstream response does not fit in the cache, so each request for it calls TrueNAS; raise --cache.size", zap.Int("bytes", bytes))
		},
	})
	s.listings = cache.New(cache.Config[*Snapshot]{
		// Of what the fixed resources leave, at least a third stays for encoded responses.
		MaxBytes:      func() int { return min(config.CacheBytes/2, (config.CacheBytes-s.fixed.Bytes())*2/3) },
		SweepInterval: config.SweepInterval(), ErrorTTL: errorTTL,
	})
	for _, upstream := range ListUpstreams(config.Instance) {
		if upstream.OnEvent != nil {
			nas.Subscribe(upstream.Method.Name, upstream.Method.Role, func(event truenas.Event) { upstream.OnEvent(s, event) })
		}
	}
	return s
}

// Close cancels the loads in progress and waits for them.
func (s *Store) Close() {
	s.listings.Close()
	s.fixed.Close()
}

// Bytes is the memory that the cached upstream responses take.
func (s *Store) Bytes() int { return s.fixed.Bytes() + s.listings.Bytes() }

// InvalidateAll drops every cached upstream response.
func (s *Store) InvalidateAll() {
	s.fixed.Invalidate(func(string) bool { return true })
	s.invalidateListings("")
}

// Preload starts to load the slow default resources, so that the first client does not wait.
func (s *Store) Preload() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel() // a fixed resource's load continues without a client
	upstreams := slices.DeleteFunc(ListUpstreams(s.config.Instance), func(u *Upstream) bool { return !u.IsPreloaded })
	if len(upstreams) == 0 { // readiness needs one call, even a forbidden one
		_, _, _ = s.fixed.Get(ctx, s.newFixedRequest(&Plan{upstream: poolUpstream}))
	}
	for _, upstream := range upstreams {
		request := s.newFixedRequest(&Plan{upstream: upstream})
		request.IsRetried = true // the NAS may start after the facade
		_, _, _ = s.fixed.Get(ctx, request)
	}
}

// Load returns the plan's upstream response. client identifies the fair share. With revalidate, a
// cached response is used only while it is recent.
func (s *Store) Load(ctx context.Context, plan *Plan, client string, revalidate bool) (*View, error) {
	source, request := s.listings, (*cache.Request[*Snapshot])(nil)
	if plan.upstream.CachePolicy == PerDirectory {
		request = s.newListingRequest(plan, client)
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.config.Timeout, errClientTimeout)
		defer cancel()
		source, request = s.fixed, s.newFixedRequest(plan)
	}
	if revalidate {
		request.Accept = func(entry *cache.Entry[*Snapshot]) bool { return isRecent(entry.Lifetime, time.Now()) }
	}
	entry, isHit, err := source.Get(ctx, request)
	if err != nil {
		return nil, err
	}
	return newView(plan, entry, isHit), nil
}

// Lookup returns a fixed resource's cached response, or nil. It does not count as a reader.
func (s *Store) Lookup(plan *Plan) *View {
	if entry := s.fixed.Lookup(cache.NewKey(plan.newUpstreamRequest().Key())); entry != nil {
		return newView(plan, entry, true)
	}
	return nil
}

func (s *Store) getSchema(operationID string) *jsonvalue.Schema {
	return s.config.Spec.Operations[operationID].Response
}

func (s *Store) maxListingBytes() int { return s.config.CacheBytes / 8 * 3 }

func (s *Store) newResult(snapshot *Snapshot, bytes int, startedAt time.Time, duration time.Duration, policy CachePolicy) cache.Result[*Snapshot] {
	ttl := min(shortTTL, s.config.MaxAge)
	if snapshot.isSlow = duration >= s.config.MinLatency && policy != ShortTTL; snapshot.isSlow {
		ttl = s.config.MaxAge
	}
	return cache.Result[*Snapshot]{Value: snapshot, Bytes: bytes, StartedAt: startedAt, TTL: ttl, Refreshable: snapshot.isSlow}
}
