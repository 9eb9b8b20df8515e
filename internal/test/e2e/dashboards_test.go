package e2e

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// optInPaths has a request for each opt-in route that succeeds in the scope tank/apps.
var optInPaths = map[string]string{
	"pool/id":         "pool/id/1",
	"pool/dataset/id": "pool/dataset/id/tank%2Fapps",
	"system/info":     "system/info",
	"system/version":  "system/version",
	"core/ping":       "core/ping",
	"alert/list":      "alert/list",
	"replication":     "replication",
}

var dashboardRoutes = append([]string{"pool", "pool/dataset"}, slices.Sorted(maps.Keys(optInPaths))...)

func allowDashboardRoutes(s *app.Settings) { s.Allow.Routes = dashboardRoutes }

// startDashboardFacade has the tokens "unscoped" and "scoped" with every route, and "default" without a routes key.
func startDashboardFacade(t *testing.T, nas *fakenas.NAS) *facade {
	routes := "    routes: [" + strings.Join(dashboardRoutes, ", ") + "]\n"
	entries := formatClientEntry("unscoped", routes) + formatClientEntry("scoped", routes+"    datasets: [tank/apps]\n") + formatClientEntry("default", "")
	return startFacade(t, nas, cacheAll, allowDashboardRoutes, clientsFile(writeFile(t, "clients:\n"+entries)))
}

// joinFields returns an item's values at the dotted paths, joined by spaces. Every path must exist.
func joinFields(t tester, item object, paths ...string) string {
	t.Helper()
	var texts []string
	for _, path := range paths {
		var value any = item
		for name := range strings.SplitSeq(path, ".") {
			require.Contains(t, value, name, "path=%s", path)
			value = value.(object)[name]
		}
		texts = append(texts, strings.Trim(jsonText(value), `"`))
	}
	return strings.Join(texts, " ")
}

func joinFieldsOfEach(t tester, items []object, paths ...string) (rows []string) {
	t.Helper()
	for _, item := range items {
		rows = append(rows, joinFields(t, item, paths...))
	}
	return rows
}

func selectRootDatasets(datasets []object) []object {
	return slices.DeleteFunc(datasets, func(dataset object) bool { return strings.Contains(dataset["name"].(string), "/") })
}

// dashboardFigures are the values of fakenas.Sample that depend on the scope.
type dashboardFigures struct {
	poolHealth, poolStatuses, rootSpace, sortedPage []string
	datasetCount                                    int
}

var dashboardFiguresByToken = map[string]dashboardFigures{
	"unscoped": {
		poolHealth:   []string{"tank true", "fast false", "old backup false"},
		poolStatuses: []string{"tank ONLINE", "fast DEGRADED", "old backup OFFLINE"},
		rootSpace:    []string{"tank tank 7026566496256 10565619548160", "fast fast 1700807049216 498216206336"},
		sortedPage:   []string{"fast/scratch", "fast/vms"},
		datasetCount: 21,
	},
	"scoped": {
		poolHealth:   []string{"tank true"},
		poolStatuses: []string{"tank ONLINE"},
		rootSpace:    []string{"tank tank 7026566496256 10565619548160"},
		sortedPage:   []string{"tank/apps", "tank/apps/gitea"},
		datasetCount: 7,
	},
}

// dashboardReplay sends the requests of third-party clients, with their paths, headers and bodies.
type dashboardReplay struct {
	bearer, basic *facade
	release       fakenas.Release
	expected      dashboardFigures
}

var expectedAlertStates = []string{"CRITICAL false", "NOTICE false", "WARNING true"}

func (r dashboardReplay) requireRootSpace(t *testing.T, roots []object) {
	t.Helper()
	require.Equal(t, r.expected.rootSpace, joinFieldsOfEach(t, roots, "name", "pool", "used.parsed", "available.parsed"))
}

func (r dashboardReplay) requireAlerts(t *testing.T, alerts []object) {
	t.Helper()
	require.Equal(t, expectedAlertStates, joinFieldsOfEach(t, alerts, "level", "dismissed"))
	require.Equal(t, fakenas.Sample().Alerts[0].Formatted, alerts[0]["formatted"])
}

