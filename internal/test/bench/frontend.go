package main

import (
	"fmt"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

const subscriberCount = 200

func newSocketsTable() *table {
	return newTable("The JSON-RPC front end", []string{directCall, rest, jsonRPC, gainColumn, targetColumn},
		part{"sockets/query", measureSocketQuery},
		part{"sockets/events", measureEvents},
	)
}

// startSocketTargets starts facades that have loaded the tree.
func startSocketTargets(names []string, nas *upstream, grants []policy.Grant) (targets []*benchmarkTarget) {
	nas.runSetup(func() {
		targets = startTargets(names, nas, targetConfig{ttl: longTTL.ttl, grants: grants, flags: []string{socketsFlag}})
		fillCaches(targets, firstDataset)
	})
	return targets
}

// measureSocketQuery uses another subtree and token in each round, so no response is cached.
func measureSocketQuery(output *table) {
	fixture := mediumTree.newFixture()
	var grants []policy.Grant
	for _, root := range fixture.Datasets[1 : 1+selectByMode(1, 3, 9)] {
		grants = append(grants, policy.Grant{Datasets: []string{root.Name}})
	}
	nas := startNAS(fixture)
	targets := append(startSocketTargets(facades, nas, grants), nas.newDirectTarget())
	waitsMs := interleaveRounds(targets, len(grants), func(b *benchmarkTarget, round int) float64 {
		root, startTime := grants[round].Datasets[0], time.Now()
		s := b.logIn(round%len(b.tokens), 0)
		result := s.sendCall(fakenas.DatasetQuery, fmt.Sprintf(`[[["id","=",%q]]]`, root))
		waitMs := toMilliseconds(time.Since(startTime))
		if child := fixture.Datasets[(1+round)*mediumTree.fanOut+1].Name; !containsString(result, child) {
			panic(fmt.Errorf("the response of %s for %s lacks %s: %.500s", b.name, root, child, result))
		}
		return waitMs
	})
	label := "Connect, log in and query a subtree of 183 datasets among 2,000, ms"
	output.printRow(label, waitsMs.formatMedians().withGain(waitsMs.computeCostGain(directCall), 100))
}

// measureEvents omits REST, on which an event waits for the next refresh.
func measureEvents(output *table) {
	fixture := mediumTree.newFixture()
	datasets, count := fixture.Datasets, selectByMode(4, subscriberCount, subscriberCount)
	// Each distinct scope has a shared subtree, and a dataset of its own outside it.
	listDistinctGrants := func(sharedRoot string) (grants []policy.Grant) {
		for _, own := range datasets[len(datasets)-count:] {
			grants = append(grants, policy.Grant{Datasets: []string{sharedRoot, own.Name}})
		}
		return grants
	}
	largeRoot, smallRoot := datasets[1].Name, datasets[1+mediumTree.fanOut].Name // the second is a child of the first
	for _, scopes := range []struct {
		label  string
		grants []policy.Grant
	}{
		{"one scope of 2,000 datasets", []policy.Grant{{Datasets: []string{"tank"}}}},
		{"200 distinct scopes of 15 datasets", listDistinctGrants(smallRoot)},
		{"200 distinct scopes of 184 datasets", listDistinctGrants(largeRoot)},
	} {
		targets := startSocketTargets([]string{jsonRPC}, startNAS(mediumTree.newFixture()), scopes.grants)
		subscribers := make([]socket, count)
		for index := range subscribers {
			subscribers[index] = targets[0].logIn(index%len(scopes.grants), 0)
			subscribers[index].subscribeToDatasets()
		}
		waitsMs := interleaveRounds(targets, getRoundCount(), func(b *benchmarkTarget, round int) float64 {
			time.Sleep(getQueryDuration() / 20) // the work that the previous event caused ends
			return b.timeEvent(subscribers, fmt.Sprintf("%s/new%d", smallRoot, round))
		})
		label := fmt.Sprintf("An event reaches %d subscribers in %s, ms", subscriberCount, scopes.label)
		output.printRow(label, waitsMs.formatMedians().withLimit(waitsMs, 50, jsonRPC))
		stopAll()
	}
}

// timeEvent returns the milliseconds from the NAS's sending of the event until the last subscriber has read it.
func (b *benchmarkTarget) timeEvent(subscribers []socket, datasetName string) float64 {
	deliver := b.nas.DelayEvents(func() { b.nas.CreateDataset(fakenas.Dataset{Name: datasetName}) })
	var readers taskGroup
	for _, s := range subscribers {
		readers.start(func() {
			for message := s.readMessage(); !containsString(message, datasetName); {
				message = s.readMessage()
			}
		})
	}
	startTime := time.Now()
	deliver()
	readers.wait()
	return toMilliseconds(time.Since(startTime))
}
