package resource

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/spec"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const (
	timeout = time.Minute
	hangs   = time.Duration(1<<63 - 1)
)

// fakeClient returns fixed JSON by method, on synctest's clock.
type fakeClient struct {
	mu         sync.Mutex
	latency    map[string]time.Duration
	callCounts map[string]int
	handlers   map[string]func(truenas.Event)
}

var results = map[string]string{
	"pool.query":         `[{"id":1,"name":"tank"}]`,
	"pool.dataset.query": `[{"name":"tank","children":[{"name":"tank/a","children":[]},{"name":"tank/b","children":[]}]}]`,
	"system.version":     `"TrueNAS"`,
	"filesystem.stat":    `{"type":"DIRECTORY"}`,
	"filesystem.listdir": `[]`,
}

func (c *fakeClient) Call(ctx context.Context, request truenas.Request, decode func(*jsontext.Decoder) error) (truenas.Timing, error) {
	c.mu.Lock()
	c.callCounts[request.Method.Name]++
	latency := c.latency[request.Method.Name]
	c.mu.Unlock()
	select {
	case <-time.After(latency):
		return truenas.Timing{Duration: latency}, decode(jsontext.NewDecoder(strings.NewReader(results[request.Method.Name])))
	case <-ctx.Done():
		return truenas.Timing{}, &truenas.Error{Kind: truenas.Timeout, Hung: true}
	}
}

func (c *fakeClient) Subscribe(collection, _ string, handler func(truenas.Event)) {
	c.handlers[collection] = handler
}

func (c *fakeClient) countCalls(method string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.callCounts[method]
}

type fixture struct {
	*testing.T
	*fakeClient
	store *Store
}

func runFixture(t *testing.T, latency map[string]time.Duration, test func(fixture)) {
	synctest.Test(t, func(t *testing.T) {
		contract, err := spec.Load()
		require.NoError(t, err)
		instance, err := NewInstanceScope(policy.Grant{Routes: ListRoutes(false)})
		require.NoError(t, err)
		nas := &fakeClient{latency: latency, callCounts: map[string]int{}, handlers: map[string]func(truenas.Event){}}
		store := NewStore(Config{
			Spec: contract, Instance: instance, Log: zap.NewNop(), CacheBytes: 1 << 20,
			Timeout: timeout, MaxAge: 2 * time.Minute, MinLatency: 500 * time.Millisecond, IdleTimeout: 15 * time.Minute,
		}, nas)
		defer store.Close()
		test(fixture{t, nas, store})
	})
}

func (f fixture) prepare(descriptor *Descriptor, target *string, datasets ...string) *Plan {
	scope, err := f.store.config.Instance.Narrow(policy.Grant{Datasets: datasets})
	require.NoError(f, err)
	schema := f.store.config.Spec.Operations[descriptor.OperationID].Record()
	q, err := query.Parse(query.Input{Undeclared: url.Values{}}, query.Fields{Schema: schema})
	require.NoError(f, err)
	plan, err := descriptor.Prepare(&Request{Scope: scope, Query: q, Schema: schema, Target: target})
	require.NoError(f, err)
	return plan
}

func (f fixture) load(plan *Plan, revalidate bool) *View {
	view, err := f.store.Load(f.Context(), plan, "client", revalidate)
	require.NoError(f, err)
	return view
}

func listNames(view *View) (names []string) {
	table := view.NewTable()
	for row := range table.Len() {
		names = append(names, table.Field(row, "name").Text())
	}
	return names
}

func newAddedEvent(name string) truenas.Event {
	return truenas.Event{Type: truenas.Added, ID: name, Fields: fmt.Appendf(nil, `{"name":%q,"children":[]}`, name)}
}

func TestRegistryMatchesSpec(t *testing.T) {
	contract, err := spec.Load()
	require.NoError(t, err)
	require.Len(t, contract.Operations, len(Registry))
	for _, descriptor := range Registry {
		require.Equal(t, "/"+descriptor.Route, strings.TrimSuffix(contract.Operations[descriptor.OperationID].Path, "/{id}"))
		require.Contains(t, contract.Operations, descriptor.Upstream.OperationID)
	}
	require.Equal(t, []string{"pool", "pool/dataset", "filesystem/listdir"}, ListRoutes(true))
}

func TestTTLDependsOnLatencyAndPolicy(t *testing.T) {
	latency := map[string]time.Duration{"pool.query": 499 * time.Millisecond, "pool.dataset.query": 500 * time.Millisecond, "system.version": 600 * time.Millisecond}
	for descriptor, expectedTTL := range map[*Descriptor]time.Duration{Pools: time.Second, Datasets: 2 * time.Minute, Ping: time.Second} {
		runFixture(t, latency, func(f fixture) {
			startedAt := time.Now()
			freshness := f.load(f.prepare(descriptor, nil), false).Freshness
			require.True(f, freshness.IsFresh(startedAt.Add(expectedTTL-1), false))
			require.False(f, freshness.IsFresh(startedAt.Add(expectedTTL), false))
		})
	}
}

func TestRevalidationLoadsOnlyAfterTenLoadDurations(t *testing.T) {
	runFixture(t, map[string]time.Duration{"pool.query": 3 * time.Second}, func(f fixture) {
		plan := f.prepare(Pools, nil)
		f.load(plan, true)
		time.Sleep(27 * time.Second)
		require.True(f, f.load(plan, true).IsHit)
		time.Sleep(time.Millisecond)
		require.False(f, f.load(plan, true).IsHit)
	})
}

