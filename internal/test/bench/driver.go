package main

import (
	"encoding/json/v2"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

const creationInterval = 200 * time.Millisecond

// driverResult is what one target did while a storage driver created datasets.
type driverResult struct {
	tenantWaitsMs, driverWaitsMs []float64
	stalenessSeconds             []float64 // of each of the driver's polls: the age of the oldest dataset that it lacks
	missingCount                 int       // in a poll after the last creation
	loadCount                    int
}

// runDriver creates a dataset every creationInterval, named by nameFormat below the driver's root. After each
// creation the driver and another tenant poll their own subtrees, whether or not the previous poll has returned.
func runDriver(duration time.Duration, nameFormat string) map[string]driverResult {
	datasets := mediumTree.newFixture().Datasets
	driverRoot, tenantRoot := datasets[1].Name, datasets[2].Name
	newPoll := func(clientIndex int, root string) request {
		path := "pool/dataset?extra.retrieve_children=false&name__regex=" + url.QueryEscape("^"+root+"/")
		return request{path: path, isCompressed: true, clientIndex: clientIndex}
	}
	driverPoll, tenantPoll := newPoll(0, driverRoot), newPoll(1, tenantRoot)
	config := targetConfig{grants: []policy.Grant{{Datasets: []string{driverRoot}}, {Datasets: []string{tenantRoot}}}}
	names := make([]string, duration/creationInterval)
	for index := range names {
		names[index] = driverRoot + "/" + fmt.Sprintf(nameFormat, index)
	}
	var running sync.WaitGroup
	running.Add(len(peersAndFacades))
	return runSideBySide(config, creationInterval/4, func(b *benchmarkTarget, nas *upstream) driverResult {
		markFinished := sync.OnceFunc(running.Done)
		defer markFinished()
		runConcurrently([]request{driverPoll, tenantPoll}, func(_ int, r request) { b.requireOK(r) })
		result := driverResult{
			tenantWaitsMs: make([]float64, len(names)), driverWaitsMs: make([]float64, len(names)), stalenessSeconds: make([]float64, len(names)),
			loadCount: -nas.countCalls(fakenas.DatasetQuery),
		}
		creationTimes, driverResponses := make([]time.Time, len(names)), make([]response, len(names))
		var polls taskGroup
		ticker := time.NewTicker(creationInterval)
		defer ticker.Stop()
		for index, name := range names {
			<-ticker.C
			nas.CreateDataset(fakenas.Dataset{Name: name})
			creationTimes[index] = time.Now()
			polls.start(func() { result.tenantWaitsMs[index] = b.requireOK(tenantPoll).waitMs })
			polls.start(func() { driverResponses[index] = b.requireOK(driverPoll) })
		}
		result.loadCount += nas.countCalls(fakenas.DatasetQuery)
		polls.wait()
		lastResponse := b.requireOK(driverPoll)

		// Decoding would delay the polls, which share its core, so it waits until every target has finished.
		markFinished()
		running.Wait()
		result.missingCount = len(listMissing(lastResponse.decompress(), names))
		for index, poll := range driverResponses {
			result.driverWaitsMs[index] = poll.waitMs
			if missing := listMissing(poll.decompress(), names[:index+1]); len(missing) > 0 {
				result.stalenessSeconds[index] = creationTimes[index].Sub(creationTimes[missing[0]]).Seconds() + poll.waitMs/1000
			}
		}
		return result
	})
}

// listMissing returns the indexes of the names that no object in jsonText has.
func listMissing(jsonText []byte, names []string) (indexes []int) {
	present := map[string]bool{}
	var datasets []struct {
		Name string `json:"name"`
	}
	check(json.Unmarshal(jsonText, &datasets))
	for _, dataset := range datasets {
		present[dataset.Name] = true
	}
	for index, name := range names {
		if !present[name] {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

func measureDriver(output *table) {
	duration := selectByMode(2*creationInterval, 20*time.Second, 5*time.Minute)
	results := runDriver(duration, "pvc-%d")
	waitsMs := collectSamples(results, func(r driverResult) float64 { return computePercentile(r.tenantWaitsMs, 95) })
	output.printRow(fmt.Sprintf("A driver creates a dataset every 200 ms for %g s: another tenant's p95, ms", duration.Seconds()),
		waitsMs.formatMedians().withQueryGain(waitsMs, 40, jsonRPC))
	waitsMs = collectSamples(results, func(r driverResult) float64 { return computePercentile(r.driverWaitsMs, 95) })
	output.printRow("Driver: its own p95, ms", waitsMs.formatMedians().withQueryGain(waitsMs, 0, jsonRPC))
	output.printRow("Driver: worst staleness, s", collectStaleness(results).formatMedians())
	missingCounts := collectSamples(results, func(r driverResult) float64 { return float64(r.missingCount) })
	output.printRow(fmt.Sprintf("Driver: datasets missing at the end, of %d", duration/creationInterval), missingCounts.formatMedians().withLimit(missingCounts, 0, jsonRPC))
	output.printRow("Driver: upstream loads per ten load times", formatLoadRate(results, duration))
}

// measureReloads is the worst case for upstream load. Each dataset's parent is new too, and TrueNAS
// sends no event for it, so the mirror cannot be patched.
func measureReloads(output *table) {
	duration := selectByMode(2*creationInterval, 40*time.Second, 5*time.Minute)
	results := runDriver(duration, "namespace-%d/pvc")
	output.printRow(fmt.Sprintf("The same for %g s, each under a parent with no event: loads per ten load times", duration.Seconds()), formatLoadRate(results, duration))
	output.printRow("No event for the parent: worst staleness, s", collectStaleness(results).formatMedians())
}

func collectStaleness(results map[string]driverResult) samples {
	return collectSamples(results, func(r driverResult) float64 { return slices.Max(r.stalenessSeconds) })
}

func formatLoadRate(results map[string]driverResult, duration time.Duration) cells {
	rates := collectSamples(results, func(r driverResult) float64 {
		return float64(r.loadCount) * 10 * getQueryDuration().Seconds() / duration.Seconds()
	})
	return rates.formatMedians().withLimit(rates, 1, jsonRPC)
}
