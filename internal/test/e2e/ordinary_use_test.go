package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// These tests try the limits against many users who share one address.

func TestUsersWithLargeHeadersAtOneAddressAreAllServed(t *testing.T) {
	t.Parallel()
	const userCount = 200
	nas := startNAS(t, "27", fakenas.Sample())
	addLoadDirectories(nas, 2*userCount, fakenas.Regular)
	a, _ := startWithTwoAddresses(t, nas)
	a.token = strings.Repeat("x", 19_000)
	releaseCalls := blockCalls(t, nas, isLoadListing)
	responses := collectResponses(a.sendListings(2 * userCount))
	waitForLoadListings(t, nas, maxListingsPerClient)
	releaseCalls()
	for range 2 * userCount {
		require.Equal(t, []string{"entry"}, (<-responses).names())
	}
}

func TestColdPickersAtOneAddressQueue(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	releaseCalls := blockCalls(t, nas, func(fakenas.Call) bool { return true })
	a, b := startWithTwoAddresses(t, nas)
	var conns []*rawConn
	for range 200 {
		for _, path := range []string{"pool", "pool?select=name", "pool/dataset?parent=", "pool/dataset?parent=tank"} {
			conns = append(conns, a.sendRequest("GET", path, ""))
		}
		conns = append(conns, a.sendRequest("POST", listdirPath, pathBody("/mnt")))
	}
	responses := collectResponses(conns)
	b.get("/healthz").requireOK() // connections are accepted in order
	releaseCalls()
	for range conns {
		(<-responses).requireOK()
	}
}

func TestSnapshotCountsDoNotEvictATreeThatFillsMostOfTheCache(t *testing.T) {
	t.Parallel()
	fixture := fakenas.Generate(1000, 10, 1)
	measured := startFacade(t, startNAS(t, "27", fixture), cacheAll, withMetrics)
	measured.get("pool/dataset?count=true").requireOK()
	cacheBytes := int(1.4 * readGauge(measured, "cache_bytes"))

	nas := startNAS(t, "27", fixture)
	f := startFacade(t, nas, cacheAll, func(s *app.Settings) { s.CacheSize = fmt.Sprint(cacheBytes, "B") })
	for index := range 3 {
		require.Contains(t, f.get(fmt.Sprint("pool/dataset?select=snapshot_count&limit=", 1+index)).list()[0], "snapshot_count")
		require.NotContains(t, f.get(fmt.Sprint("pool/dataset?offset=999&limit=", 1+index)).list()[0], "snapshot_count")
	}
	require.Equal(t, 2, countDatasetCalls(nas))
}

func TestOversizedTreeIsLoadedOnceAndFailsCheck(t *testing.T) {
	t.Parallel()
	clients := "clients:\n"
	for index := range 10 {
		clients += formatClientEntry(fmt.Sprint("team", index), fmt.Sprintf("    datasets: [tank/missing%d]\n", index))
	}
	for setting, limit := range map[string]option{
		"--cache.size":        func(s *app.Settings) { s.CacheSize = "16KiB" },
		"--truenas.max-reply": func(s *app.Settings) { s.MaxReply = "32KiB" },
	} {
		nas := startNAS(t, "27", fakenas.Sample())
		nas.SetLatency(fakenas.Latency{Fixed: 200 * time.Millisecond}) // so that the preload and the scope check overlap
		settings := settingsFor(nas, limit, clientsFile(writeFile(t, clients)))
		f := startFacadeWith(t, settings)
		f.waitForLog(setting)
		if setting == "--cache.size" {
			f.waitForLog("tank/missing9")
		} else {
			f.as("team0").get("pool/dataset").requireError(502, setting)
		}
		require.Equal(t, 1, countDatasetCalls(nas), setting)

		output, err := runCheck(t, settings)
		require.Error(t, err)
		require.Regexp(t, "FAIL +pool.dataset.query .*"+setting, output)
	}
}

func TestMaxStaleServesAFastResponsePastItsTTL(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, func(s *app.Settings) { s.MinLatency = time.Hour })
		f.get("pool/dataset?parent=").requireOK()
		callCount := countDatasetCalls(nas)
		lenient := f.with("Cache-Control", "max-stale")
		waitUntil(t, "the response is two seconds old", func() bool {
			return decode[int](t, lenient.get("pool/dataset?parent=tank").requireOK().header.Get("Age")) >= 2
		})
		require.Equal(t, callCount, countDatasetCalls(nas))
		waitUntil(t, "max-age reloads it", func() bool {
			return f.with("Cache-Control", "max-stale, max-age=1").get("pool/dataset?parent=tank").header.Get("Cache-Status") != cacheHit
		})
		require.Equal(t, callCount+1, countDatasetCalls(nas))
	})
}

func readGauge(f *facade, name string) float64 {
	_, rest, _ := strings.Cut(f.scraper().get("/metrics").requireOK().body, "\ntruenas_facade_"+name+" ")
	return decode[float64](f.t, strings.Fields(rest)[0])
}
