package resource

import (
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/spec"
	"github.com/truenas-facade/truenas-facade/internal/test/stub"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const testLoadTime = time.Second

// storeFixture is a store in front of a model of the NAS's datasets, on synctest's clock.
type storeFixture struct {
	*testing.T
	nas   *stub.NAS
	store *Store

	mu       sync.Mutex
	datasets map[string]int // the value of used, by name
}

func runStoreFixture(t *testing.T, names []string, test func(*storeFixture)) {
	synctest.Test(t, func(t *testing.T) {
		contract, err := spec.Load()
		require.NoError(t, err)
		instance, err := NewInstanceScope(policy.Grant{Routes: ListRoutes(false), UserProperties: []string{"*"}})
		require.NoError(t, err)
		f := &storeFixture{T: t, datasets: map[string]int{}}
		for _, name := range names {
			f.datasets[name] = 1
		}
		f.nas = stub.NewNAS(f.respond)
		f.store = NewStore(Config{
			Spec: contract, Instance: instance, Log: zap.NewNop(), CacheBytes: 64 << 20, Timeout: time.Minute,
			Policy: mirror.Policy{MaxAge: time.Hour, MinLatency: 500 * time.Millisecond, IdleTimeout: 2 * time.Hour},
		}, f.nas)
		defer f.store.Close()
		test(f)
	})
}

func (f *storeFixture) respond(request truenas.Request) stub.Response {
	switch request.Method {
	case poolQuery:
		return stub.Response{JSON: `[{"id":1,"name":"tank","is_upgraded":false,"topology":{}},{"id":2,"name":"fast"}]`}
	case datasetQuery:
		f.mu.Lock()
		defer f.mu.Unlock()
		var records []string // in the flat form, without nested copies
		for _, name := range slices.Sorted(maps.Keys(f.datasets)) {
			records = append(records, f.formatDataset(name, `"referenced":{"parsed":7},"snapshot_count":3,"children":[]`))
		}
		return stub.Response{JSON: "[" + strings.Join(records, ",") + "]", Duration: testLoadTime}
	default:
		return stub.Response{JSON: `"TrueNAS"`, Duration: 600 * time.Millisecond}
	}
}

func (f *storeFixture) formatDataset(name, members string) string {
	return fmt.Sprintf(`{"name":%q,"type":"FILESYSTEM","used":{"parsed":%d},"comments":{"value":"text"},%s}`, name, f.datasets[name], members)
}

// formatPayload returns a dataset with its subtree, as an event has it.
func (f *storeFixture) formatPayload(name string) string {
	var children []string
	for _, other := range slices.Sorted(maps.Keys(f.datasets)) {
		if path.Dir(other) == name {
			children = append(children, f.formatPayload(other))
		}
	}
	return f.formatDataset(name, `"children":[`+strings.Join(children, ",")+"]")
}

// change applies a change to the model, and returns its event without delivering it.
func (f *storeFixture) change(eventType truenas.EventType, name string) truenas.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	if eventType == truenas.Removed {
		delete(f.datasets, name)
		return truenas.Event{Type: eventType, ID: name}
	}
	f.datasets[name]++
	return truenas.Event{Type: eventType, ID: name, Fields: []byte(f.formatPayload(name))}
}

func (f *storeFixture) publish(event truenas.Event) { f.nas.Publish(datasetQuery.Name, event) }

func (f *storeFixture) countLoads() int { return f.nas.CountCalls(datasetQuery.Name) }

