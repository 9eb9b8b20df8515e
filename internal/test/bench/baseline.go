package main

import (
	"fmt"
	"math"
	"slices"
)

var baselineAndFacades = []string{baselinePrefix + rest, rest, baselinePrefix + jsonRPC, jsonRPC}

// newBaselineTable has no parts without -baseline. A gain is that of the protocol that gains less.
func newBaselineTable() *table {
	var trees []tree
	if *baselineBinary != "" {
		trees = []tree{smallTree, mediumTree}
	}
	return newTable("Against the baseline", append(slices.Clone(baselineAndFacades), gainColumn, targetColumn), listTreeParts("baseline", trees, measureBaseline)...)
}

func measureBaseline(output *table, t tree) {
	// exponent is 1 for a rate, and -1 for a time.
	printComparison := func(label string, s samples, exponent float64) {
		gain := math.Inf(1)
		for _, name := range facades {
			gain = min(gain, math.Pow(computeMedian(s[name])/computeMedian(s[baselinePrefix+name]), exponent))
		}
		output.printRow(label, s.formatMedians().withGain(gain, 1))
	}
	targets := startWarmTargets(baselineAndFacades, t)
	printRates := func(label string, r request) {
		printComparison(label, interleaveRounds(targets, getRoundCount(), func(b *benchmarkTarget, _ int) float64 { return b.runLoadTest(r) }), 1)
	}
	if t == smallTree {
		printRates("Cached pool list, requests/s", poolList)
	}
	printRates(fmt.Sprintf("%v, cached and compressed, requests/s", t), datasetList)
	stopAll()
	_, ownWork := measureOwnListWork(baselineAndFacades, startNAS(t.newFixture()))
	printComparison(fmt.Sprintf("%v: own cold work, ms per MB", t), ownWork, -1)
}
