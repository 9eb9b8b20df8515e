package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

const cacheHit = "truenas-facade; hit"

func TestDatasetEventsPatchMirrorWithoutLoad(t *testing.T) {
	forReleases(t, rpcReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, cacheAll)
		const byID = "pool/dataset?id=tank/new&select=name,readonly.parsed"
		f.get(byID).requireJSON(`[]`)

		nas.Notify(fakenas.DatasetQuery, "removed", "tank/apps@hourly")
		nas.CreateDataset(fakenas.Dataset{Name: "tank/new", UserProperties: map[string]string{"comments": "secret"}})
		created := f.get(byID)
		created.requireJSON(`[{"name":"tank/new","readonly":{"parsed":false}}]`)
		require.Equal(t, cacheHit, created.header.Get("Cache-Status"))
		require.NotContains(t, f.get("pool/dataset").body, "secret", "a payload is redacted as a response is")

		nas.UpdateDataset("tank/new", func(d *fakenas.Dataset) { d.ReadOnly = true })
		f.get(byID).requireJSON(`[{"name":"tank/new","readonly":{"parsed":true}}]`)
		nas.DestroyDataset("tank/media")
		f.get("pool/dataset?count=true").requireJSON("18")
		require.Equal(t, 1, countDatasetCalls(nas))

		nas.DestroyDataset("tank/new") // so soon after its creation, this also causes a reload in the background
		destroyed := f.get(byID)
		destroyed.requireJSON(`[]`)
		require.Equal(t, cacheHit, destroyed.header.Get("Cache-Status"))
	})
}

func TestUnusableEventReloadsMirror(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]func(*fakenas.NAS){
		"unknown parent": func(nas *fakenas.NAS) { nas.CreateDataset(fakenas.Dataset{Name: "tank/other/deep"}) },
		"no payload":     func(nas *fakenas.NAS) { nas.Notify(fakenas.DatasetQuery, "added", "tank/new") },
		"wrong payload": func(nas *fakenas.NAS) {
			nas.NotifyWithFields(fakenas.DatasetQuery, "changed", "tank/app", []byte(`{"name":1}`))
		},
		"pool event": func(nas *fakenas.NAS) { nas.Notify(fakenas.PoolQuery, "added", 4) },
	} {
		nas := startNAS(t, "26", fakenas.Sample())
		f := startFacade(t, nas, cacheAll)
		f.get("pool/dataset?id=tank/new").requireJSON(`[]`)
		nas.Change(func(s *fakenas.State) {
			s.Fixture.Datasets = append(s.Fixture.Datasets, fakenas.Dataset{Name: "tank/new"})
		})
		cause(nas)
		require.Equal(t, []string{"tank/new"}, f.get("pool/dataset?id=tank/new").names(), name)
		require.Equal(t, 2, countDatasetCalls(nas), name)
	}
}

func TestPoolEventInvalidatesPools(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "25.10", fakenas.Sample())
	f := startFacade(t, nas, cacheAll)
	require.Equal(t, "ONLINE", f.get("pool").list()[0]["status"])
	nas.Degrade()
	require.Equal(t, "DEGRADED", f.get("pool").list()[0]["status"])
}

func TestEventDuringLoadIsReplayed(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	releaseCalls := blockCalls(t, nas, isDatasetCall)
	f := startFacade(t, nas, cacheAll)
	waitUntil(t, "the NAS has read its datasets", func() bool { return countDatasetCalls(nas) == 1 })
	nas.CreateDataset(fakenas.Dataset{Name: "tank/new"})
	releaseCalls()
	require.Equal(t, []string{"tank/new"}, f.get("pool/dataset?id=tank/new").names())
	require.Equal(t, 1, countDatasetCalls(nas))
}

func TestLostConnectionReloadsMirror(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	f := startFacade(t, nas, cacheAll)
	f.get("pool/dataset?id=tank/new").requireJSON(`[]`)
	nas.Stop()
	f.waitForStatus("/readyz", 503)
	nas.CreateDataset(fakenas.Dataset{Name: "tank/new"})
	require.NoError(t, nas.Start())
	f.waitForStatus("/readyz", 200)
	f.waitForStatus("pool/dataset", 200)
	require.Equal(t, []string{"tank/new"}, f.get("pool/dataset?id=tank/new").names())
}

func TestEventInvalidatesOnlyAffectedListings(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	f := startFacade(t, nas, cacheAll)
	f.get("pool").requireOK() // the facade has subscribed
	unaffected := []string{"/mnt/tank/media", "/mnt/tank/app", "/mnt/tank/apps/gitea", "/mnt/fast"}
	for _, dir := range append(unaffected, "/mnt/tank/apps") {
		f.listdir(dir).requireOK()
	}
	f.listdir("/mnt/tank/apps/new").requireError(422, "does not exist")
	nas.CreateDataset(fakenas.Dataset{Name: "tank/apps/new"})
	f.listdir("/mnt/tank/apps/new").requireJSON(`[]`)
	require.Contains(t, f.listdir("/mnt/tank/apps").names(), "new")
	for _, dir := range unaffected {
		require.Equal(t, cacheHit, f.listdir(dir).header.Get("Cache-Status"), dir)
	}
}

