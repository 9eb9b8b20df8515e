package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

func allowScrapes(s *app.Settings) { s.Allow.Routes = []string{"pool", "pool/dataset", "metrics"} }

// seriesID is a series' name without "truenas_", and its labels.
type seriesID struct{ name, pool, dataset, datasetType, status, resource string }

// parseSeries uses Prometheus's parser, and rejects a duplicate series.
func (a response) parseSeries() map[seriesID]float64 {
	a.t.Helper()
	require.Equal(a.t, "text/plain; version=0.0.4; charset=utf-8", a.requireOK().header.Get("Content-Type"))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(a.body))
	require.NoError(a.t, err)
	series := map[seriesID]float64{}
	for name, family := range families {
		for _, metric := range family.Metric {
			labels := map[string]string{}
			for _, label := range metric.Label {
				labels[label.GetName()] = label.GetValue()
			}
			id := seriesID{
				strings.TrimPrefix(name, "truenas_"),
				labels["pool"], labels["dataset"], labels["type"], labels["status"], labels["resource"],
			}
			_, isDuplicate := series[id]
			require.False(a.t, isDuplicate, id)
			series[id] = metric.GetGauge().GetValue()
		}
	}
	return series
}

// parseStorageSeries leaves out the load times.
func (a response) parseStorageSeries() map[seriesID]float64 {
	a.t.Helper()
	series := a.parseSeries()
	maps.DeleteFunc(series, func(id seriesID, _ float64) bool { return id.resource != "" })
	return series
}