// load runs a query string on a route, in the scope of datasets, and returns the view and the JSON.
func (f *storeFixture) load(descriptor *Descriptor, queryString string, datasets ...string) (*View, string) {
	scope, err := f.store.config.Instance.Narrow(policy.Grant{Datasets: datasets})
	require.NoError(f, err)
	parameters, err := url.ParseQuery(queryString)
	require.NoError(f, err)
	schema := f.store.config.Spec.Operations[descriptor.OperationID].Record()
	request := &Request{Scope: scope, Schema: schema}
	if parameters.Has("target") {
		request.Target = new(parameters.Get("target"))
		parameters.Del("target")
	}
	request.Query, err = query.Parse(query.Input{Undeclared: parameters}, query.Fields{Schema: schema})
	require.NoError(f, err)
	plan, err := descriptor.Prepare(request)
	require.NoError(f, err)
	view, err := f.store.Load(f.Context(), plan, "client", mirror.Freshness{})
	require.NoError(f, err)
	matches, err := request.Query.Run(f.Context(), view.NewTable())
	require.NoError(f, err)
	var text strings.Builder
	_, err = matches.WriteTo(&text)
	require.NoError(f, err)
	return view, text.String()
}

func (f *storeFixture) listNames() (names []string) {
	view, _ := f.load(Datasets, "count=true")
	table := view.NewTable()
	for row := range table.Len() {
		names = append(names, table.Field(row, "name").Text())
	}
	slices.Sort(names)
	return names
}

func TestRegistryMatchesSpec(t *testing.T) {
	contract, err := spec.Load()
	require.NoError(t, err)
	var operationIDs []string
	for _, descriptor := range Registry {
		operationIDs = append(operationIDs, descriptor.OperationID)
		require.Contains(t, contract.Operations[descriptor.OperationID].Path, descriptor.Route)
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(contract.Operations)), operationIDs)
}

func TestScopeDecidesEachRowAndField(t *testing.T) {
	names := []string{"fast", "tank", "tank/a", "tank/a/in", "tank/a/in/below", "tank/a/inner", "tank/b"}
	runStoreFixture(t, names, func(f *storeFixture) {
		for _, c := range []struct {
			descriptor      *Descriptor
			query, expected string
		}{
			{Datasets, "select=name,in_scope", `[{"name":"tank","in_scope":false},{"name":"tank/a","in_scope":false},` +
				`{"name":"tank/a/in","in_scope":true},{"name":"tank/a/in/below","in_scope":true}]`},
			{Datasets, "in_scope=true&count=true", "2"},
			{Datasets, "name=tank/b", "[]"},
			{Datasets, "target=tank/a&select=name,child_count", `[{"name":"tank/a/in","child_count":1}]`},
			{Datasets, "name=tank/a&select=child_count,type,used,snapshot_count", `[{"child_count":1}]`},
			{Datasets, "children.*.name=tank/b&count=true", "0"},
			{Datasets, "children.*.type=FILESYSTEM&select=name", `[{"name":"tank/a"},{"name":"tank/a/in"}]`},
			{Datasets, "type=FILESYSTEM&count=true", "2"},
			{Datasets, "snapshot_count=3&count=true", "2"},
			{Datasets, "name=tank/a/in&select=comments,snapshot_count", `[{"snapshot_count":3}]`},
			{DatasetByID, "target=tank/a/inner", "[]"},
			{DatasetByID, "target=tank/a&extra.retrieve_children=false", `[{"name":"tank/a","children":[]}]`},
			{Pools, "", `[{"id":1,"name":"tank","size":null,"allocated":null,"free":null}]`},
			{PoolByID, "target=2", "[]"},
		} {
			_, text := f.load(c.descriptor, c.query, "tank/a/in")
			require.JSONEq(f, c.expected, text, c.query)
		}
		_, whole := f.load(Datasets, "extra.flat=false", "tank/a/in")
		require.NotRegexp(f, `tank/b|inner|fast`, whole)
	})
}

func TestIsUpgradedHasItsOwnRequest(t *testing.T) {
	runStoreFixture(t, nil, func(f *storeFixture) {
		_, plain := f.load(Pools, "")
		require.NotContains(f, plain, "is_upgraded")
		_, named := f.load(Pools, "extra.is_upgraded=true")
		require.Contains(f, named, "is_upgraded")
		require.Equal(f, 2, f.nas.CountCalls(poolQuery.Name))
	})
}