func TestLargeResponseIsRebuiltWithoutClient(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Generate(200, 3, 1))
	f := startFacade(t, nas, cacheAll, withMetrics)
	f.get("pool/dataset").requireOK()
	before := readGauge(f, "cache_bytes")
	// The new dataset's text is cached once in the tree, and twice in the flat list.
	const textBytes = 3 * (100 << 10)
	nas.CreateDataset(fakenas.Dataset{Name: "tank/new", UserProperties: map[string]string{"managedby": strings.Repeat("x", textBytes/3)}})
	waitUntil(t, "the response is rebuilt", func() bool { return readGauge(f, "cache_bytes") > before+2.5*textBytes })
	require.Contains(t, f.get("pool/dataset").requireOK().body, `"tank/new"`)
	require.Equal(t, 1, countDatasetCalls(nas))
}

var spaceFigures = regexp.MustCompile(`"(used\w*|available)":\{[^}]*\}`)

func TestMirrorEqualsFreshLoadAfterRandomEvents(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		fixture := fakenas.Generate(6, 2, 1)
		nas := startNAS(rt, rapid.SampledFrom(rpcReleases).Draw(rt, "release"), fixture)
		nas.Change(func(s *fakenas.State) { s.FullAdmin = true })
		var blocked atomic.Pointer[chan struct{}] // holds the loads that have read the datasets
		nas.Change(func(s *fakenas.State) {
			s.OnCall = func(c fakenas.Call) {
				if released := blocked.Load(); released != nil && isDatasetCall(c) {
					<-*released
				}
			}
		})
		releaseLoads := func() {
			if released := blocked.Swap(nil); released != nil {
				close(*released)
			}
		}
		rt.Cleanup(releaseLoads)
		f := startFacade(rt, nas, cacheAll)
		paths := []string{"pool/dataset?extra.flat=false", "pool/dataset?extra.snapshots_count=true"}
		for _, path := range paths {
			f.get(path).requireOK()
		}

		var names []string
		for _, d := range fixture.Datasets {
			if !d.Volume {
				names = append(names, d.Name)
			}
		}
		reconnectCount := 0
		for step := range rapid.IntRange(1, 16).Draw(rt, "steps") {
			name := rapid.SampledFrom(names).Draw(rt, "dataset")
			switch action := rapid.IntRange(0, 11).Draw(rt, "action"); {
			case action < 4:
				names = append(names, fmt.Sprint(name, "/n", step))
				nas.CreateDataset(fakenas.Dataset{Name: names[len(names)-1]})
			case action < 6:
				nas.UpdateDataset(name, func(d *fakenas.Dataset) {
					d.ReadOnly, d.UserProperties = !d.ReadOnly, map[string]string{"managedby": fmt.Sprint(step)}
				})
			case action < 8 && name != "tank":
				names = slices.DeleteFunc(names, func(other string) bool { return strings.HasPrefix(other+"/", name+"/") })
				nas.DestroyDataset(name)
			case action == 8: // the ancestor gets no event
				names = append(names, fmt.Sprint(name, "/a", step), fmt.Sprint(name, "/a", step, "/b"))
				nas.CreateDataset(fakenas.Dataset{Name: names[len(names)-1]})
			case action == 9 && blocked.Load() == nil: // the following events arrive during a load
				blocked.Store(new(make(chan struct{})))
				callCount := countDatasetCalls(nas)
				nas.Notify(fakenas.DatasetQuery, "changed", name)
				waitUntil(rt, "a load has started", func() bool { return countDatasetCalls(nas) > callCount })
			case action == 10 && reconnectCount < 2:
				reconnectCount++
				releaseLoads()
				nas.DropConnections()
			default:
				releaseLoads()
			}
		}
		releaseLoads()

		reference := startFacade(rt, nas, cacheAll)
		for _, path := range paths {
			expected := decode[any](rt, spaceFigures.ReplaceAllString(reference.get(path).requireOK().body, `"$1":0`))
			waitUntil(rt, "the mirror equals a fresh load", func() bool { // a reload may be deferred
				mirrored := f.get(path)
				return mirrored.status == 200 && jsonText(expected) == jsonText(decode[any](rt, spaceFigures.ReplaceAllString(mirrored.body, `"$1":0`)))
			})
		}
	})
}

