package main

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

const cachedColumn = "Cached"

// routeInput is the size of each resource on the NAS.
type routeInput struct {
	name                             string
	datasets                         tree
	poolCount, itemCount, entryCount int // itemCount alerts, and as many replication tasks
}

func newRoutesTable() *table {
	var parts []part
	for _, input := range []routeInput{{"small", smallTree, 1, 5, 100}, {"large", mediumTree, 50, 1000, 100_000}} {
		parts = append(parts, part{"routes/" + input.name, func(output *table) { measureRoutes(output, input) }})
	}
	return newTable("Directory listings and opt-in routes", []string{directCall, rest, jsonRPC, cachedColumn}, parts...)
}

const listedDirectory = "/mnt/tank/a/b/c"

func (input routeInput) newFixture() fakenas.Fixture {
	fixture := input.datasets.newFixture()
	for index := 1; index < input.poolCount; index++ {
		fixture.Pools = append(fixture.Pools, fakenas.Pool{Name: fmt.Sprint("pool", index), Status: "ONLINE", Size: 1 << 40})
	}
	for index := range scaleInput(input.itemCount) {
		name := fmt.Sprint("item", index)
		fixture.Alerts = append(fixture.Alerts, fakenas.Alert{ID: name, Class: "QuotaWarning", Level: "WARNING", Formatted: "Quota exceeded on tank/" + name})
		fixture.ReplicationTasks = append(fixture.ReplicationTasks, fakenas.ReplicationTask{ID: index + 1, Name: name, Direction: "PUSH", State: "FINISHED"})
	}
	fixture.Files = []fakenas.File{
		{Path: listedDirectory, Type: fakenas.Directory, GeneratedFileCount: scaleInput(input.entryCount) - 1},
		{Path: listedDirectory + "/subdirectory", Type: fakenas.Directory},
	}
	return fixture
}

// measureRoutes compares a direct call with facades that cache nothing, and with a hit.
func measureRoutes(output *table, input routeInput) {
	fixture, allRoutes := input.newFixture(), resource.ListRoutes(false)
	nas := startNAS(fixture)
	var coldTargets []*benchmarkTarget
	var cachingTarget *benchmarkTarget
	nas.runSetup(func() {
		coldTargets = startTargets(facades, nas, targetConfig{routes: allRoutes, flags: noCache.flags})
		cachingTarget = startTarget(jsonRPC, nas, targetConfig{routes: allRoutes})
		cachingTarget.name = cachedColumn
		fillCaches(append(coldTargets, cachingTarget), firstDataset)
	})
	type route struct {
		label    string
		request  request
		expected string
		isSlow   bool // on the large input
	}
	leaf, entries, items := fixture.Datasets[len(fixture.Datasets)-1].Name, formatCount(input.entryCount), formatCount(input.itemCount)
	listing := newListing(listedDirectory, "")
	routes := []route{
		{"`filesystem/listdir`, " + entries + " entries", listing, "IMG_0000000.jpg", true},
		{"The same, only directories", request{path: listdirPath, body: strings.Replace(listing.body, "[]", `[["type","=","DIRECTORY"]]`, 1)}, "subdirectory", true},
		{fmt.Sprintf("`pool/id`, 1 of %d", input.poolCount), request{path: "pool/id/1", upstreamPath: "pool?name=tank"}, "tank", false},
		{"`pool/dataset/id`, 1 of " + formatCount(input.datasets.datasetCount), request{path: "pool/dataset/id/" + url.PathEscape(leaf)}, leaf, true},
		{"`alert/list`, " + items + " alerts", request{path: "alert/list"}, "item0", false},
		{"`replication`, " + items + " tasks", request{path: "replication"}, "item0", false},
	}
	if input.datasets == smallTree { // these have only one size
		routes = append(routes,
			route{"`system/info`", request{path: "system/info"}, "version", false},
			route{"`system/version`", request{path: "system/version"}, nas.release.Version, false},
			route{"`core/ping`", request{path: "core/ping"}, "pong", false},
		)
	}
	targets := slices.Concat(coldTargets, []*benchmarkTarget{nas.newDirectTarget(), cachingTarget})
	for _, r := range routes {
		r.request.isCompressed = true
		measure := func(b *benchmarkTarget, _ int) float64 { return b.requireString(r.request, r.expected).waitMs }
		var waitsMs samples
		if r.isSlow && input.datasets != smallTree {
			// One call each, overlapped to save time. The offset is longer than a facade's own work.
			results := runStaggered(targets, selectByMode(0, time.Second, 3*time.Second), func(index int) float64 { return measure(targets[index], 0) })
			waitsMs = collectSamples(results, func(waitMs float64) float64 { return waitMs })
		} else {
			waitsMs = interleaveRounds(targets, getRoundCount(), measure)
		}
		maps.Copy(waitsMs, interleaveRounds([]*benchmarkTarget{cachingTarget}, 3, measure))
		output.printRow(r.label+", ms", waitsMs.formatMedians())
	}

	// TrueNAS has no such route. It needs the dataset tree, so without a cache it is as slow as pool/dataset/id.
	resolve := request{path: resolvePath, body: fmt.Sprintf(`{"path":%q}`, listedDirectory)}
	var warmTargets []*benchmarkTarget
	nas.runSetup(func() {
		warmTargets = startTargets(facades, nas, targetConfig{routes: allRoutes})
		fillCaches(warmTargets, resolve)
	})
	waitsMs := interleaveRounds(warmTargets, getRoundCount(), func(b *benchmarkTarget, _ int) float64 {
		return b.requireString(resolve, listedDirectory).waitMs
	})
	output.printRow(fmt.Sprintf("`filesystem/resolve`, with the tree of %v cached, ms", input.datasets), waitsMs.formatMedians())
}