func (r dashboardReplay) replayHomepage(t *testing.T) {
	for _, client := range []*facade{r.bearer, r.basic} {
		client = client.with("Content-Type", "application/json")
		info := decode[object](t, client.get("/api/v2.0/system/info").requireOK().body)
		require.Equal(t, "[0.42,0.35,0.3] 1213200.5", joinFields(t, info, "loadavg", "uptime_seconds"))
		r.requireAlerts(t, client.get("/api/v2.0/alert/list").list())
		require.Equal(t, r.expected.poolHealth, joinFieldsOfEach(t, client.get("/api/v2.0/pool").list(), "name", "healthy"))
		r.requireRootSpace(t, selectRootDatasets(client.get("/api/v2.0/pool/dataset").list()))
	}
}

func (r dashboardReplay) replayGlance(t *testing.T) {
	roots := selectRootDatasets(r.bearer.get("/api/v2.0/pool/dataset").list())
	r.requireRootSpace(t, roots)
	require.Regexp(t, `^6\.(39T|4 TiB)$`, joinFields(t, roots[0], "used.value"))
	require.Equal(t, r.expected.poolHealth, joinFieldsOfEach(t, r.bearer.get("/api/v2.0/pool").list(), "name", "healthy"))
}

func (r dashboardReplay) replayHomer(t *testing.T) {
	r.bearer.get("/api/v2.0/system/version").requireJSON(jsonText(r.release.Version))
}

func (r dashboardReplay) replayHeimdall(t *testing.T) {
	client := r.bearer.with("Content-Type", "application/json")
	require.Equal(t, `"pong"`, client.get("/api/v2.0/core/ping").requireOK().body, "Heimdall compares the bytes")
	require.Equal(t, json.Number("1213200.5"), decode[object](t, client.get("/api/v2.0/system/info").requireOK().body)["uptime_seconds"])
	r.requireAlerts(t, client.get("/api/v2.0/alert/list").list())
}

func (r dashboardReplay) replayCheckTrueNASScale(t *testing.T) {
	r.requireAlerts(t, r.bearer.with("Content-Type", "application/json").get("/api/v2.0/alert/list").list())
}

func (r dashboardReplay) replayCheckTrueNASExtendedPlay(t *testing.T) {
	for _, client := range []*facade{r.bearer, r.basic} {
		r.requireAlerts(t, client.get("/api/v2.0/alert/list/").list())
		require.Equal(t, r.expected.poolStatuses, joinFieldsOfEach(t, client.get("/api/v2.0/pool/").list(), "name", "status"))
		// The check adds up every element of a pool, so the response must have only the roots.
		r.requireRootSpace(t, client.do("GET", "/api/v2.0/pool/dataset/", `{"query-options": {"extra": {"flat": false}}, "query-filters": []}`).list())
		require.Equal(t, []string{"photos offsite FINISHED", "apps offsite ERROR", "laptop PENDING"},
			joinFieldsOfEach(t, client.get("/api/v2.0/replication/").list(), "name", "state.state"))
		client.do("POST", "/api/v2.0/update/check_available/", "").requireError(401, "")
	}
}

func (r dashboardReplay) replayGoSDK(t *testing.T) {
	client := r.bearer.with("Accept", "application/json")
	require.Equal(t, r.expected.poolStatuses, joinFieldsOfEach(t, client.get("/api/v2.0/pool").list(), "name", "status"))
	require.Len(t, client.get("/api/v2.0/pool/dataset").list(), r.expected.datasetCount)
	require.Equal(t, r.expected.sortedPage, client.get("/api/v2.0/pool/dataset?limit=2&offset=1&sort=name").names())
	dataset := decode[object](t, client.get("/api/v2.0/pool/dataset/id/tank%2Fapps").requireOK().body)
	require.Equal(t, "tank/apps tank FILESYSTEM 332859965440 204010946560", joinFields(t, dataset, "id", "pool", "type", "used.rawvalue", "available.rawvalue"))
}

func listReleaseNames() (names []string) {
	for _, release := range fakenas.Releases {
		names = append(names, release.Name)
	}
	return names
}