func (a response) listScrapedDatasets() []string {
	a.t.Helper()
	names := []string{}
	for id := range a.parseSeries() {
		if id.dataset != "" {
			names = append(names, id.dataset)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func findNestedValue(value any, path string) any {
	for key := range strings.SplitSeq(path, ".") {
		parent, _ := value.(object)
		value = parent[key]
	}
	return value
}

// addExpectedValue adds a JSON number or boolean to a series, and ignores any other value.
func addExpectedValue(series map[seriesID]float64, id seriesID, value any) {
	switch v := value.(type) {
	case json.Number:
		number, _ := v.Float64() // the decoder has validated it
		series[id] += number
	case bool:
		series[id] += map[bool]float64{true: 1}[v]
	}
}

func addExpectedVdevErrors(series map[seriesID]float64, pool string, vdevs any) {
	list, _ := vdevs.([]any)
	for _, vdev := range list {
		for _, counter := range []string{"read_errors", "write_errors", "checksum_errors"} {
			id := seriesID{name: "pool_vdev_" + counter, pool: pool}
			addExpectedValue(series, id, findNestedValue(vdev, "stats."+counter))
		}
		addExpectedVdevErrors(series, pool, findNestedValue(vdev, "children"))
	}
}

// deriveSeriesFromJSON returns the series that follow from the client's own JSON responses.
func (f *facade) deriveSeriesFromJSON() map[seriesID]float64 {
	series := map[seriesID]float64{}
	const selection = "name,pool,type,used,available,referenced,usedbydataset,usedbysnapshots,quota,refquota,locked"
	for _, dataset := range f.get("pool/dataset?in_scope=true&select=" + selection).list() {
		pathByName := map[string]string{
			"used_bytes": "used.parsed", "available_bytes": "available.parsed", "referenced_bytes": "referenced.parsed",
			"used_by_snapshots_bytes": "usedbysnapshots.parsed", "locked": "locked",
			"quota_bytes": "quota.parsed", "refquota_bytes": "refquota.parsed",
		}
		if dataset["referenced"] == nil {
			pathByName["used_by_dataset_bytes"] = "usedbydataset.parsed"
		}
		id := seriesID{
			pool: dataset["pool"].(string), dataset: dataset["name"].(string), datasetType: dataset["type"].(string),
		}
		for name, path := range pathByName {
			id.name = "dataset_" + name
			addExpectedValue(series, id, findNestedValue(dataset, path))
		}
	}
	for _, pool := range f.get("pool").list() {
		name := pool["name"].(string)
		series[seriesID{name: "pool_status", pool: name, status: pool["status"].(string)}] = 1
		addExpectedValue(series, seriesID{name: "pool_healthy", pool: name}, pool["healthy"])
		for _, field := range []string{"size", "allocated", "free"} {
			addExpectedValue(series, seriesID{name: "pool_" + field + "_bytes", pool: name}, pool[field])
		}
		if findNestedValue(pool, "scan.function") == "SCRUB" && findNestedValue(pool, "scan.state") == "FINISHED" {
			endID := seriesID{name: "pool_scrub_end_timestamp_seconds", pool: name}
			addExpectedValue(series, endID, findNestedValue(pool, "scan.end_time.$date"))
			series[endID] /= 1000
			addExpectedValue(series, seriesID{name: "pool_scrub_errors", pool: name}, findNestedValue(pool, "scan.errors"))
		}
		topology, _ := pool["topology"].(object)
		for _, vdevs := range topology {
			addExpectedVdevErrors(series, name, vdevs)
		}
	}
	return series
}

func listSeriesNames(series map[seriesID]float64, pool, dataset string) (names []string) {
	for id := range series {
		if id.pool == pool && id.dataset == dataset {
			names = append(names, id.name)
		}
	}
	return names
}

func formatScraperEntry(name, datasets string) string {
	return formatClientEntry(name, "    routes: [metrics]\n    datasets: ["+datasets+"]\n")
}

func TestScrapeHasExactlyTheValuesOfTheClientsJSON(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		scopes := []string{"tank, fast, old backup", "tank/apps", "tank/app, fast", "tank/apps/nextcloud/db", "tank/absent"}
		content := "clients:\n"
		for index, datasets := range scopes {
			content += formatScraperEntry(fmt.Sprint("scraper", index), datasets)
			content += formatClientEntry(fmt.Sprint("reader", index), "    datasets: ["+datasets+"]\n")
		}
		f := startFacade(t, nas, allowScrapes, clientsFile(writeFile(t, content)))
		for index, datasets := range scopes {
			expected := f.as(fmt.Sprint("reader", index)).deriveSeriesFromJSON()
			require.NotEmpty(t, expected)
			require.Equal(t, expected, f.as(fmt.Sprint("scraper", index)).get("metrics").parseStorageSeries(), datasets)
		}
	})
}

func TestScrapeHasNoSeriesForUnsetNullOrAbsentValues(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, release fakenas.Release) {
		series := startFacade(t, nas, allowScrapes).get("metrics").parseSeries()

		expected := []string{"dataset_used_bytes", "dataset_available_bytes", "dataset_locked"}
		switch {
		case release.AnyProperty:
			expected = append(expected, "dataset_used_by_snapshots_bytes", "dataset_referenced_bytes")
		case release.Extras:
			expected = append(expected, "dataset_used_by_snapshots_bytes", "dataset_used_by_dataset_bytes")
		}
		require.ElementsMatch(t, expected, listSeriesNames(series, "tank", "tank/media"))
		require.ElementsMatch(t, expected, listSeriesNames(series, "fast", "fast/vms/router"))
		require.ElementsMatch(t, append(expected, "dataset_quota_bytes"), listSeriesNames(series, "tank", "tank/apps"))
		require.EqualValues(t, 500<<30, series[seriesID{
			name: "dataset_quota_bytes", pool: "tank", dataset: "tank/apps", datasetType: "FILESYSTEM",
		}])

		require.ElementsMatch(t, []string{"pool_healthy", "pool_status"}, listSeriesNames(series, "old backup", ""))
		_, hasSize := series[seriesID{name: "pool_size_bytes", pool: "tank"}]
		require.Equal(t, release.PoolSizes, hasSize)
	})
}

