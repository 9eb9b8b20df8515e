package resource

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/spec"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// Config sets a store's limits.
type Config struct {
	Spec     *spec.Spec
	Instance *policy.Scope
	Log      *zap.Logger

	CacheBytes, MaxResponseBytes int
	Timeout                      time.Duration
	mirror.Policy
}

// Store has a mirror for each fixed resource, and the listings. Those have a cache of their own, so
// that a flood of them cannot evict the dataset tree.
type Store struct {
	config   Config
	nas      UpstreamClient
	set      *mirror.Set[*Data]
	mirrors  map[*Upstream]*mirror.Mirror[*Data]
	listings *listingStore
}

// NewStore subscribes to the events of the instance's routes. The store must be closed, after nas.
func NewStore(config Config, nas UpstreamClient) *Store {
	s := &Store{
		config: config, nas: nas,
		set: mirror.NewSet[*Data](config.CacheBytes), mirrors: map[*Upstream]*mirror.Mirror[*Data]{},
	}
	s.listings = newListingStore(s)
	for _, descriptor := range Registry {
		for _, upstream := range descriptor.listUpstreams() {
			for _, variant := range append([]*Upstream{upstream}, upstream.Variants...) {
				if !variant.IsListing && s.mirrors[variant] == nil {
					s.mirrors[variant] = s.set.Add(s.newMirrorSource(variant))
				}
			}
		}
	}
	for _, upstream := range ListUpstreams(config.Instance) {
		if upstream.Subscribe != nil {
			upstream.Subscribe(s, upstream)
		}
	}
	return s
}

// Close cancels the loads in progress and waits for them.
func (s *Store) Close() {
	s.listings.cache.Close()
	s.set.Close()
}

// Bytes is the memory that the cached upstream responses take.
func (s *Store) Bytes() int { return s.set.Bytes() + s.listings.cache.Bytes() }

// Changed returns a channel that is closed at the next change of any fixed resource.
func (s *Store) Changed() <-chan struct{} { return s.set.Changed() }

// InvalidateAll drops every cached upstream response.
func (s *Store) InvalidateAll() {
	for _, m := range s.mirrors {
		m.Notify(mirror.Invalidate)
	}
	s.listings.invalidate("")
}

// reloadMethod reloads the responses of method, in all their variants.
func (s *Store) reloadMethod(method *truenas.Method) {
	for upstream, m := range s.mirrors {
		if upstream.Method == method {
			m.Notify(mirror.Reload)
		}
	}
}

// Preload starts to load the slow default resources, so that the first client does not wait.
func (s *Store) Preload() {
	upstreams := slices.DeleteFunc(ListUpstreams(s.config.Instance), func(u *Upstream) bool { return !u.IsPreloaded })
	for _, upstream := range upstreams {
		s.mirrors[upstream].Preload()
	}
	if len(upstreams) == 0 { // readiness needs one call, even a forbidden one
		ctx, cancel := context.WithCancel(context.Background())
		cancel() // the load continues without its client
		_, _, _ = s.mirrors[poolUpstream].Get(ctx, mirror.Freshness{})
	}
}

// Load returns the plan's upstream responses. client identifies the share of the listings.
func (s *Store) Load(ctx context.Context, plan *Plan, client string, freshness mirror.Freshness) (*View, error) {
	if plan.AcceptsStale {
		freshness.MaxStale = mirror.Unlimited
	}
	view := newView(plan)
	if plan.directory != "" {
		entries := s.listings.newListing(plan.directory, plan.onlyDirectories || plan.verifiesOnly, client)
		var directory source = entries
		if plan.verifiesOnly {
			directory = verification{entries}
		}
		snapshot, isHit, err := directory.Get(ctx, freshness)
		if err != nil {
			return nil, err
		}
		view.addSnapshot(directory, snapshot, isHit)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.config.Timeout, errClientTimeout)
	defer cancel()
	snapshots, isHit := make([]*Snapshot, len(plan.Upstreams)), make([]bool, len(plan.Upstreams))
	// A cached snapshot can expire while a later one loads, so the second pass replaces it.
	for range 2 {
		for index, upstream := range plan.Upstreams {
			if snapshots[index] != nil && (!isHit[index] || time.Until(snapshots[index].ExpiresAt) > 0) {
				continue
			}
			var err error
			snapshots[index], isHit[index], err = s.mirrors[upstream].Get(ctx, freshness)
			if err != nil {
				return nil, err
			}
		}
	}
	for index, upstream := range plan.Upstreams {
		view.addSnapshot(s.mirrors[upstream], snapshots[index], isHit[index])
	}
	return view, nil
}

// HasCachedDatasets reports whether the dataset tree can be read without a load.
func (s *Store) HasCachedDatasets() bool { return s.mirrors[datasetUpstream].Lookup() != nil }

// Peek is Load for a plan of fixed resources, but returns nil in place of a load, and does not count as a reader.
func (s *Store) Peek(plan *Plan) *View {
	view := newView(plan)
	for _, upstream := range plan.Upstreams {
		snapshot := s.mirrors[upstream].Lookup()
		if snapshot == nil {
			return nil
		}
		view.addSnapshot(s.mirrors[upstream], snapshot, true)
	}
	return view
}
