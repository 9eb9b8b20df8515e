package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

const (
	p95Column            = "B's p95, ms"
	slowestColumn        = "B's slowest, ms"
	errorsColumn         = "B's errors"
	loadOutcomesColumn   = "A's statuses"
	probeInterval        = 40 * time.Millisecond
	hungListingCount     = 20
	costlyQueryCount     = 26
	burstListingCount    = 400
	burstDirectoryCount  = 3 * burstListingCount
	longNamesDirectory   = "/mnt/tank/long-names"
	fifoDirectoryFormat  = "/mnt/tank/fifo%d"
	burstDirectoryFormat = "/mnt/tank/burst%d"
	probeDirectoryFormat = "/mnt/tank/probe%d"
)

// fairnessScenario is a workload of client A, during which client B sends ordinary requests.
type fairnessScenario struct {
	name, label, facade string
	run                 workload
}

// newFairnessTable has both upstream protocols only where A's requests reach the NAS.
func newFairnessTable() *table {
	var parts []part
	for _, s := range []fairnessScenario{
		{"idle", "A holds the connection limit, idle after a request", jsonRPC, holdIdleConnections},
		{"silent", "The same, silent", jsonRPC, holdSilentConnections},
		{"bodies", "The same, with incomplete bodies", jsonRPC, holdIncompleteBodies},
		{"costly", "A runs 26 costly queries at once", jsonRPC, sendCostlyQueries},
		{"slow-readers", "A has 95 slow readers of large responses", jsonRPC, readSlowly},
		{"fifo-jsonrpc", "20 of A's listings hang on FIFOs", jsonRPC, sendHangingListings},
		{"fifo-rest", "The same over REST", rest, sendHangingListings},
		{"listings-jsonrpc", "A lists 400 directories at once", jsonRPC, sendListingBurst},
		{"listings-rest", "The same over REST", rest, sendListingBurst},
	} {
		parts = append(parts, part{"fairness/" + s.name, s.measure})
	}
	columns := []string{p95Column, slowestColumn, errorsColumn, targetColumn, loadOutcomesColumn}
	return newTable("One client's load and another's wait", columns, parts...)
}

func newFairnessFixture(probeCount int) fakenas.Fixture {
	fixture := mediumTree.newFixture()
	addFile := func(file fakenas.File) { fixture.Files = append(fixture.Files, file) }
	for index := range scaleInput(2000) {
		addFile(fakenas.File{Path: fmt.Sprintf("%s/%0250d", longNamesDirectory, index), Type: fakenas.Regular})
	}
	for index := range hungListingCount {
		addFile(fakenas.File{Path: fmt.Sprintf(fifoDirectoryFormat+"/fifo", index), Type: fakenas.FIFO})
	}
	for format, count := range map[string]int{burstDirectoryFormat: burstDirectoryCount, probeDirectoryFormat: probeCount} {
		for index := range count {
			addFile(fakenas.File{Path: fmt.Sprintf(format, index), Type: fakenas.Directory, GeneratedFileCount: 100})
		}
	}
	return fixture
}

func (s fairnessScenario) measure(output *table) {
	// A has this long to fill the limits before B begins. B's requests end with A's.
	leadTime := selectByMode(probeInterval, 600*time.Millisecond, 2*time.Second)
	probeCount := selectByMode(4, 60, 500)
	nas := startNAS(newFairnessFixture(probeCount))
	var facade *benchmarkTarget
	nas.runSetup(func() {
		facade = startTarget(s.facade, nas, targetConfig{ttl: longTTL.ttl, grants: make([]policy.Grant, 2)})
		facade.requireOK(datasetList)
		facade.requireOK(newListing("/mnt/tank", "")) // opens the upstream connections for listings
	})
	httpClient.CloseIdleConnections()

	var outcomes outcomeCounts
	var tasks taskGroup
	// A continues for as long as the target allows B's last request.
	deadline := time.Now().Add(leadTime + time.Duration(probeCount)*probeInterval + selectByMode(0, time.Second, time.Second))
	tasks.start(func() { s.run(&loadClient{facade, 0, deadline, &outcomes}) })
	time.Sleep(leadTime)
	waitsMs := make([]float64, probeCount)
	var errorCount atomic.Int64
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for index := range waitsMs {
		<-ticker.C
		tasks.start(func() {
			startTime := time.Now()
			if !facade.sendProbe(index) {
				errorCount.Add(1)
			}
			waitsMs[index] = toMilliseconds(time.Since(startTime))
		})
	}
	tasks.wait()

	figures := samples{p95Column: {computePercentile(waitsMs, 95)}, slowestColumn: {computePercentile(waitsMs, 100)}}
	row := figures.formatMedians().withLimit(figures, 1000, p95Column)
	row[errorsColumn], row[loadOutcomesColumn] = formatCount(int(errorCount.Load())), outcomes.String()
	if errorCount.Load() > 0 {
		row.markMiss(errorsColumn)
	}
	output.printRow(s.label, row)
}

// sendProbe sends one of client B's four kinds of request on a new connection, and reports whether it succeeded.
func (b *benchmarkTarget) sendProbe(index int) (isOK bool) {
	kinds := []request{
		poolList,
		datasetList,
		{path: fmt.Sprint("pool/dataset?extra.retrieve_children=false&limit=5&used.parsed__gt=", index)},
		newListing(fmt.Sprintf(probeDirectoryFormat, index), ""),
	}
	r := kinds[index%len(kinds)]
	r.clientIndex = 1
	httpRequest := b.newHTTPRequest(context.Background(), r)
	httpResponse, err := probeClient.Do(httpRequest)
	if err != nil {
		return false
	}
	defer httpResponse.Body.Close()
	_, err = io.Copy(io.Discard, httpResponse.Body)
	return err == nil && httpResponse.StatusCode == http.StatusOK
}

var probeClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

func sendHangingListings(c *loadClient) {
	c.repeatRequests(hungListingCount, func(workerIndex, _ int) request {
		return newListing(fmt.Sprintf(fifoDirectoryFormat, workerIndex), "")
	})
}

// sendCostlyQueries runs a regular expression near the limit of steps on each of 2,000 long names.
func sendCostlyQueries(c *loadClient) {
	const format = `{"path":%q,"query-filters":[["name","~","(?:.*){330}z%d"]]}`
	c.repeatRequests(costlyQueryCount, func(workerIndex, round int) request {
		return request{path: listdirPath, body: fmt.Sprintf(format, longNamesDirectory, round*costlyQueryCount+workerIndex)}
	})
}

// sendListingBurst lists other directories in each round. Their TTL has ended when it returns to the first ones.
func sendListingBurst(c *loadClient) {
	c.repeatRequests(scaleInput(burstListingCount), func(workerIndex, round int) request {
		return newListing(fmt.Sprintf(burstDirectoryFormat, (round*burstListingCount+workerIndex)%burstDirectoryCount), "")
	})
}

// repeatRequests keeps a request of each worker in progress, and cancels them at the deadline.
func (c *loadClient) repeatRequests(workerCount int, newRequest func(workerIndex, round int) request) {
	ctx, cancel := c.withDeadline()
	defer cancel()
	runConcurrently(make([]struct{}, workerCount), func(workerIndex int, _ struct{}) {
		for round := 0; ctx.Err() == nil; round++ {
			c.send(ctx, newRequest(workerIndex, round), discardBody)
		}
	})
}