func TestDashboardsReadCorrectFigures(t *testing.T) {
	forReleases(t, listReleaseNames(), func(t *testing.T, nas *fakenas.NAS, release fakenas.Release) {
		f := startDashboardFacade(t, nas)
		for token, expected := range dashboardFiguresByToken {
			for name, replay := range map[string]func(dashboardReplay, *testing.T){
				"Homepage": dashboardReplay.replayHomepage, "Glance": dashboardReplay.replayGlance,
				"Homer": dashboardReplay.replayHomer, "Heimdall": dashboardReplay.replayHeimdall,
				"check_truenas_scale":         dashboardReplay.replayCheckTrueNASScale,
				"check_truenas_extended_play": dashboardReplay.replayCheckTrueNASExtendedPlay,
				"truenas-go-sdk":              dashboardReplay.replayGoSDK,
			} {
				t.Run(token+"/"+name, func(t *testing.T) {
					client := *f
					client.t = t
					basic := client.with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("root:"+token)))
					replay(dashboardReplay{client.as(token), basic, release, expected}, t)
				})
			}
		}
	})
}

func TestHomerPassesCORSPreflight(t *testing.T) {
	t.Parallel()
	const origin = "https://homer.example.com"
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), allowDashboardRoutes,
		clientsFile(writeFile(t, "clients:\n"+formatClientEntry("homer", "    routes: [system/version]\n"))),
		func(s *app.Settings) { s.CORSOrigins = []string{origin} }).with("Origin", origin)

	preflight := f.with("Access-Control-Request-Method", "GET", "Access-Control-Request-Headers", "authorization").do("OPTIONS", "/api/v2.0/system/version", "")
	require.Less(t, preflight.status, 300)
	require.Equal(t, origin, preflight.header.Get("Access-Control-Allow-Origin"))
	require.Equal(t, "authorization", strings.ToLower(preflight.header.Get("Access-Control-Allow-Headers")))
	require.Equal(t, origin, f.as("homer").get("/api/v2.0/system/version").requireOK().header.Get("Access-Control-Allow-Origin"))
}

func TestSystemRoutesPublishOnlyListedFields(t *testing.T) {
	forReleases(t, listReleaseNames(), func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, cacheAll, allowDashboardRoutes)
		info := decode[object](t, f.get("system/info").requireOK().body)
		requireValid(t, "SystemInfo", info)
		delete(info, "physical_cores") // CORE has none
		require.ElementsMatch(t, []string{"version", "hostname", "model", "physmem", "cores", "loadavg", "uptime", "uptime_seconds"}, slices.Collect(maps.Keys(info)))
		for _, alert := range f.get("alert/list").requireSchema("Alert").list() {
			require.ElementsMatch(t, []string{"id", "uuid", "klass", "level", "datetime", "last_occurrence", "dismissed", "formatted"}, slices.Collect(maps.Keys(alert)))
		}
		f.get("replication?id=2").requireSchema("ReplicationTask").requireJSON(
			`[{"id":2,"name":"apps offsite","direction":"PUSH","enabled":true,"state":{"state":"ERROR","datetime":{"$date":1797206400000}}}]`)

		for _, path := range optInPaths {
			require.NotContains(t, f.get(path).requireOK().body, "secret", path)
		}
		require.NotContains(t, f.get("system/info?select=system_serial,license").body, "secret")
		// A filter, sort or select on a redacted field would reveal its value.
		for _, path := range []string{
			"alert/list?args.message__%5E=s", "alert/list?sort=key", "alert/list?select=mail",
			"replication?encryption_key__%5E=s", "replication?select=ssh_credentials", "replication?state.error__%5E=No",
		} {
			f.get(path).requireError(400, "")
		}
	})
}

func TestOptInRoutesAreUnauthorizedByDefault(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas)
		f.get("/api/v2.0/pool").requireOK()
		for _, path := range optInPaths {
			f.get(path).requireError(401, "")
			f.get("/api/v2.0/"+path).requireError(401, "")
		}
		for _, method := range []string{fakenas.SystemInfo, fakenas.AlertList, fakenas.ReplicationQuery} {
			require.Zero(t, nas.CallLog().Count[method], method)
			require.NotContains(t, nas.CallLog().Subscriptions, method)
		}
	})
}