func TestOneSlowCallOutlivesClientsUpToItsBound(t *testing.T) {
	runFixture(t, map[string]time.Duration{"pool.query": 90500 * time.Millisecond, "pool.dataset.query": hangs}, func(f fixture) {
		_, err := f.store.Load(f.Context(), f.prepare(Pools, nil), "", false)
		require.ErrorIs(f, err, errClientTimeout)
		f.load(f.prepare(Pools, nil), false)
		require.Equal(f, 1, f.countCalls("pool.query"))

		for range fixedCallTimeouts {
			_, err = f.store.Load(f.Context(), f.prepare(Datasets, nil), "", false)
			require.Error(f, err)
			require.Equal(f, 1, f.countCalls("pool.dataset.query"))
		}
	})
}

func TestEventInvalidatesOnlyScopesThatSeeIt(t *testing.T) {
	runFixture(t, map[string]time.Duration{"pool.dataset.query": time.Second}, func(f fixture) {
		planA, planB := f.prepare(Datasets, nil, "tank/a"), f.prepare(Datasets, nil, "tank/b")
		viewA, viewB := f.load(planA, false), f.load(planB, false)
		f.handlers["pool.dataset.query"](newAddedEvent("tank/a/new"))
		require.False(f, viewA.Freshness.IsFresh(time.Now(), false))
		require.True(f, viewB.Freshness.IsFresh(time.Now(), false))

		patched := f.load(planA, false)
		require.Equal(f, []string{"tank", "tank/a", "tank/a/new"}, listNames(patched))
		require.Equal(f, []string{"tank", "tank/a"}, listNames(viewA), "a view is immutable")
		require.Equal(f, viewA.Freshness.StartedAt(), patched.Freshness.StartedAt())
		require.Same(f, findNode(viewA.snapshot.tree.roots, "tank/b"), findNode(patched.snapshot.tree.roots, "tank/b"))

		f.handlers["pool.dataset.query"](truenas.Event{Type: truenas.Removed, ID: "tank"})
		require.False(f, viewB.Freshness.IsFresh(time.Now(), false), "an ancestor changed")
		require.Equal(f, 1, f.countCalls("pool.dataset.query"))
	})
}

func TestRepeatedEventsDoNotChangeMirrorSize(t *testing.T) {
	runFixture(t, map[string]time.Duration{"pool.dataset.query": time.Second}, func(f fixture) {
		f.load(f.prepare(Datasets, nil), false)
		loadedBytes := f.store.Bytes()
		added := truenas.Event{Type: truenas.Added, ID: "tank/c", Fields: fmt.Appendf(nil,
			`{"name":"tank/c","mountpoint":%q,"children":[{"name":"tank/c/d","children":[]}]}`, strings.Repeat("x", 5000))}
		f.handlers["pool.dataset.query"](added)
		patchedBytes := f.store.Bytes()
		require.Greater(f, patchedBytes, loadedBytes+5000)
		for range 100 {
			f.handlers["pool.dataset.query"](added)
			require.Equal(f, patchedBytes, f.store.Bytes())
		}
		f.handlers["pool.dataset.query"](truenas.Event{Type: truenas.Removed, ID: "tank/c"})
		require.Equal(f, loadedBytes, f.store.Bytes())
	})
}

func TestFailedPreloadIsRetriedWithoutClient(t *testing.T) {
	runFixture(t, map[string]time.Duration{"pool.dataset.query": hangs}, func(f fixture) {
		f.store.Preload()
		synctest.Wait()
		f.mu.Lock()
		f.latency["pool.dataset.query"] = time.Second
		f.mu.Unlock()
		time.Sleep((fixedCallTimeouts + 1) * timeout)
		require.True(f, f.load(f.prepare(Datasets, nil), false).IsHit)
		require.Equal(f, 1, f.countCalls("pool.query"), "a fast resource is not refreshed")
	})
}

func TestHungListingIsNotResentAndKeepsItsSlot(t *testing.T) {
	runFixture(t, map[string]time.Duration{"filesystem.listdir": hangs}, func(f fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		for i := range 20 {
			go func() { _, _ = f.store.Load(ctx, f.prepare(Directory, new(fmt.Sprint("/mnt/tank/", i))), "a", false) }()
			synctest.Wait()
		}
		cancel()
		time.Sleep(timeout - time.Second)
		require.Equal(f, maxListings-reservedListings, f.countCalls("filesystem.listdir"))
		_, err := f.store.listingSlots.TryAcquire("a", 1)
		require.Error(f, err, "the calls still run on the NAS")

		time.Sleep(rejectionTTL - time.Second)
		_, err = f.store.Load(f.Context(), f.prepare(Directory, new("/mnt/tank/0")), "b", false)
		require.True(f, hasHung(err))
		require.Equal(f, maxListings-reservedListings, f.countCalls("filesystem.listdir"))
	})
}

func TestFindUnmatchedRoots(t *testing.T) {
	runFixture(t, nil, func(f fixture) {
		unmatched, err := f.store.FindUnmatchedRoots(f.Context(), f.prepare(Datasets, nil, "tank/a", "tank/aps").scope)
		require.NoError(f, err)
		require.Len(f, unmatched, 1)
		require.Contains(f, unmatched[0], `"tank/aps"`)
	})
}

func TestFindUnmatchedRootsLoadsDatasetsOnceWithoutCache(t *testing.T) {
	runFixture(t, nil, func(f fixture) {
		f.store.config.MaxAge = 0
		_, err := f.store.FindUnmatchedRoots(f.Context(), f.prepare(Datasets, nil, "tank/a", "tank/b", "tank/c").scope)
		require.NoError(f, err)
		require.Equal(f, 1, f.countCalls("pool.dataset.query"))
	})
}

func TestCorePoolsGetNullSizes(t *testing.T) {
	runFixture(t, nil, func(f fixture) {
		require.Equal(f, jsonvalue.Null, f.load(f.prepare(Pools, nil), false).NewTable().Field(0, "free").Kind())
	})
}
