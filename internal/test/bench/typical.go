package main

import (
	"fmt"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

const pollInterval = 100 * time.Millisecond

// typicalTrees have four levels. Their query takes less than --cache.min-latency.
var typicalTrees = []tree{{50, 4, ""}, {200, 6, ""}, {300, 7, ""}}

func newTypicalTable() *table {
	return newTable("The typical NAS", []string{directCall, rest, jsonRPC, gainColumn, targetColumn},
		part{"typical/polling", measurePolling},
		part{"typical/levels", measurePickerLevels},
	)
}

// measurePolling polls all trees and facades at once, since they are mostly idle.
func measurePolling(output *table) {
	queryTimesMs, shares := make([]float64, len(typicalTrees)), make([]samples, len(typicalTrees))
	targets := make([][]*benchmarkTarget, len(typicalTrees))
	for index, t := range typicalTrees {
		targets[index] = startIsolatedTargets(facades, func() *upstream { return startNAS(t.newFixture()) }, targetConfig{})
		fillCaches(targets[index], firstDataset)
		queryTimesMs[index] = targets[index][0].nas.timeTreeQuery()
	}
	runConcurrently(typicalTrees, func(treeIndex int, _ tree) {
		shares[treeIndex] = runStaggered(targets[treeIndex], pollInterval/2, func(index int) []float64 {
			return []float64{100 * queryTimesMs[treeIndex] / targets[treeIndex][index].measureLoadInterval()}
		})
	})
	for index, t := range typicalTrees {
		output.printRow(fmt.Sprintf("%v: the NAS's query, ms", t), cells{directCall: formatFigure(queryTimesMs[index])})
		label := fmt.Sprintf("%v: the NAS's time that a poll every %d ms takes, %%", t, pollInterval.Milliseconds())
		output.printRow(label, shares[index].formatMedians().withLimit(shares[index], 10, facades...))
	}
}

// measureLoadInterval polls, and returns the mean milliseconds from one load of the datasets to the next.
func (b *benchmarkTarget) measureLoadInterval() float64 {
	// The timeout ends the wait if a load was slow, and so has a TTL of minutes.
	timeout := selectByMode(2*pollInterval, 10*time.Second, time.Minute)
	pollUntilLoads := func(loadCount int) {
		loadCount += b.nas.countCalls(fakenas.DatasetQuery)
		deadline := time.Now().Add(timeout)
		for b.nas.countCalls(fakenas.DatasetQuery) < loadCount && time.Now().Before(deadline) {
			time.Sleep(pollInterval)
			b.requireOK(firstDataset)
		}
	}
	pollUntilLoads(1)
	startTime, initialCount := time.Now(), b.nas.countCalls(fakenas.DatasetQuery)
	pollUntilLoads(selectByMode(1, 2, 10))
	return toMilliseconds(time.Since(startTime)) / float64(b.nas.countCalls(fakenas.DatasetQuery)-initialCount)
}

// measurePickerLevels opens levels that no client has requested, after the tree's TTL has ended.
func measurePickerLevels(output *table) {
	t := typicalTrees[1]
	fixture := t.newFixture()
	nas := startNAS(fixture)
	targets := startTargets(facades, nas, targetConfig{})
	fillCaches(targets, newPickerLevel("tank"))
	loadTime := time.Duration(nas.timeTreeQuery()) * time.Millisecond
	time.Sleep(selectByMode(0, 13*loadTime, 13*loadTime)) // the TTL is 10 load times

	targets = append(targets, nas.newDirectTarget())
	openLevel := func(b *benchmarkTarget, parentIndex int, headers map[string]string) float64 {
		r := newPickerLevel(fixture.Datasets[parentIndex].Name)
		r.headers = headers
		return b.requireString(r, fixture.Datasets[parentIndex*t.fanOut+1].Name).waitMs
	}
	waitsMs := interleaveRounds(targets, getRoundCount(), func(b *benchmarkTarget, round int) float64 {
		return openLevel(b, 2+round, map[string]string{"Cache-Control": "max-stale"})
	})
	label := fmt.Sprintf("%v: each further picker level, with `max-stale`, ms", t)
	output.printRow(label, waitsMs.formatMedians().withGain(waitsMs.computeCostGain(directCall), 100))
	// This row also shows that the TTL had ended.
	waitsMs = interleaveRounds(targets, 1, func(b *benchmarkTarget, _ int) float64 { return openLevel(b, 1, nil) })
	output.printRow("The same without `max-stale`", waitsMs.formatMedians().withGain(waitsMs.computeCostGain(directCall), 0))
}
