package truenas

import (
	"context"
	"encoding/json/jsontext"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

func TestLostConnectionEmitsOneGapAndReconnectsWithoutCalls(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		n.dropConnections()
		require.Equal(t, []Event{{Type: Gap}}, n.takeEvents())
		requireKind(t, Unreachable, n.client.Health())
		synctest.Sleep(time.Second)
		require.Nil(t, n.client.Health())
		n.sendEvent("tank/a")
		require.Equal(t, []Event{{Type: Removed, ID: "tank/a"}}, n.takeEvents())
		require.Equal(t, 1, n.countCalls(poolQuery.Name))
	})
}

func TestSocketThatClosesRightAfterSubscriptionIsReconnected(t *testing.T) {
	for range 100 {
		runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
			n.update(func() {
				n.onSubscribe = func(s *fakeSession) {
					n.update(func() { n.onSubscribe = nil })
					_ = s.conn.CloseNow()
				}
			})
			n.call(poolRequest) //nolint:errcheck // it may fail or be retried
			synctest.Sleep(5 * time.Second)
			require.Nil(t, n.client.Health())
			require.Equal(t, []int{2, 1}, []int{n.countLogins(), n.countSessions()})
		})
	}
}

func TestUpgradeFromRESTIsFollowedWithAGap(t *testing.T) {
	runWithNAS(t, REST, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		n.update(func() { n.protocol = JSONRPC })
		require.Nil(t, n.call(poolRequest))
		require.Equal(t, []Event{{Type: Gap}}, n.takeEvents())
	})
}

func TestSubscribeIfExists(t *testing.T) {
	const collection = "zfs.resource.list"
	for _, exists := range []bool{false, true} {
		runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
			if !exists {
				n.update(func() { n.denied = []string{collection} })
			}
			events := make(chan Event, 10)
			n.client.SubscribeIfExists(collection, "DATASET_READ", func(event Event) { events <- event })
			require.Nil(t, n.call(poolRequest))
			synctest.Sleep(9 * time.Minute)
			require.Equal(t, 1, n.countLogins())
			require.Empty(t, n.takeEvents())
			require.Equal(t, 1, n.logs.Len(), "only that the key is accepted")

			n.sendNotification("collection_update", `{"msg": "added", "collection": "zfs.resource.list", "id": "tank/a"}`)
			synctest.Wait()
			n.dropConnections()
			synctest.Wait()
			if exists {
				require.Equal(t, []Event{{Type: Added, ID: "tank/a"}, {Type: Gap}}, []Event{<-events, <-events})
			}
			require.Empty(t, events)
		})
	}
}

func TestEndedSubscriptionIsAGapAndIsRenewedByTheNextCall(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		n.sendNotification("notify_unsubscribed", `{"collection": "pool.dataset.query", "error": null}`)
		require.Equal(t, []Event{{Type: Gap}}, n.takeEvents())
		require.Nil(t, n.call(datasetRequest))
		require.Equal(t, 2, n.countCalls("core.subscribe"))
	})
}

func TestCloseLogsNoWarningAndEndsCalls(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		time.AfterFunc(time.Second, n.client.Close)
		for _, r := range []Request{newListdirRequest("/hang"), poolRequest} {
			_, err := n.client.Call(t.Context(), r, (*jsontext.Decoder).SkipValue)
			require.Equal(t, context.Canceled, err)
		}
		require.Empty(t, n.logs.FilterLevelExact(zap.WarnLevel).All())
		require.Empty(t, n.takeEvents())
	})
}

func TestParseNotification(t *testing.T) {
	for params, expected := range map[string]notification{
		`{"msg":"changed","collection":"c","id":12,"fields":{"a":1}}`: {"c", Event{Changed, "12", jsontext.Value(`{"a":1}`)}},
		`{"msg":"removed","collection":"c","id":"caf\u00e9"}`:         {"c", Event{Type: Removed, ID: "café"}},
		`{"msg":"added","collection":"c"}`:                            {"c", Event{Type: Added}},
		`{"msg":"renamed","collection":"c"}`:                          newGap("c"),
		`[]`:                                                          newGap(""),
	} {
		require.Equal(t, expected, parseNotification(&message{Method: "collection_update", Params: jsontext.Value(params)}))
	}
	require.Equal(t, newGap(""), parseNotification(&message{Method: "unknown"}))
}

func TestOversizedEventBecomesAGap(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		n.sendEvent(strings.Repeat("x", 5<<20))
		require.Equal(t, []Event{{Type: Gap}}, n.takeEvents())
		require.Nil(t, n.client.Health())
	})
}

func TestKeyCheckOnABusyNASKeepsTheConnectionWithoutAGap(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		n.update(func() { n.delays["auth.me"] = 2 * testTimeout })
		synctest.Sleep(10*time.Minute + time.Second)
		n.sendEvent("tank/a")
		synctest.Sleep(testTimeout)
		require.Equal(t, []Event{{Type: Removed, ID: "tank/a"}}, n.takeEvents())
		require.Equal(t, []int{2, 1}, []int{n.countLogins(), n.countSessions()})
	})
}
