package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

const (
	teamCount      = 30
	scrapeInterval = 15 * time.Second
)

var (
	// In teamTree, each of the first 19 top-level datasets is a subtree of 100.
	teamTree      = tree{2000, 99, ""}
	metricsRoutes = []string{"metrics"}
)

func newScrapesTable() *table {
	return newTable("Prometheus scrapes", []string{directCall, rest, jsonRPC, gainColumn, targetColumn},
		part{"scrapes/time", measureScrapes},
		part{"scrapes/loads", measureScrapeLoads},
	)
}

func newScrape(clientIndex int) request {
	return request{path: "metrics", headers: acceptGzip, clientIndex: clientIndex}
}

// startScrapedTargets starts facades with a token for each root, and sends the first token's first scrape.
func startScrapedTargets(roots []string, ttl time.Duration) []*benchmarkTarget {
	config := targetConfig{ttl: ttl, routes: metricsRoutes}
	for _, root := range roots {
		config.grants = append(config.grants, policy.Grant{Routes: metricsRoutes, Datasets: []string{root}})
	}
	targets := startIsolatedTargets(facades, func() *upstream { return startNAS(teamTree.newFixture()) }, config)
	fillCaches(targets, newScrape(0))
	return targets
}

// listTeamRoots returns the root dataset of each team.
func listTeamRoots() (roots []string) {
	for _, dataset := range teamTree.newFixture().Datasets[1 : 1+teamCount] {
		roots = append(roots, dataset.Name)
	}
	return roots
}

func measureScrapes(output *table) {
	teamRoot := listTeamRoots()[0]
	targets := startScrapedTargets([]string{teamRoot, "tank"}, longTTL.ttl)
	facade := targets[slices.Index(facades, jsonRPC)] // the one that receives events
	queryTimeMs := samples{directCall: {facade.nas.timeTreeQuery()}}
	for clientIndex, scope := range []struct {
		label       string
		minimumGain float64
	}{{"A team of 100 datasets among 2,000", 100}, {"All 2,000 datasets", 30}} {
		scrape := newScrape(clientIndex)
		fillCaches(targets, scrape)
		firstWaitsMs, repeatedWaitsMs := maps.Clone(queryTimeMs), maps.Clone(queryTimeMs)
		for round := range getRoundCount() {
			name := fmt.Sprintf("%s/new-%d-%d", teamRoot, clientIndex, round)
			time.Sleep(getQueryDuration() / 20) // the work that the previous event caused ends
			facade.nas.CreateDataset(fakenas.Dataset{Name: name})
			firstWaitsMs[jsonRPC] = append(firstWaitsMs[jsonRPC], facade.requireString(scrape, name).waitMs)
		}
		repeatedWaitsMs.add(interleaveRounds(targets, getRoundCount(), func(b *benchmarkTarget, _ int) float64 {
			return b.requireString(scrape, teamRoot).waitMs
		}))
		gain := queryTimeMs[directCall][0] / computeMedian(firstWaitsMs[jsonRPC])
		row := firstWaitsMs.formatMedians().withGain(gain, scope.minimumGain)
		output.printRow(scope.label+": the first scrape after a creation, ms", row)
		row = repeatedWaitsMs.formatMedians().withGain(repeatedWaitsMs.computeCostGain(directCall), scope.minimumGain)
		output.printRow(scope.label+": a repeated scrape, ms", row)
	}
}

// measureScrapeLoads counts upstream calls while one team, and beside it thirty teams, scrape in real time.
// By default the run is one scrape interval, and the TTL is shortened so that it includes a reload of the tree.
func measureScrapeLoads(output *table) {
	interval := selectByMode(300*time.Millisecond, scrapeInterval, scrapeInterval)
	intervalCount, ttl := selectByMode(1, 1, 20), selectByMode(defaultTTL, scrapeInterval, defaultTTL)
	roots := listTeamRoots()
	callCounts := make([]map[string]map[string]float64, 2) // by target name and method, for one team and for all
	runConcurrently([][]string{roots[:1], roots}, func(index int, roots []string) {
		targets := startScrapedTargets(roots, ttl)
		callCounts[index] = runStaggered(targets, 0, func(targetIndex int) map[string]float64 {
			return targets[targetIndex].countScrapeCalls(roots, interval, intervalCount)
		})
	})
	seconds := (time.Duration(intervalCount) * interval).Seconds()
	for _, method := range []string{fakenas.DatasetQuery, fakenas.PoolQuery} {
		selectCount := func(counts map[string]float64) float64 { return counts[method] }
		oneTeam, allTeams := collectSamples(callCounts[0], selectCount), collectSamples(callCounts[1], selectCount)
		label := fmt.Sprintf("One team scrapes every 15 s: calls of `%s` in %g s", method, seconds)
		output.printRow(label, oneTeam.formatMedians())
		_, limit := oneTeam.findRange(facades...)
		output.printRow("The same with thirty teams", allTeams.formatMedians().withLimit(allTeams, limit, facades...))
	}
}

// countScrapeCalls spreads the teams' scrapes evenly over each interval, as Prometheus does.
func (b *benchmarkTarget) countScrapeCalls(roots []string, interval time.Duration, intervalCount int) map[string]float64 {
	initialCounts := b.nas.CallLog().Count
	ticker := time.NewTicker(interval / time.Duration(len(roots)))
	defer ticker.Stop()
	var scrapes taskGroup
	for index := range intervalCount * len(roots) {
		<-ticker.C
		teamIndex := index % len(roots)
		scrapes.start(func() { b.requireString(newScrape(teamIndex), roots[teamIndex]) })
	}
	scrapes.wait()
	callCounts := map[string]float64{}
	for method, count := range b.nas.CallLog().Count {
		callCounts[method] = float64(count - initialCounts[method])
	}
	return callCounts
}
