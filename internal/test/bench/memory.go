package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

const (
	outcomesColumn      = "Statuses"
	defaultCacheSizeMiB = 128
	rssPerCacheSize     = 4 // the documented bound: 512 MiB by default
)

type memoryScenario struct {
	name, label  string
	datasets     tree
	workloads    []workload
	duration     time.Duration // the least; a workload also completes its fixed number of requests
	clientCount  int
	cacheSizeMiB int
}

func newMemoryTable() *table {
	// With -full, a flood outlasts the TTL, and so includes a refresh of the tree.
	floodDuration := selectByMode(0, 0, 150*time.Second)
	all := []workload{sendLargeListings, holdUnreadListings, readSlowly, sendDistinctQueries}
	headers, holdDuration := []workload{holdLargeHeaders, sendDistinctQueries}, 3*time.Second
	var parts []part
	for _, s := range []memoryScenario{
		{"listings", "Six listings of 200,000 entries at once, `limit=10`", smallTree, all[0:1], 0, 1, defaultCacheSizeMiB},
		{"unread", "Three unread responses: `name` under 64 long aliases, 100,000 entries", smallTree, all[1:2], 0, 1, defaultCacheSizeMiB},
		{"slow-readers", "The same selection on 2,000 datasets, 95 slow readers", mediumTree, all[2:3], 12 * time.Second, 1, defaultCacheSizeMiB},
		{"flood", "A flood of distinct queries, 20,000 datasets", largeTree, all[3:4], floodDuration, 1, defaultCacheSizeMiB},
		{"all", "All four at once from each of two clients, 20,000 datasets", largeTree, all, max(floodDuration, 40*time.Second), 2, defaultCacheSizeMiB},
		{"headers", "128 KiB of headers and an incomplete body on each connection, 20,000 datasets", largeTree, headers[:1], holdDuration, 1, defaultCacheSizeMiB},
		{"headers-flood", "The same beside a flood", largeTree, headers, 2 * holdDuration, 1, defaultCacheSizeMiB},
		{"sockets", "WebSockets at their limits, with unread responses, 2,000 datasets", mediumTree, []workload{holdSockets}, 2 * holdDuration, 2, defaultCacheSizeMiB},
		{"cache-size", "The flood with `--cache.size=256MiB`", largeTree, all[3:4], floodDuration, 1, 256},
	} {
		parts = append(parts, part{"memory/" + s.name, s.measure})
	}
	return newTable("Peak RSS in MiB", append(slices.Clone(facades), targetColumn, outcomesColumn), parts...)
}

// measure runs the scenario on both facades at once. Each may use both cores, as it would in production.
func (s memoryScenario) measure(output *table) {
	fixture := s.datasets.newFixture()
	fixture.Files = []fakenas.File{{Path: unreadDirectory, Type: fakenas.Directory, GeneratedFileCount: scaleInput(100_000)}}
	for _, directory := range largeDirectories {
		fixture.Files = append(fixture.Files, fakenas.File{Path: directory, Type: fakenas.Directory, GeneratedFileCount: scaleInput(200_000)})
	}
	config := targetConfig{cores: bothCores, grants: make([]policy.Grant, s.clientCount), flags: []string{socketsFlag}}
	if s.cacheSizeMiB != defaultCacheSizeMiB {
		config.flags = append(config.flags, fmt.Sprintf("--cache.size=%dMiB", s.cacheSizeMiB))
	}
	nas := startNAS(fixture)
	var targets []*benchmarkTarget
	nas.runSetup(func() {
		targets = startTargets(facades, nas, config)
		fillCaches(targets, firstDataset)
	})

	// Only memory is measured, so the listings need not take their full time.
	latency := fakenas.CalibratedLatency(nas.release)
	latency.PerEntry /= selectByMode[time.Duration](4, 4, 1)
	nas.SetLatency(latency)

	var outcomes outcomeCounts
	var tasks taskGroup
	deadline := time.Now().Add(selectByMode(300*time.Millisecond, s.duration, s.duration))
	for _, b := range targets {
		for clientIndex := range s.clientCount {
			for _, run := range s.workloads {
				tasks.start(func() { run(&loadClient{b, clientIndex, deadline, &outcomes}) })
			}
		}
	}
	tasks.wait()
	peaks := interleaveRounds(targets, 1, func(b *benchmarkTarget, _ int) float64 { return b.readPeakRSS() })
	row := peaks.formatMedians().withLimit(peaks, float64(rssPerCacheSize*s.cacheSizeMiB), facades...)
	row[outcomesColumn] = outcomes.String()
	output.printRow(s.label, row)
}
