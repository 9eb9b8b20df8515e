package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

func TestReadinessRecoversWithoutRequests(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		nas.Change(func(s *fakenas.State) { s.Fault = fakenas.Starting })
		f := startFacade(t, nas)
		f.waitForLog("status 502")
		f.get("/readyz").requireError(503, "TrueNAS")
		nas.Change(func(s *fakenas.State) { s.Fault = "" })
		f.waitForStatus("/readyz", 200)
	})
}

func TestHungUpstreamIsNotReady(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, cacheNothing, withMetrics, func(s *app.Settings) { s.Timeout = time.Second })
		f.waitForStatus("/readyz", 200)
		releaseCalls := blockCalls(t, nas, func(fakenas.Call) bool { return true })
		f.waitForStatus("pool", 504)
		f.waitForStatus("/readyz", 503)
		require.Contains(t, f.scraper().get("/metrics").requireOK().body, "\ntruenas_facade_nas_up 0\n")
		releaseCalls()
		f.waitForStatus("/readyz", 200)
	})
}

func TestHungUpstreamIsNotReadyWithKeyThatLacksPools(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		nas.Change(func(s *fakenas.State) { s.Roles, s.Allowlist = []string{"DATASET_READ"}, []string{"GET /pool/dataset"} })
		f := startFacade(t, nas, cacheNothing, func(s *app.Settings) { s.Timeout, s.Allow.Routes = time.Second, []string{"pool/dataset"} })
		f.waitForStatus("/readyz", 200)
		releaseCalls := blockCalls(t, nas, func(fakenas.Call) bool { return true })
		f.waitForStatus("pool/dataset", 504)
		f.waitForStatus("/readyz", 503)
		releaseCalls()
		f.waitForStatus("/readyz", 200)
	})
}

func TestHungListingsAffectNeitherReadinessNorTheCacheNorOtherListings(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		const roundCount, hungCount = 2, 6 // more than the 10 slots of a connection
		for index := range roundCount * hungCount {
			addFiles(nas, fakenas.File{Path: fmt.Sprintf("/mnt/tank/hung%d/pipe", index), Type: fakenas.FIFO})
		}
		f := startFacade(t, nas, cacheAll, func(s *app.Settings) { s.Timeout = 3 * time.Second })
		f.get("pool/dataset").requireOK()
		for round := range roundCount {
			var waits []func() response
			for index := range hungCount {
				waits = append(waits, f.sendAsync("POST", listdirPath, pathBody(fmt.Sprint("/mnt/tank/hung", round*hungCount+index))))
			}
			for _, wait := range waits {
				wait().requireError(504, "")
			}
		}
		f.listdir("/mnt/tank/media").requireOK()
		f.get("pool/dataset").requireOK()
		require.Equal(t, 1, countDatasetCalls(nas))
		require.NotContains(t, f.log.String(), "TrueNAS is not usable")
		hungCalls := slices.DeleteFunc(nas.CallLog().Calls, func(c fakenas.Call) bool { return c.Method != fakenas.Listdir || !strings.Contains(c.Path, "hung") })
		require.Len(t, hungCalls, roundCount*hungCount, "no listing is resent")
	})
}

func TestSocketThatStopsRespondingWithoutAResetIsReplaced(t *testing.T) {
	forReleases(t, rpcReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, cacheNothing, func(s *app.Settings) { s.PingInterval = 500 * time.Millisecond })
		f.get("pool").requireOK()
		nas.StallConnections()
		f.get("pool").requireOK() // its call moves to the new connection
		f.waitForLog("no response to a ping")
		f.waitForStatus("/readyz", 200)
	})
}

func TestNASThatSendsNoPongIsNotReadyUntilItResponds(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	f := startFacade(t, nas, cacheAll, func(s *app.Settings) { s.PingInterval, s.Timeout = 300*time.Millisecond, 2*time.Second })
	f.waitForStatus("pool", 200)
	nas.Change(func(s *fakenas.State) { s.Fault = fakenas.Mute })
	f.waitForLog("no response to a ping on any connection")
	f.get("/readyz").requireError(503, "did not respond")
	nas.Change(func(s *fakenas.State) { s.Fault = "" })
	f.waitForStatus("/readyz", 200)
}

func TestLatePongsDoNotRepeatASlowQuery(t *testing.T) {
	t.Parallel()
	const pingInterval = 300 * time.Millisecond
	nas := startNAS(t, "25.04", fakenas.Sample())
	nas.Change(func(s *fakenas.State) { s.DelayPongs, s.Latency.Walk = true, 6*pingInterval })
	f := startFacade(t, nas, func(s *app.Settings) { s.PingInterval = pingInterval })
	f.get("pool/dataset").requireOK()
	require.Equal(t, []int{1, 1}, []int{countDatasetCalls(nas), len(nas.CallLog().Logins)})
}

func TestResetRESTConnectionIsRetried(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", fakenas.Sample())
	nas.ResetRESTConnections(1) // on a new connection, where net/http does not retry
	f := startFacade(t, nas, cacheNothing)
	f.get("pool").requireOK()
	f.get("pool/dataset").requireOK()
	nas.ResetRESTConnections(1) // nor does it retry a POST
	f.listdir("/mnt/tank").requireOK()
	require.NotContains(t, f.log.String(), `"level":"warn"`)
}

func TestSocketThatClosesAfterSubscriptionIsReconnectedWithoutRequests(t *testing.T) {
	t.Parallel()
	for range 5 {
		nas := startNAS(t, "26", fakenas.Sample())
		nas.CloseAfterSubscription(fakenas.DatasetQuery, 1)
		f := startFacade(t, nas)
		waitUntil(t, "a second session subscribes", func() bool {
			return len(nas.CallLog().Logins) > 1 && nas.SubscriberCount(fakenas.DatasetQuery) == 1
		})
		f.waitForStatus("/readyz", 200)
		f.stop()
	}
}

func TestShutdownLogsNoWarning(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		var isLoading atomic.Bool
		blockCalls(t, nas, func(c fakenas.Call) bool { return isDatasetCall(c) && !isLoading.Swap(true) })
		f := startFacade(t, nas)
		f.get("pool").requireOK()
		f.listdir("/mnt/tank").requireOK()
		waitUntil(t, "the dataset query is in flight", isLoading.Load)
		f.stop()
		require.NotContains(t, f.log.String(), `"level":"warn"`)
	})
}
