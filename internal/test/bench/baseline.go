package main

import (
	"fmt"
	"math"
	"slices"
)

const noiseColumn = "Noise"

var (
	baselineAndFacades = []string{baselinePrefix + rest, rest, baselinePrefix + jsonRPC, jsonRPC}
	buildsWithEvents   = baselineAndFacades[2:]
)

// newBaselineTable has no parts without -baseline.
func newBaselineTable() *table {
	columns := append(slices.Clone(baselineAndFacades), gainColumn, noiseColumn)
	if *baselineBinary == "" {
		return newTable("", columns)
	}
	return newTable("Against the baseline", columns, slices.Concat(
		listTreeParts("baseline/hits", []tree{smallTree, mediumTree}, compareHits),
		listTreeParts("baseline/cold", []tree{smallTree, mediumTree}, compareColdList),
		[]part{{"baseline/cold/listdir", compareColdListing}},
		listTreeParts("baseline/queries", []tree{mediumTree, largeTree}, compareNewQueries),
		[]part{{"baseline/create", compareFirstRequest}, {"baseline/burst", compareBursts}},
	)...)
}

// The exponents that turn a ratio of figures into a gain.
const higherIsBetter, lowerIsBetter = 1.0, -1.0

// formatComparison adds the gain of the protocol that gains less, and the noise: the larger spread of that
// protocol's two builds. A loss that exceeds the noise, in either protocol, is in bold.
func formatComparison(s samples, exponent float64) cells {
	lowestGain, noise, isWorse := math.Inf(1), 0.0, false
	for _, name := range facades {
		current, baseline := s[name], s[baselinePrefix+name]
		if current == nil {
			continue
		}
		gain := math.Pow(computeMedian(current)/computeMedian(baseline), exponent)
		spread := max(computeSpread(current), computeSpread(baseline))
		isWorse = isWorse || gain*(1+spread) < 1
		if gain < lowestGain {
			lowestGain, noise = gain, spread
		}
	}
	row := s.formatMedians().withGain(lowestGain, 0)
	row[noiseColumn] = fmt.Sprintf("%.0f%%", 100*noise)
	if isWorse {
		row.markMiss(gainColumn)
	}
	return row
}

func compareHits(output *table, t tree) {
	targets := startWarmTargets(baselineAndFacades, t)
	printRates := func(label string, r request) {
		rates := interleaveRounds(targets, getRoundCount(), func(b *benchmarkTarget, _ int) float64 { return b.runLoadTest(r) })
		output.printRow(label, formatComparison(rates, higherIsBetter))
	}
	if t == smallTree {
		printRates("Cached pool list, requests/s", poolList)
	}
	printRates(fmt.Sprintf("%v, cached and compressed, requests/s", t), datasetList)
}

func compareColdList(output *table, t tree) {
	_, ownWork := measureOwnListWork(baselineAndFacades, startNAS(t.newFixture()))
	output.printRow(fmt.Sprintf("%v: own cold work, ms per MB", t), formatComparison(ownWork, lowerIsBetter))
}

func compareColdListing(output *table) {
	m := measureOwnListingWork(baselineAndFacades)
	output.printRow(m.label, formatComparison(m.samples, lowerIsBetter))
}

func compareNewQueries(output *table, t tree) {
	for _, m := range repeatWithNewProcesses(func() []measurement { return timeNewQueries(baselineAndFacades, t) }) {
		output.printRow(m.label, formatComparison(m.samples, lowerIsBetter))
	}
}

func compareFirstRequest(output *table) {
	for _, result := range timeRequestsAfterCreation(buildsWithEvents, selectByMode(1, 9, 15)) {
		if result.isStale[jsonRPC] || result.isStale[baselinePrefix+jsonRPC] {
			panic(fmt.Errorf("%s: a response lacks the new dataset: isStale=%v", result.label, result.isStale))
		}
		output.printRow(result.label, formatComparison(result.samples, lowerIsBetter))
	}
}

func compareBursts(output *table) {
	for _, m := range repeatWithNewProcesses(func() []measurement { return timeBursts(buildsWithEvents) }) {
		output.printRow(m.label, formatComparison(m.samples, lowerIsBetter))
	}
}
