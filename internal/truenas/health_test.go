package truenas

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHungUpstreamIsUnhealthyAndProbedOneAtATime(t *testing.T) {
	for _, r := range []Request{datasetRequest, newListdirRequest("/hang")} {
		runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
			require.Nil(t, n.call(poolRequest))
			n.update(func() { n.delays[poolQuery.Name], n.delays[datasetQuery.Name] = time.Hour, time.Hour })
			for range 5 {
				n.startCall(r, testTimeout)
				synctest.Sleep(time.Second)
			}
			synctest.Sleep(2*testTimeout - 5*time.Second)
			requireKind(t, Timeout, n.client.Health())
			require.Equal(t, 2, n.countCalls(poolQuery.Name))

			n.update(func() { clear(n.delays) })
			synctest.Sleep(time.Second)
			require.Nil(t, n.client.Health())
		})
	}
}

func TestForbiddenProbeDoesNotHideHungUpstream(t *testing.T) {
	runWithNAS(t, REST, func(t *testing.T, n *fakeNAS) {
		n.update(func() { n.denied = []string{poolQuery.Name} })
		require.Nil(t, n.call(datasetRequest))
		n.update(func() { n.delays[datasetQuery.Name] = time.Hour })
		requireKind(t, Timeout, n.call(datasetRequest))
		synctest.Sleep(testTimeout)
		requireKind(t, Timeout, n.client.Health())
	}, func(c *Config) { c.ProbeRequests = []Request{poolRequest, datasetRequest} })
}

func TestStatusOfOneRouteLeavesHealthAlone(t *testing.T) {
	for status, body := range map[int]string{404: "404: Not Found", 500: "500 Internal Server Error", 502: "<html>"} {
		runWithNAS(t, REST, func(t *testing.T, n *fakeNAS) {
			require.Nil(t, n.call(poolRequest))
			n.update(func() {
				n.intercept = func(w http.ResponseWriter, r *http.Request) bool {
					isDatasetRoute := r.URL.Path == restBasePath+datasetQuery.Path
					if isDatasetRoute {
						http.Error(w, body, status)
					}
					return isDatasetRoute
				}
			})
			require.NotNil(t, n.call(datasetRequest))
			require.Equal(t, 2, n.countCalls(poolQuery.Name))
			require.Zero(t, n.logs.FilterMessage("TrueNAS is not usable").Len(), status)
		})
	}
}

func TestLateResponseDoesNotRestoreHealthOfDeletedKey(t *testing.T) {
	runWithNAS(t, REST, func(t *testing.T, n *fakeNAS) {
		n.update(func() { n.delays[datasetQuery.Name] = 5 * time.Second })
		slowCall := n.startCall(datasetRequest, testTimeout)
		synctest.Sleep(time.Second)
		n.update(func() { n.key = "another" })
		requireKind(t, KeyRefused, n.call(poolRequest))
		require.Nil(t, <-slowCall)
		requireKind(t, KeyRefused, n.client.Health())
	})
}

func TestSlowQueryAndHungListingLeaveHealthAlone(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		n.update(func() { n.delays[datasetQuery.Name] = 4 * testTimeout })
		slowCall := n.startCall(datasetRequest, 5*testTimeout)
		err := <-n.startCall(newListdirRequest("/hang"), 2*testTimeout)
		requireKind(t, Timeout, err)
		require.True(t, err.Hung)
		require.Nil(t, <-slowCall)
		require.Equal(t, 3, n.countCalls(poolQuery.Name), "each caused one probe")
		require.Zero(t, n.logs.FilterMessage("TrueNAS is not usable").Len())
	})
}

func TestLatePongsDoNotEndACallBeforeItsDeadline(t *testing.T) {
	for _, r := range []Request{datasetRequest, newListdirRequest("/mnt")} {
		runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
			require.Nil(t, n.call(poolRequest))
			n.update(func() { n.isMute, n.delays[r.Method.Name] = true, 55*time.Second })
			require.Nil(t, n.call(r))
			require.Equal(t, 1, n.countCalls(r.Method.Name))
			require.Empty(t, n.takeEvents())
		})
	}
}

func TestSilentSocketIsReplacedWithin20Seconds(t *testing.T) {
	for offset := range 5 {
		runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
			require.Nil(t, n.call(poolRequest))
			synctest.Sleep(time.Minute + time.Duration(offset)*time.Second)
			n.silenceSessions()
			start := time.Now()
			require.Nil(t, <-n.startCall(poolRequest, 5*testTimeout), "the call moves to the new connection")
			require.LessOrEqual(t, time.Since(start), 20*time.Second)
			require.Equal(t, []Event{{Type: Gap}}, n.takeEvents())
			require.Equal(t, []int{2, 1}, []int{n.countLogins(), n.countSessions()})
			require.EqualValues(t, 1, n.client.ConnectionEpoch())
			require.Nil(t, n.client.Health())
		})
	}
}

func TestIdleSilentSocketsAreReplaced(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		requests := []Request{poolRequest, newListdirRequest("/mnt"), newBulkRequest("/mnt")}
		for _, r := range requests {
			require.Nil(t, n.call(r))
		}
		n.silenceSessions()
		synctest.Sleep(20 * time.Second)
		require.Equal(t, []Event{{Type: Gap}}, n.takeEvents())
		for _, r := range requests {
			require.Nil(t, <-n.startCall(r, time.Second))
		}
	})
}

func TestBusyNASKeepsItsConnectionAndGetsNoRepeatedQuery(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		n.update(func() {
			n.isMute, n.delays[datasetQuery.Name], n.delays[poolQuery.Name] = true, 4*testTimeout, 4*testTimeout
		})
		slowCall := n.startCall(datasetRequest, 5*testTimeout)
		synctest.Sleep(testTimeout + 20*time.Second)
		requireKind(t, Timeout, n.client.Health())
		require.Nil(t, <-slowCall)
		n.update(func() { n.isMute = false })
		synctest.Sleep(time.Minute)
		require.Equal(t, []int{1, 1}, []int{n.countCalls(datasetQuery.Name), n.countLogins()})
		require.Empty(t, n.takeEvents())
	})
}

func TestConnectionEpochIncreasesOnlyAfterALoss(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		for range maxConcurrentCalls + 1 { // they fill the slots, so that the connection is replaced
			requireKind(t, Timeout, n.call(newBulkRequest("/hang")))
		}
		synctest.Sleep(time.Hour)
		require.Nil(t, n.call(poolRequest))
		require.Zero(t, n.client.ConnectionEpoch())

		for _, outage := range []func(http.ResponseWriter, *http.Request) bool{
			func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) },
			func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(502); return true },
		} {
			epoch := n.client.ConnectionEpoch()
			n.update(func() { n.intercept = outage })
			n.dropConnections()
			requireKind(t, Unreachable, n.call(poolRequest))
			synctest.Sleep(time.Minute)
			require.Equal(t, epoch, n.client.ConnectionEpoch())
			n.update(func() { n.intercept = nil })
			synctest.Sleep(10 * time.Second)
			require.Equal(t, epoch+1, n.client.ConnectionEpoch())
		}
	})
}