func TestRequestOnlyPropertyAppearsWhenNamedAndSurvivesEvents(t *testing.T) {
	runStoreFixture(t, []string{"tank"}, func(f *storeFixture) {
		_, plain := f.load(Datasets, "")
		require.NotContains(f, plain, "referenced")
		f.publish(f.change(truenas.Changed, "tank"))
		for _, queryString := range []string{"extra.properties=used,referenced", "select=used,referenced", "referenced.parsed=7"} {
			_, text := f.load(Datasets, queryString)
			require.Contains(f, text, `"referenced":{"parsed":7}`, queryString)
			require.Contains(f, text, `"used":{"parsed":2}`, queryString)
		}
	})
}

func TestVersionIsCachedForASecondHoweverSlow(t *testing.T) {
	runStoreFixture(t, nil, func(f *storeFixture) {
		view, _ := f.load(Ping, "")
		require.True(f, view.Version.IsCurrent(mirror.Freshness{}))
		synctest.Sleep(time.Minute)
		require.False(f, view.Version.IsCurrent(mirror.Freshness{MaxStale: mirror.Unlimited}))
		require.Equal(f, 1, f.nas.CountCalls("system.version"))
	})
}

func TestLoadTimeExcludesTheWaitForLogin(t *testing.T) {
	runStoreFixture(t, []string{"tank"}, func(f *storeFixture) {
		f.nas.LoginDelay = 5 * time.Second
		view, _ := f.load(Datasets, "")
		require.Equal(f, testLoadTime, time.Since(view.Version.StartedAt()))
		synctest.Sleep(10 * testLoadTime)
		require.False(f, view.Version.IsCurrent(mirror.Freshness{HasMaxAge: true}))
	})
}

func TestSnapshotCountsAreATableBesideOneTree(t *testing.T) {
	var names []string
	for index := range 1000 {
		names = append(names, fmt.Sprint("pool", index))
	}
	runStoreFixture(t, names, func(f *storeFixture) {
		f.load(Datasets, "count=true")
		treeBytes := f.store.Bytes()
		f.load(Datasets, "select=snapshot_count")
		require.Less(f, f.store.Bytes()-treeBytes, 100*len(names))
		f.publish(f.change(truenas.Added, "pool0/new"))
		_, text := f.load(Datasets, "name__regex=pool0&select=snapshot_count")
		require.JSONEq(f, `[{"snapshot_count":3},{"snapshot_count":0}]`, text)
		require.Equal(f, 2, f.countLoads())
	})
}

func TestScopeCheckerLoadsOnceEvenWithoutCache(t *testing.T) {
	runStoreFixture(t, []string{"tank", "tank/a"}, func(f *storeFixture) {
		config := f.store.config
		config.CacheBytes = 100
		config.Instance, _ = NewInstanceScope(policy.Grant{Routes: []string{"pool/dataset"}})
		store := NewStore(config, f.nas)
		defer store.Close()
		checker := store.NewScopeChecker(f.Context())
		for name, expectedCount := range map[string]int{"tank/a": 0, "tank/typo": 1, "other": 1} {
			scope, err := config.Instance.Narrow(policy.Grant{Datasets: []string{name}})
			require.NoError(f, err)
			unmatched, err := checker.FindUnmatchedRoots(f.Context(), scope)
			require.NoError(f, err)
			require.Len(f, unmatched, expectedCount, name)
		}
		require.Equal(f, 1, f.countLoads())
	})
}

func TestCachedResponseThatExpiresDuringAnotherLoadIsReplaced(t *testing.T) {
	runStoreFixture(t, []string{"tank"}, func(f *storeFixture) {
		f.load(Pools, "")
		synctest.Sleep(f.store.config.MaxAge - testLoadTime/2)
		view, _ := f.load(Metrics, "")
		require.Equal(f, testLoadTime, time.Since(view.Version.StartedAt()))
	})
}
