package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/truenas-facade/truenas-facade/api"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

func newHitsTable() *table {
	trees := []tree{smallTree, mediumTree}
	return newTable("Cached responses", slices.Concat(peers, []string{bareChi}, facades, []string{gainColumn, targetColumn}), slices.Concat(
		[]part{{"hits/pool", measurePoolHits}},
		listTreeParts("hits", selectByMode(trees[:1], trees, slices.Concat(trees, mediumTreeForms, largeTreeForms)), measureListHits),
		listTreeParts("clients", selectByMode(trees[:1], trees[1:], slices.Concat(trees, mediumTreeForms)), measureClients),
	)...)
}

func measurePoolHits(output *table) {
	nas := startNAS(smallTree.newFixture())
	rates := measureRates(startTargets(peersAndFacades, nas, longTTL), poolList)
	output.printRow("Pool list, requests/s; gain over nginx", rates.formatMedians().withGain(rates.computeRateGain(nginx), 0.9))
	if *isFull {
		rates = measureRates(startTargets(peersAndFacades, nas, targetConfig{ttl: longTTL.ttl, grants: []policy.Grant{{Datasets: []string{"tank"}}}}), poolList)
		output.printRow("The same with a client token", rates.formatMedians().withGain(rates.computeRateGain(nginx), 0.9))
	}
}

// startWarmTargets returns targets that have cached the dataset list.
func startWarmTargets(names []string, t tree) (targets []*benchmarkTarget) {
	nas := startNAS(t.newFixture())
	nas.runSetup(func() {
		targets = startTargets(names, nas, longTTL)
		for _, b := range targets {
			b.requireOK(datasetList)
			if *isFull {
				b.requireOK(uncompressedList)
			}
		}
	})
	return targets
}

func measureListHits(output *table, t tree) {
	targets, minimumGain := startWarmTargets(peersAndFacades, t), 0.0
	if t == smallTree {
		minimumGain = 1.2
	}
	rates := measureRates(targets, datasetList)
	output.printRow(fmt.Sprintf("%v, compressed, requests/s", t), rates.formatMedians().withGain(rates.computeRateGain(peers...), minimumGain))
	sizes := interleaveRounds(targets, 1, func(b *benchmarkTarget, _ int) float64 { return float64(len(b.requireOK(datasetList).body)) / 1000 })
	output.printRow(fmt.Sprintf("%v, compressed, kB", t), sizes.formatMedians().withGain(sizes.computeCostGain(peers...), 0))
	if *isFull {
		rates = measureRates(targets, uncompressedList)
		output.printRow(fmt.Sprintf("%v, uncompressed, requests/s", t), rates.formatMedians().withGain(rates.computeRateGain(peers...), 0))
	}
}

const largeBodyBytes = 200_000

// measureRates load-tests the targets, and a bare chi handler with the last target's response.
func measureRates(targets []*benchmarkTarget, r request) samples {
	body, roundCount := targets[len(targets)-1].requireOK(r).body, getRoundCount()
	if len(body) > largeBodyBytes { // these rates vary less
		roundCount = selectByMode(1, 3, 5)
	}
	return interleaveRounds(append(slices.Clone(targets), startBare(body)), roundCount, func(b *benchmarkTarget, _ int) float64 { return b.runLoadTest(r) })
}

const wrkScript = `function done(s)
  local e = s.errors
  io.write(string.format("RESULT %d %d %d %d\n", s.requests, s.bytes, s.duration, e.connect + e.read + e.write + e.status + e.timeout))
end`

// runLoadTest returns the requests per second that wrk completes.
func (b *benchmarkTarget) runLoadTest(r request) float64 {
	bodyBytes, connectionCount := len(b.requireOK(r).body), "32"
	isLarge := bodyBytes > largeBodyBytes
	if isLarge {
		connectionCount = "8"
	}
	httpRequest := b.newHTTPRequest(context.Background(), r)
	args := []string{"-t1", "-c", connectionCount, "-d", selectByMode("1s", "1s", "2s"), "--timeout", "60s", "-s", b.writeFile("wrk.lua", []byte(wrkScript)), httpRequest.URL.String()}
	for name := range httpRequest.Header {
		args = append(args, "-H", name+": "+httpRequest.Header.Get(name))
	}
	_, result, _ := strings.Cut(runCommand("wrk", args...), "RESULT")
	var requestCount, totalBytes, microseconds, errorCount float64
	must(fmt.Sscan(result, &requestCount, &totalBytes, &microseconds, &errorCount))
	if errorCount > 0 {
		panic(fmt.Errorf("wrk counted %v errors in %v requests to %s for %s", errorCount, requestCount, b.name, r.path))
	}
	if isLarge { // so few responses complete that the partial ones matter
		requestCount = totalBytes / float64(bodyBytes)
	}
	return requestCount / microseconds * 1e6
}

// measureClients times the cached list in real clients, with their decompression and, except for curl, decoding.
func measureClients(output *table, t tree) {
	targets := startWarmTargets(peersAndFacades, t)
	printTimes := func(client string, minimumGain float64, roundCount int, measure func(*benchmarkTarget, int) float64) {
		timesMs := interleaveRounds(targets, roundCount, measure)
		output.printRow(fmt.Sprintf("%v in %s, ms", t, client), timesMs.formatMedians().withGain(timesMs.computeCostGain(peers...), minimumGain))
	}
	printTimes("`curl --compressed`", 0, getRoundCount(), func(b *benchmarkTarget, _ int) float64 {
		seconds := runCommand("curl", "-sSf", "--compressed", "-o", "/dev/null", "-w", "%{time_total}", b.baseURL+datasetList.path)
		return 1000 * must(strconv.ParseFloat(seconds, 64))
	})
	printTimes("the Go SDK", 2, getRoundCount(), func(b *benchmarkTarget, _ int) float64 {
		sdk, startTime := must(api.NewClient(b.baseURL)), time.Now()
		if count := len(must(sdk.Datasets(context.Background(), nil))); count != scaleInput(t.datasetCount) {
			panic(fmt.Errorf("the Go SDK decoded %d of %v from %s", count, t, b.name))
		}
		return toMilliseconds(time.Since(startTime))
	})
	printTimes("Chromium", 0, 1, func(b *benchmarkTarget, _ int) float64 {
		medianMs := runCommand("node", "internal/test/browser/time.js", b.baseURL, "", selectByMode("1", "3", "9"))
		return must(strconv.ParseFloat(strings.TrimSpace(medianMs), 64))
	})
}
