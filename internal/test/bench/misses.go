package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

const maxOwnMsPerMB = 12

func newMissesTable() *table {
	trees, allForms := []tree{smallTree, mediumTree, largeTree}, slices.Concat(mediumTreeForms, largeTreeForms)
	return newTable("New queries and cold requests", append(slices.Clone(peersAndFacades), gainColumn, targetColumn), slices.Concat(
		listTreeParts("queries", selectByMode(trees[1:2], trees[1:], slices.Concat(trees[1:], allForms)), measureNewQueries),
		listTreeParts("cold", selectByMode(trees[:1], trees[:2], slices.Concat(trees, allForms)), measureColdList),
		[]part{{"cold/listdir", measureColdListing}},
	)...)
}

func measureNewQueries(output *table, t tree) {
	for _, m := range timeNewQueries(peersAndFacades, t) {
		output.printRow(m.label, m.samples.formatMedians().withGain(m.samples.computeCostGain(peers...), 100))
	}
}

// timeNewQueries sends queries that no cache has seen, while the facades hold the tree.
func timeNewQueries(names []string, t tree) (results []measurement) {
	const scopeCount = 10
	fixture := t.newFixture()
	datasets, topLevel := fixture.Datasets, fixture.Datasets[1:1+t.fanOut]
	// Client 0 sees the pool. Each other one sees the first top-level dataset and most of the rest.
	grants := []policy.Grant{{Datasets: []string{"tank"}}}
	for scopeIndex := range scopeCount {
		grant := policy.Grant{Datasets: []string{topLevel[0].Name}}
		for index, dataset := range topLevel[1:] {
			if index%scopeCount != scopeIndex {
				grant.Datasets = append(grant.Datasets, dataset.Name)
			}
		}
		grants = append(grants, grant)
	}
	nas := startNAS(fixture)
	var targets []*benchmarkTarget
	nas.runSetup(func() {
		targets = startTargets(names, nas, targetConfig{ttl: longTTL.ttl, grants: grants})
		fillCaches(targets, firstDataset)
	})
	newQuery := func(filter string, clientIndex int) request {
		return request{path: "pool/dataset?extra.retrieve_children=false&limit=5&" + filter, isCompressed: true, clientIndex: clientIndex}
	}

	// The peers forward each new query, and the NAS reads all datasets whatever the filter: one query stands for all.
	peerTargets := slices.DeleteFunc(slices.Clone(targets), func(b *benchmarkTarget) bool { return !b.isPeer() })
	facadeTargets := slices.DeleteFunc(slices.Clone(targets), (*benchmarkTarget).isPeer)
	peerWaitsMs := runStaggered(peerTargets, 0, func(index int) []float64 {
		return []float64{peerTargets[index].requireString(newQuery("id="+datasets[1].Name, 0), datasets[1].Name).waitMs}
	})
	addWaits := func(label string, queryCount, percent int, measure func(*benchmarkTarget, int) float64) {
		waitsMs := maps.Clone(peerWaitsMs)
		for name, values := range interleaveRounds(facadeTargets, queryCount, measure) {
			waitsMs[name] = []float64{computePercentile(values, percent)}
		}
		results = append(results, measurement{fmt.Sprintf("%v: %s, ms", t, label), waitsMs})
	}

	last := datasets[len(datasets)-1]
	filters := []string{"id=" + last.Name, fmt.Sprint("used.parsed=", last.Used), "name__regex=" + last.Name + "$", "sort=-creation.rawvalue&type=FILESYSTEM", "compression.value=ZSTD"}
	addWaits("first query on a field, slowest of 5 fields", len(filters), 100, func(b *benchmarkTarget, round int) float64 {
		return b.requireString(newQuery(filters[round], 0), "tank").waitMs
	})
	addWaits("new query by id", 3*getRoundCount(), 50, func(b *benchmarkTarget, round int) float64 {
		name := datasets[(2+round*7919)%len(datasets)].Name
		return b.requireString(newQuery("id="+name, 0), name).waitMs
	})
	if t.datasetCount == largeTree.datasetCount || *isSmoke {
		addWaits("new size filters in ten overlapping scopes, p95", scopeCount*getRoundCount(), 95, func(b *benchmarkTarget, round int) float64 {
			return b.requireString(newQuery(fmt.Sprint("used.parsed__gt=", 1e6+round), 1+round%scopeCount), topLevel[0].Name).waitMs
		})
	}
	return results
}

func measureColdList(output *table, t tree) {
	nas := startNAS(t.newFixture())
	targets, ownWork := measureOwnListWork(facades, nas)
	output.printRow(fmt.Sprintf("%v: own cold work, ms per MB", t), ownWork.formatMedians().withLimit(ownWork, maxOwnMsPerMB, facades...))
	if t == smallTree && !*isSmoke {
		return
	}
	nas.newDirectTarget().requireOK(uncompressedList) // the simulator caches its encoded result
	nas.SetLatency(fakenas.CalibratedLatency(nas.release))
	waitsMs := interleaveRounds(append(startTargets(peers, nas, targetConfig{timeout: 5 * defaultTimeout}), targets...), selectByMode(1, 1, 3), func(b *benchmarkTarget, round int) float64 {
		return b.requireOK(request{path: datasetList.path, isCompressed: true, cacheKey: strconv.Itoa(round)}).waitMs
	})
	output.printRow(fmt.Sprintf("%v: cold list, compressed, ms", t), waitsMs.formatMedians().withGain(waitsMs.computeCostGain(peers...), 0))
}

// measureOwnListWork leaves nas without latency.
func measureOwnListWork(names []string, nas *upstream) (targets []*benchmarkTarget, msPerMB samples) {
	nas.SetLatency(fakenas.Latency{})
	targets = startTargets(names, nas, noCache)
	return targets, measureOwnWork(targets, datasetList, datasetTree)
}

func measureColdListing(output *table) {
	m := measureOwnListingWork(facades)
	output.printRow(m.label, m.samples.formatMedians().withLimit(m.samples, maxOwnMsPerMB, facades...))
}

func measureOwnListingWork(names []string) measurement {
	const directory, entryCount = "/mnt/tank/a/b/c", 100_000
	fixture := smallTree.newFixture()
	// Unlike generated files, these are encoded once, so the simulator's time is not counted.
	for index := range scaleInput(entryCount) {
		fixture.Files = append(fixture.Files, fakenas.File{Path: fmt.Sprintf("%s/IMG_%07d.jpg", directory, index), Type: fakenas.Regular, Size: int64(index) * 7919 % 9e6})
	}
	nas, uncompressed := startNAS(fixture), newListing(directory, "")
	nas.SetLatency(fakenas.Latency{})
	compressed := uncompressed
	compressed.isCompressed = true
	ownWork := measureOwnWork(startTargets(names, nas, noCache), compressed, uncompressed)
	return measurement{formatCount(entryCount) + " directory entries: own cold work, ms per MB", ownWork}
}

// measureOwnWork times r on facades with no cache and a NAS with no latency, per MB of the response to
// sizeRequest. That is the upstream response as compact JSON, less the redacted fields.
func measureOwnWork(targets []*benchmarkTarget, r, sizeRequest request) (msPerMB samples) {
	fillCaches(targets, r) // the simulator's
	megabytes := float64(len(targets[0].requireOK(sizeRequest).body)) / 1e6
	roundCount := getRoundCount()
	if megabytes < 10 {
		roundCount *= 3
	}
	return interleaveRounds(targets, roundCount, func(b *benchmarkTarget, _ int) float64 { return b.requireOK(r).waitMs / megabytes })
}
