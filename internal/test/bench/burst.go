package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

const (
	burstRequestCount  = 200
	burstCreationDelay = 45 * time.Millisecond // the first response is being built by then
)

func measureBursts(output *table) {
	for _, m := range repeatWithNewProcesses(func() []measurement { return timeBursts(facades) }) {
		output.printRow(m.label, m.samples.formatMedians())
	}
}

// timeBursts times identical requests for a list that the facades have loaded, but not yet encoded.
func timeBursts(names []string) []measurement {
	targets := startIsolatedTargets(names, func() *upstream {
		nas := startNAS(mediumTree.newFixture())
		nas.SetLatency(getSetupLatency())
		return nas
	}, longTTL)
	fillCaches(targets, firstDataset)
	// This burst is first, or else its event would also start a background build of the other's response.
	withCreation := interleaveRounds(targets, 1, func(b *benchmarkTarget, _ int) float64 {
		defer time.Sleep(getQueryDuration() / 5) // the work that the event caused ends
		var creation taskGroup
		defer creation.wait()
		creation.start(func() {
			time.Sleep(burstCreationDelay)
			b.nas.CreateDataset(fakenas.Dataset{Name: "tank/new"})
		})
		return b.sendBurst(request{path: "pool/dataset?limit=5000", headers: acceptGzip})
	})
	withoutCreation := interleaveRounds(targets, 1, func(b *benchmarkTarget, _ int) float64 {
		return b.sendBurst(request{path: "pool/dataset?limit=5001", headers: acceptGzip})
	})
	label := fmt.Sprintf("A burst of %d identical gzip requests for the full list: the last response, ms", burstRequestCount)
	return []measurement{
		{label, withoutCreation},
		{fmt.Sprintf("The same, with a creation %d ms later", burstCreationDelay.Milliseconds()), withCreation},
	}
}

// sendBurst returns the milliseconds until the last byte. It discards the bodies, which take 300 MB together.
func (b *benchmarkTarget) sendBurst(r request) float64 {
	httpClient.CloseIdleConnections() // each request of each burst opens a connection
	startTime := time.Now()
	runConcurrently(make([]struct{}, scaleInput(burstRequestCount)), func(int, struct{}) {
		httpResponse, err := httpClient.Do(b.newHTTPRequest(context.Background(), r))
		check(err)
		defer httpResponse.Body.Close()
		if coding := httpResponse.Header.Get("Content-Encoding"); httpResponse.StatusCode != http.StatusOK || coding != "gzip" {
			panic(fmt.Errorf("%s returned %d with Content-Encoding=%q for %v", b.name, httpResponse.StatusCode, coding, r))
		}
		must(io.Copy(io.Discard, httpResponse.Body))
	})
	return toMilliseconds(time.Since(startTime))
}