func TestScrapeOfPartOfPoolHasNoAncestorScrubOrVdevSeries(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		scrape := startFacade(t, nas, allowScrapes, allowDatasets("tank/apps/nextcloud/db")).get("metrics")
		require.Equal(t, []string{"tank/apps/nextcloud/db"}, scrape.listScrapedDatasets())
		expected := []string{"pool_healthy", "pool_status", "pool_size_bytes", "pool_allocated_bytes", "pool_free_bytes"}
		require.ElementsMatch(t, expected, listSeriesNames(scrape.parseSeries(), "tank", ""))
		require.NotContains(t, scrape.body, "fast")
	})
}

func TestScrapeOfCapturesHasExactlyTheValuesOfTheirJSON(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(findCapturesDirectory(t), "*.json"))
	require.NoError(t, err)
	files = slices.DeleteFunc(files, func(file string) bool { return strings.Contains(filepath.Base(file), "listdir") })
	require.NotEmpty(t, files)
	for _, file := range files {
		name := filepath.Base(file)
		recorded := map[string][]byte{fakenas.PoolQuery: readCapture(t, name), fakenas.DatasetQuery: []byte("[]")}
		if strings.Contains(name, "dataset") {
			recorded = map[string][]byte{fakenas.PoolQuery: readCapture(t, "25.10-pool.json"), fakenas.DatasetQuery: readCapture(t, name)}
		}
		for _, release := range bothProtocols {
			f := startFacade(t, startNAS(t, release, fakenas.Fixture{Recorded: recorded}), allowScrapes)
			expected := f.deriveSeriesFromJSON()
			require.NotEmpty(t, expected)
			require.Equal(t, expected, f.get("metrics").parseStorageSeries(), name)
		}
	}
}

func TestScrapeIsOptInAndGrantedOnlyByName(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	startFacade(t, nas).get("metrics").requireError(401, "not exposed")

	content := "clients:\n" + formatScraperEntry("scraper", "tank/apps") + formatClientEntry("reader", "")
	f := startFacade(t, nas, allowScrapes, withMetrics, clientsFile(writeFile(t, content)))
	f.get("metrics").requireError(401, "token")
	f.as("reader").get("metrics").requireError(403, "scope")
	f.as("scraper").get("pool/dataset").requireError(403, "scope")
	require.Contains(t, f.as("scraper").get("metrics").listScrapedDatasets(), "tank/apps")
	require.NotContains(t, f.scraper().get("/metrics").requireOK().body, "tank", "--metrics.addr shows no names")
}

func TestScrapeFollowsEventsWithoutAnyOtherRoute(t *testing.T) {
	forReleases(t, rpcReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, func(s *app.Settings) { s.Allow.Routes, s.MaxAge = []string{"metrics"}, time.Hour })
		f.get("metrics").requireOK()
		waitUntil(t, "the facade has subscribed", func() bool { return nas.SubscriberCount(fakenas.DatasetQuery) > 0 })
		nas.UpdateDataset("tank/media", func(d *fakenas.Dataset) { d.Quota = 5 << 40 })
		id := seriesID{name: "dataset_quota_bytes", pool: "tank", dataset: "tank/media", datasetType: "FILESYSTEM"}
		waitUntil(t, "the scrape has the quota", func() bool { return f.get("metrics").parseSeries()[id] == 5<<40 })
	})
}

func TestScrapeHasLoadTimeOfEachResource(t *testing.T) {
	t.Parallel()
	startedAt := time.Now().Unix()
	series := startFacade(t, startNAS(t, "27", fakenas.Sample()), allowScrapes).get("metrics").parseSeries()
	for _, resource := range []string{"pool", "pool/dataset"} {
		loadedAt := int64(series[seriesID{name: "data_loaded_timestamp_seconds", resource: resource}])
		require.GreaterOrEqual(t, loadedAt, startedAt, resource)
		require.LessOrEqual(t, loadedAt, time.Now().Unix(), resource)
	}
}