func TestEachOptInRouteIsEnabledAlone(t *testing.T) {
	t.Parallel()
	for enabledRoute := range optInPaths {
		f := startFacade(t, startNAS(t, "26", fakenas.Sample()), func(s *app.Settings) { s.Allow.Routes = []string{enabledRoute} })
		f.get("pool").requireError(401, "")
		f.get("pool/dataset").requireError(401, "")
		for route, path := range optInPaths {
			if route == enabledRoute {
				f.get(path).requireOK()
			} else {
				f.get(path).requireError(401, "")
			}
		}
		f.stop()
	}
}

func TestEntryWithoutRoutesGainsNoOptInRoute(t *testing.T) {
	t.Parallel()
	f := startDashboardFacade(t, startNAS(t, "26", fakenas.Sample()))
	f.as("default").get("pool").requireOK()
	for _, path := range optInPaths {
		for _, path := range []string{path, "/api/v2.0/" + path} {
			f.as("unscoped").get(path).requireOK() // caches the response
			f.as("default").get(path).requireError(403, "")
			f.get(path).requireError(401, "token")
		}
	}
}

func TestBothBasePathsServeTheSameResponses(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startDashboardFacade(t, nas).as("scoped")
		for _, path := range append(slices.Collect(maps.Values(optInPaths)), "pool", "pool/dataset") {
			expected := f.get(path).requireOK().body
			for _, alias := range []string{path + "/", "/api/v2.0/" + path, "/api/v2.0/" + path + "/"} {
				require.Equal(t, expected, f.get(alias).requireOK().body, alias)
			}
			for _, method := range []string{"PUT", "DELETE"} {
				f.do(method, "/api/v2.0/"+path, "").requireError(401, "")
			}
		}
	})
}

func TestItemRoutesServeTheCachedListElement(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startDashboardFacade(t, nas)
		for token := range dashboardFiguresByToken {
			client := f.as(token)
			for _, route := range []string{"pool", "pool/dataset"} {
				for _, item := range client.get(route).list() {
					id := strings.ReplaceAll(joinFields(t, item, "id"), "/", "%2F")
					client.get(route + "/id/" + id).requireJSON(jsonText(item))
				}
			}
		}
		require.Equal(t, 1, countDatasetCalls(nas))
	})
}

func TestMissingAndOutOfScopeItemsGetTheSame404(t *testing.T) {
	forReleases(t, listReleaseNames(), func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		// The second NAS lacks everything that is out of scope, so each ID can be compared with itself.
		fixture := fakenas.Sample()
		fixture.Pools, fixture.Files = fixture.Pools[:1], nil
		fixture.Datasets = slices.DeleteFunc(fixture.Datasets, func(d fakenas.Dataset) bool {
			return d.Name != "tank" && !strings.HasPrefix(d.Name, "tank/apps")
		})
		full := startDashboardFacade(t, nas)
		reduced := startDashboardFacade(t, startNAS(t, "26", fixture))
		for _, path := range []string{"pool/id/2", "pool/dataset/id/fast", "pool/dataset/id/tank%2Fapp", "pool/dataset/id/tank%2Fmedia%2Ffilms"} {
			full.as("unscoped").get(path).requireOK()
			outOfScope, missing := full.as("scoped").get(path), reduced.as("unscoped").get(path)
			missing.requireError(404, "")
			outOfScope.requireError(404, "")
			require.Equal(t, missing.body, outOfScope.body)
			require.ElementsMatch(t, slices.Collect(maps.Keys(missing.header)), slices.Collect(maps.Keys(outOfScope.header)))
		}
	})
}

func TestOnlyTheRootAncestorPublishesUsedSpace(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), allowDashboardRoutes, func(s *app.Settings) { s.Allow.Datasets = []string{"tank/apps/gitea"} })
	datasets := f.get("pool/dataset").list()
	require.Equal(t, []string{"tank", "tank/apps", "tank/apps/gitea"}, joinFieldsOfEach(t, datasets, "name"))
	require.Equal(t, "7026566496256 10565619548160", joinFields(t, datasets[0], "used.parsed", "available.parsed"))
	for _, ancestor := range []object{datasets[1], decode[object](t, f.get("pool/dataset/id/tank%2Fapps").requireOK().body)} {
		require.NotContains(t, ancestor, "used")
		require.NotContains(t, ancestor["available"], "parsed")
	}
}