func TestLateParentPayloadNeitherRestoresNorRemovesAChild(t *testing.T) {
	forReleases(t, rpcReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, cacheAll)
		const children = "pool/dataset?parent=tank/media"
		f.get(children).requireOK()
		deliver := nas.DelayEvents(func() { nas.UpdateDataset("tank/media", func(d *fakenas.Dataset) { d.Quota = 7 }) })
		nas.DestroyDataset("tank/media/music")
		nas.CreateDataset(fakenas.Dataset{Name: "tank/media/new"})
		deliver()
		f.get("pool/dataset?id=tank/media&select=quota.parsed").requireJSON(`[{"quota":{"parsed":7}}]`)
		require.Equal(t, []string{"tank/media/films", "tank/media/photos", "tank/media/new"}, f.get(children).names())
	})
}

func TestDatasetsDestroyedDuringALoadNeverAppear(t *testing.T) {
	t.Parallel()
	fixture := fakenas.Sample()
	var names []string
	for index := range 4501 {
		names = append(names, fmt.Sprint("tank/pvc-", index))
		fixture.Datasets = append(fixture.Datasets, fakenas.Dataset{Name: names[index]})
	}
	nas := startNAS(t, "27", fixture)
	releaseCalls := blockCalls(t, nas, isDatasetCall)
	f := startFacade(t, nas, cacheAll)
	waitUntil(t, "the NAS has read its datasets", func() bool { return countDatasetCalls(nas) == 1 })
	nas.DestroyDatasets(names)
	releaseCalls()
	f.get("pool/dataset?name__regex=tank/pvc-&count=true").requireJSON("0")
}

func TestDatasetWithAHiddenParentIsRemoved(t *testing.T) {
	t.Parallel()
	fixture := fakenas.Sample()
	fixture.Datasets = append(fixture.Datasets, fakenas.Dataset{Name: "tank/hidden", Hidden: true}, fakenas.Dataset{Name: "tank/hidden/child"})
	nas := startNAS(t, "27", fixture)
	f := startFacade(t, nas, cacheAll)
	const query = "pool/dataset?name__regex=tank/hidden"
	require.Equal(t, []string{"tank/hidden/child"}, f.get(query).names())
	nas.DestroyDataset("tank/hidden/child")
	f.get(query).requireJSON(`[]`)
	require.Equal(t, 1, countDatasetCalls(nas))
}

// The resets exhaust the facade's logins, so that the last load waits seconds for one.
func TestWaitForLoginDoesNotCountAsLoadTime(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	f := startFacade(t, nas, cacheAll)
	const query = "pool/dataset?id=tank/media"
	for resetCount := range 7 {
		waitUntil(t, "the facade has reloaded", func() bool {
			return f.get(query).status == 200 && len(nas.CallLog().Logins) > resetCount && countDatasetCalls(nas) > resetCount
		})
		if resetCount < 6 {
			nas.DropConnections()
		}
	}
	nas.DelayEvents(func() { nas.DestroyDataset("tank/media") }) // the events are lost
	staleAge := 0
	waitUntil(t, "no-cache shows the destroy", func() bool {
		response := f.with("Cache-Control", "no-cache").get(query)
		if response.status == 200 && response.body != "[]" {
			staleAge = decode[int](t, response.header.Get("Age"))
		}
		return response.body == "[]"
	})
	require.Less(t, staleAge, 20, "ten times a load that included the wait for a login")
}

func TestChangesThroughTheResourceAPIOf28Appear(t *testing.T) {
	t.Parallel()
	for expected, change := range map[string]func(*fakenas.NAS){
		"tank/new":   func(nas *fakenas.NAS) { nas.CreateResource(fakenas.Dataset{Name: "tank/new", Quota: 7}) },
		"tank/media": func(nas *fakenas.NAS) { nas.SetResource("tank/media", func(d *fakenas.Dataset) { d.Quota = 7 }) },
		"tank/renamed": func(nas *fakenas.NAS) {
			nas.UpdateDataset("tank/app", func(d *fakenas.Dataset) { d.Quota = 7 })
			nas.RenameDataset("tank/app", "tank/renamed")
		},
	} {
		nas := startNAS(t, "28", fakenas.Sample())
		f := startFacade(t, nas, cacheAll)
		const query = "pool/dataset?quota.parsed=7"
		f.get(query).requireJSON(`[]`)
		change(nas)
		waitUntil(t, expected+" appears", func() bool { return slices.Equal(f.get(query).names(), []string{expected}) })
	}
}

func TestReleaseWithoutResourceEventsLogsNoWarningAndLogsInOnce(t *testing.T) {
	forReleases(t, rpcReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, cacheAll)
		f.get("pool/dataset").requireOK()
		require.NotRegexp(t, `"warn"|may not subscribe`, f.log.String())
		require.Len(t, nas.CallLog().Logins, 1)
	})
}
