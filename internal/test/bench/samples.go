package main

import (
	"math"
	"slices"
	"sync"
	"time"
)

// samples are one row's measurements, by target name.
type samples map[string][]float64

// measurement is a row that more than one table prints.
type measurement struct {
	label   string
	samples samples
}

// interleaveRounds measures each target in each round. Each round starts with another target.
func interleaveRounds(targets []*benchmarkTarget, roundCount int, measure func(b *benchmarkTarget, round int) float64) samples {
	s := samples{}
	for round := range roundCount {
		for offset := range targets {
			b := targets[(round+offset)%len(targets)]
			s[b.name] = append(s[b.name], measure(b, round))
		}
	}
	return s
}

// runStaggered runs a mostly idle scenario for all targets at once, each one stagger after the previous one.
// It returns the results by target name.
func runStaggered[T any](targets []*benchmarkTarget, stagger time.Duration, scenario func(targetIndex int) T) map[string]T {
	var mutex sync.Mutex
	results := map[string]T{}
	runConcurrently(targets, func(index int, b *benchmarkTarget) {
		time.Sleep(time.Duration(index) * stagger)
		result := scenario(index)
		mutex.Lock()
		defer mutex.Unlock()
		results[b.name] = result
	})
	return results
}

// add appends the values of further rounds.
func (s samples) add(rounds samples) {
	for name, values := range rounds {
		s[name] = append(s[name], values...)
	}
}

// collectSamples selects one value from each target's result.
func collectSamples[T any](results map[string]T, selectValue func(T) float64) samples {
	s := samples{}
	for name, result := range results {
		s[name] = []float64{selectValue(result)}
	}
	return s
}

// computePercentile uses the nearest rank, so the result is one of the values.
func computePercentile(values []float64, percent int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)*percent+99)/100-1]
}

func computeMedian(values []float64) float64 { return computePercentile(values, 50) }

// computeSpread returns the interquartile range as a share of the median. For three values, that is their range.
func computeSpread(values []float64) float64 {
	return (computePercentile(values, 75) - computePercentile(values, 25)) / computeMedian(values)
}

// findRange returns the lowest and the highest of the named targets' medians.
func (s samples) findRange(names ...string) (lowest, highest float64) {
	lowest = math.Inf(1)
	for _, name := range names {
		median := computeMedian(s[name])
		lowest, highest = min(lowest, median), max(highest, median)
	}
	return lowest, highest
}

// computeRateGain compares the slower facade with the fastest reference, where a higher value is better.
func (s samples) computeRateGain(references ...string) float64 {
	facade, _ := s.findRange(facades...)
	_, reference := s.findRange(references...)
	return facade / reference
}

// computeCostGain is computeRateGain for a time or a size, where a lower value is better.
func (s samples) computeCostGain(references ...string) float64 {
	_, facade := s.findRange(facades...)
	reference, _ := s.findRange(references...)
	return reference / facade
}

func (s samples) formatMedians() cells {
	row := cells{}
	for name, values := range s {
		row[name] = formatFigure(computeMedian(values))
	}
	return row
}

// repeatWithNewProcesses merges the rounds of rows that a process can give only once.
func repeatWithNewProcesses(runRound func() []measurement) []measurement {
	merged := runRound()
	for range selectByMode(1, 3, 9) - 1 {
		stopAll()
		for index, m := range runRound() {
			merged[index].samples.add(m.samples)
		}
	}
	return merged
}