func TestScrapeFailsIfEitherUpstreamCallFails(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		for _, method := range []string{fakenas.PoolQuery, fakenas.DatasetQuery} {
			nas.Change(func(s *fakenas.State) { s.Denied = []string{method} })
			startFacade(t, nas, allowScrapes).get("metrics").requireError(502, "")

			nas.Change(func(s *fakenas.State) { s.Denied, s.Fault, s.FaultMethods = nil, fakenas.Crash, []string{method} })
			startFacade(t, nas, allowScrapes).get("metrics").requireError(502, "")

			nas.Change(func(s *fakenas.State) { s.Fault = fakenas.Hang })
			f := startFacade(t, nas, allowScrapes, func(s *app.Settings) { s.Timeout = 300 * time.Millisecond })
			f.waitForStatus("metrics", 504)
			nas.Change(func(s *fakenas.State) { s.Fault = "" })
		}
	})
}

func TestScrapeFailsOnceItsDataIsOlderThanMaxAge(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, allowScrapes, func(s *app.Settings) { s.MaxAge = 300 * time.Millisecond })
		f.get("metrics").requireOK()
		nas.Stop()
		f.waitForStatus("metrics", 502)
	})
}

func TestScrapeKeepsHostileNamesAsText(t *testing.T) {
	t.Parallel()
	const pool = `p"} 1 \`
	names := []string{pool, pool + "/a\ntruenas_pool_healthy{pool=\"forged\"} 1\n", pool + `/\n\"`, pool + "/# é,\r\t{{x}} "}
	fixture := fakenas.Fixture{Pools: []fakenas.Pool{{Name: pool, Status: "ON\"LINE\n"}}}
	for _, name := range names {
		fixture.Datasets = append(fixture.Datasets, fakenas.Dataset{Name: name})
	}
	for _, release := range bothProtocols {
		f := startFacade(t, startNAS(t, release, fixture), allowScrapes)
		require.ElementsMatch(t, names, f.get("metrics").listScrapedDatasets())
		require.Equal(t, f.deriveSeriesFromJSON(), f.get("metrics").parseStorageSeries())
	}
}

func TestScrapeFiltersLimitOnlyTheDatasets(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), allowScrapes, allowDatasets("tank/apps", "fast"))
	for query, expected := range map[string][]string{
		"name=tank/apps/":                             {"tank/apps"},
		"parent=fast":                                 {"fast/scratch", "fast/vms"},
		"pool=fast&type=volume":                       {"fast/vms/builder", "fast/vms/router"},
		"name__regex=tank/apps/nextcloud/":            {"tank/apps/nextcloud/data", "tank/apps/nextcloud/db"},
		"name__regex=tank/[^/]*(/g[^/]*)?$":           {"tank/apps", "tank/apps/gitea"},
		"quota.parsed__gt=0":                          {"tank/apps"},
		"referenced.parsed__gt=900000000000":          {"fast/scratch"},
		"pool=tank&snapshot_count__gt=0&name__rin=db": {"tank/apps/nextcloud/db"},
		"name=tank":                                   {},
		"name=tank/media":                             {},
		"parent=tank/media":                           {},
	} {
		scrape := f.get("metrics?" + query)
		require.Equal(t, expected, scrape.listScrapedDatasets(), query)
		require.Contains(t, scrape.parseSeries(), seriesID{name: "pool_healthy", pool: "tank"}, query)
	}
	const body = `{"filters": [["OR", [["quota.parsed", ">", 0], ["name", "=", "fast"]]]]}`
	require.Equal(t, []string{"fast", "tank/apps"}, f.do("GET", "metrics", body).listScrapedDatasets())

	for _, query := range []string{
		"sort=name", "select=name", "fields=name", "limit=1", "offset=1", "count=true", "get=true", "extra.flat=false",
	} {
		f.get("metrics?"+query).requireError(400, "only filters")
	}
	f.get("metrics?nme=x").requireError(400, "nme")
	f.get("metrics?comments.value__regex="+url.QueryEscape("secret .*")).requireError(400, "comments")
}

