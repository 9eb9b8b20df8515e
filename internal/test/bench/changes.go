package main

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// In this table only JSON-RPC receives events, and a gain is the query's duration over the client's wait.
func newChangesTable() *table {
	return newTable("Changes and slow queries", append(slices.Clone(peersAndFacades), gainColumn, targetColumn),
		part{"changes/create", measureFirstRequest},
		part{"changes/burst", measureBursts},
		part{"changes/driver", measureDriver},
		part{"changes/reload", measureReloads},
		part{"changes/poller", measurePoller},
		part{"changes/timeout", measureTimeout},
	)
}

func getQueryDuration() time.Duration {
	return selectByMode(100*time.Millisecond, 2*time.Second, 2*time.Second)
}

// startSlowNAS starts a NAS with mediumTree, on which every dataset query takes getQueryDuration.
func startSlowNAS() *upstream {
	nas := startNAS(mediumTree.newFixture())
	nas.SetLatency(fakenas.Latency{Walk: getQueryDuration()})
	return nas
}

// withQueryGain adds the gain of the slowest of the named facades.
func (c cells) withQueryGain(waitsMs samples, minimum float64, names ...string) cells {
	_, slowest := waitsMs.findRange(names...)
	return c.withGain(toMilliseconds(getQueryDuration())/slowest, minimum)
}

func measureFirstRequest(output *table) {
	for _, result := range timeRequestsAfterCreation(peersAndFacades, selectByMode(1, 3, 15)) {
		row := result.samples.formatMedians()
		for name := range row {
			if result.isStale[name] {
				row[name] += " stale"
			}
		}
		if result.isStale[jsonRPC] {
			row.markMiss(jsonRPC)
		}
		output.printRow(result.label, row.withQueryGain(result.samples, 100, jsonRPC))
	}
}

type creationResult struct {
	measurement
	isStale map[string]bool // by target name: a response lacked the new dataset
}

// timeRequestsAfterCreation creates a dataset, and at once sends a query that must include it.
func timeRequestsAfterCreation(names []string, roundCount int) (results []creationResult) {
	parent := mediumTree.newFixture().Datasets[1].Name
	targets, createdCount := startIsolatedTargets(names, startSlowNAS, longTTL), 0
	withoutPeers := slices.DeleteFunc(slices.Clone(targets), (*benchmarkTarget).isPeer)
	for _, query := range []struct {
		label   string
		request request // without a path, it is the query for the new dataset's id
		targets []*benchmarkTarget
	}{
		{"by id", request{isCompressed: true}, targets},
		{"a picker level", newPickerLevel(parent), targets},
		// TrueNAS has no such URL parameter.
		{"`select=name`", request{path: "pool/dataset?select=name", isCompressed: true}, withoutPeers},
		{"the full list", datasetList, targets},
	} {
		r := query.request
		if r.path == "" {
			fillCaches(targets, firstDataset)
		} else {
			fillCaches(query.targets, r)
		}
		isStale := map[string]bool{}
		waitsMs := interleaveRounds(query.targets, roundCount, func(b *benchmarkTarget, _ int) float64 {
			createdCount++
			name := fmt.Sprintf("%s/new%d", parent, createdCount)
			if query.request.path == "" {
				r.path = "pool/dataset?id=" + name
			}
			time.Sleep(getQueryDuration() / 20) // the work that the previous event caused ends
			b.nas.CreateDataset(fakenas.Dataset{Name: name})
			result := b.requireOK(r)
			isStale[b.name] = isStale[b.name] || !containsString(result.decompress(), name)
			return result.waitMs
		})
		label := "First request after a creation, " + query.label + ", ms"
		results = append(results, creationResult{measurement{label, waitsMs}, isStale})
	}
	return results
}

// runSideBySide is runStaggered for the peers and the facades, each with its own slow NAS.
func runSideBySide[T any](config targetConfig, stagger time.Duration, scenario func(*benchmarkTarget, *upstream) T) map[string]T {
	targets := startIsolatedTargets(peersAndFacades, startSlowNAS, config)
	return runStaggered(targets, stagger, func(index int) T { return scenario(targets[index], targets[index].nas) })
}

// measurePoller divides the poll interval and the cache's timers by timeScale. The query and the waits are not scaled.
func measurePoller(output *table) {
	timeScale := selectByMode[time.Duration](1200, 12, 1)
	interval, ttl := 5*time.Minute/timeScale, defaultTTL/timeScale
	config := targetConfig{ttl: ttl, flags: []string{"--cache.idle-timeout", (15 * time.Minute / timeScale).String()}}
	type result struct{ waitMs, ageSeconds float64 }
	results := runSideBySide(config, interval/10, func(b *benchmarkTarget, nas *upstream) (worst result) {
		var mutex sync.Mutex
		callTimes := []time.Time{time.Now()}
		nas.Change(func(s *fakenas.State) {
			s.OnCall = func(call fakenas.Call) {
				mutex.Lock()
				defer mutex.Unlock()
				if call.Method == fakenas.DatasetQuery {
					callTimes = append(callTimes, time.Now())
				}
			}
		})
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		b.requireOK(datasetList)
		for range 2 {
			<-ticker.C
			waitMs := b.requireOK(datasetList).waitMs
			// The data is that of the latest call that had ended when the response arrived.
			mutex.Lock()
			age := time.Since(callTimes[0])
			for _, callTime := range callTimes {
				if time.Since(callTime) >= getQueryDuration()*9/10 {
					age = time.Since(callTime)
				}
			}
			mutex.Unlock()
			worst = result{max(worst.waitMs, waitMs), max(worst.ageSeconds, age.Seconds())}
		}
		return worst
	})
	waitsMs := collectSamples(results, func(r result) float64 { return r.waitMs })
	output.printRow("Poller every 5 minutes: wait for the full list, ms", waitsMs.formatMedians().withQueryGain(waitsMs, 100, facades...))
	ages := collectSamples(results, func(r result) float64 { return r.ageSeconds })
	output.printRow(fmt.Sprintf("Poller: age of its data at a TTL of %g s, s", ttl.Seconds()), ages.formatMedians().withLimit(ages, ttl.Seconds(), facades...))
}

// measureTimeout retries a query that takes twice the timeout, for four query durations.
func measureTimeout(output *table) {
	statuses, callCounts := cells{}, samples{}
	var mutex sync.Mutex
	runConcurrently(peersAndFacades, func(_ int, name string) {
		nas := startSlowNAS()
		nas.newDirectTarget().requireOK(firstDataset) // the simulator encodes its datasets at the first query
		b, startTime := startTarget(name, nas, targetConfig{timeout: getQueryDuration() / 2}), time.Now()
		firstStatus := b.sendRequest(firstDataset).status
		outcome := fmt.Sprintf("%d, never 200", firstStatus)
		for time.Since(startTime) < 4*getQueryDuration() {
			time.Sleep(getQueryDuration() / 20)
			if b.sendRequest(firstDataset).status == http.StatusOK {
				outcome = fmt.Sprintf("%d, then 200 at %.1f s", firstStatus, time.Since(startTime).Seconds())
				break
			}
		}
		mutex.Lock()
		defer mutex.Unlock()
		statuses[name], callCounts[name] = outcome, []float64{float64(nas.countCalls(fakenas.DatasetQuery) - 1)}
	})
	output.printRow("Timeout of 1 s, retried for 8 s: status", statuses)
	output.printRow("Timeout: upstream calls", callCounts.formatMedians().withLimit(callCounts, 1, facades...))
}