func TestMissingRightFailsOnlyItsRoute(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		release, failingRoute string
		roles, allowlist      []string
	}{
		{release: "26", failingRoute: "system/info", roles: []string{"POOL_READ", "DATASET_READ", "ALERT_LIST_READ", "REPLICATION_TASK_READ"}},
		{release: "25.04", failingRoute: "system/info", roles: []string{"POOL_READ", "DATASET_READ", "ALERT_LIST_READ", "REPLICATION_TASK_READ"}},
		{release: "24.10", failingRoute: "alert/list", allowlist: []string{"GET /pool", "GET /pool/dataset", "GET /system/info", "GET /system/version", "GET /replication"}},
	} {
		t.Run(c.release, func(t *testing.T) {
			t.Parallel()
			nas := startNAS(t, c.release, fakenas.Sample())
			nas.Change(func(s *fakenas.State) { s.Roles, s.Allowlist = c.roles, c.allowlist })
			f := startFacade(t, nas, cacheNothing, allowDashboardRoutes)
			f.get("pool").requireOK()
			f.get(c.failingRoute).requireError(502, "may not call")
			f.get("/readyz").requireOK()
			for route, path := range optInPaths {
				if route != c.failingRoute {
					f.get(path).requireOK()
				}
			}
		})
	}
}

func TestDeniedSubscriptionsLeaveOtherEventsWorking(t *testing.T) {
	forReleases(t, rpcReleases, func(t *testing.T, nas *fakenas.NAS, r fakenas.Release) {
		nas.Change(func(s *fakenas.State) { s.Roles = []string{"POOL_READ", "DATASET_READ"} })
		f := startFacade(t, nas, cacheAll, allowDashboardRoutes)
		f.get("alert/list").requireError(502, "may not call alert.list")
		f.get("replication").requireError(502, "may not call replication.query")
		if r.GroupRolesOnly {
			f.waitForLog("READONLY_ADMIN")
		} else {
			f.waitForLog("ALERT_LIST_READ")
		}
		f.get("pool/dataset/id/tank%2Fnew").requireError(404, "")
		nas.CreateDataset(fakenas.Dataset{Name: "tank/new"})
		f.waitForStatus("pool/dataset/id/tank%2Fnew", 200)
	})
}

func TestEventsInvalidateAlertsAndReplicationTasks(t *testing.T) {
	forReleases(t, rpcReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, cacheAll, allowDashboardRoutes)
		waitForBody := func(path, expected string) {
			waitUntil(t, path+" returns "+expected, func() bool { return f.get(path).body == expected })
		}
		const alertPath, taskPath = "alert/list?id=new&select=dismissed", "replication?id=1&select=state.state"
		f.get(alertPath).requireJSON(`[]`)
		f.get("alert/list").requireOK()
		require.Equal(t, 1, nas.CallLog().Count[fakenas.AlertList], "the alerts are cached")
		f.get(taskPath).requireJSON(`[{"state":{"state":"FINISHED"}}]`)

		nas.RaiseAlert(fakenas.Alert{ID: "new", Class: "SMART", Level: "CRITICAL", Formatted: "A disk has failed."})
		waitForBody(alertPath, `[{"dismissed":false}]`)
		nas.DismissAlert("new")
		waitForBody(alertPath, `[{"dismissed":true}]`)
		nas.ClearAlert("new")
		waitForBody(alertPath, `[]`)
		nas.SetReplicationState(1, "RUNNING")
		waitForBody(taskPath, `[{"state":{"state":"RUNNING"}}]`)
	})
}

func TestPingFailsWhileTheKeyIsRefused(t *testing.T) {
	forReleases(t, listReleaseNames(), func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, cacheAll, allowDashboardRoutes, func(s *app.Settings) {
			s.KeyCheckInterval, s.AuthRetryInterval = 200*time.Millisecond, 200*time.Millisecond
		})
		f.get("core/ping").requireJSON(`"pong"`)
		nas.Change(func(s *fakenas.State) { s.Key = "" }) // an open JSON-RPC session stays logged in
		f.waitForStatus("core/ping", 502)
		f.get("core/ping").requireError(502, "key")
		nas.Change(func(s *fakenas.State) { s.Key = fakenas.Key })
		f.waitForStatus("core/ping", 200)
	})
}