// newTeamsFixture returns one pool with the subtrees tank/team0, tank/team1 and so on.
func newTeamsFixture(teamCount, datasetsPerTeam int) fakenas.Fixture {
	fixture := fakenas.Generate(1, 1, 1)
	for team := range teamCount {
		for _, dataset := range fakenas.Generate(datasetsPerTeam, 10, uint64(team)).Datasets {
			dataset.Name = fmt.Sprint("tank/team", team, strings.TrimPrefix(dataset.Name, "tank"))
			dataset.EncryptionRoot = ""
			fixture.Datasets = append(fixture.Datasets, dataset)
		}
	}
	return fixture
}

// A fast upstream response has a TTL of a second. If scrapes obeyed it, each team's would cause a load.
func TestThirtyTeamsCauseNoMoreLoadsThanOne(t *testing.T) {
	const teamCount = 30
	content := "clients:\n"
	for team := range teamCount {
		content += formatScraperEntry(fmt.Sprint("team", team), fmt.Sprint("tank/team", team))
	}
	t.Parallel()
	for name, minLatency := range map[string]time.Duration{"fast": time.Hour, "slow": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nas := startNAS(t, "24.10", newTeamsFixture(teamCount, 1))
			f := startFacade(t, nas, allowScrapes, clientsFile(writeFile(t, content)), func(s *app.Settings) {
				s.MaxAge, s.MinLatency = time.Hour, minLatency
			})
			first := f.as("team0")
			first.get("metrics").requireOK()
			expected := nas.CallLog().Count
			waitUntil(t, "the data is 2 s old", func() bool {
				require.Equal(t, expected, nas.CallLog().Count)
				return !slices.Contains([]string{"0", "1"}, first.get("metrics").header.Get("Age"))
			})
			for team := range teamCount {
				scrape := f.as(fmt.Sprint("team", team)).get("metrics")
				require.Equal(t, []string{fmt.Sprint("tank/team", team)}, scrape.listScrapedDatasets())
			}
			require.Equal(t, expected, nas.CallLog().Count)
		})
	}
}

func TestScrapeWithNoCacheReloadsItsData(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", fakenas.Sample())
	f := startFacade(t, nas, allowScrapes, func(s *app.Settings) { s.MaxAge = time.Hour })
	id := seriesID{name: "pool_healthy", pool: "tank"}
	require.EqualValues(t, 1, f.get("metrics").parseSeries()[id])
	nas.Degrade()
	fresh := f.with("Cache-Control", "no-cache")
	waitUntil(t, "the pool is unhealthy", func() bool { return fresh.get("metrics").parseSeries()[id] == 0 })
}

func TestScrapeTooLargeToCacheIsStreamedWhole(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", newTeamsFixture(10, 100))
	expected := startFacade(t, nas, allowScrapes).get("metrics").parseStorageSeries()
	f := startFacade(t, nas, allowScrapes, func(s *app.Settings) { s.CacheSize = "1MiB" })
	require.Equal(t, expected, f.get("metrics").parseStorageSeries())
}

// BenchmarkScrapeBuild sends a new query each time, so it measures what the first scrape after a reload
// costs: filtering, encoding, gzip and the HTTP round trip.
func BenchmarkScrapeBuild(b *testing.B) {
	for _, teamCount := range []int{1, 20, 200} {
		for _, root := range []string{"tank/team0", "tank"} {
			b.Run(fmt.Sprintf("datasets=%d/scope=%s", 100*teamCount, filepath.Base(root)), func(b *testing.B) {
				nas := startNAS(b, "27", newTeamsFixture(teamCount, 100))
				scraper := startFacade(b, nas, allowScrapes, cacheAll, allowDatasets(root)).with("Accept-Encoding", "gzip")
				scraper.get("metrics").requireOK()
				b.ReportAllocs()
				for index := 0; b.Loop(); index++ {
					scraper.get(fmt.Sprint("metrics?name__neq=", index)).requireOK()
				}
			})
		}
	}
}
