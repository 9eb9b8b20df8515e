package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

func TestJSONRPCDatasetEvents(t *testing.T) {
	forReleases(t, rpcReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f, _ := startJSONRPCFacade(t, nas)
		s := f.logIn("media")
		first, second := s.subscribe("pool.dataset.query"), s.subscribe("pool.dataset.query")

		nas.CreateDataset(fakenas.Dataset{Name: "tank/media/new", UserProperties: map[string]string{"comments": "secret"}})
		fields := s.requireEvent("added", "tank/media/new")
		s.call("pool.dataset.get_instance", `"tank/media/new"`).requireJSON(jsonText(fields))
		require.NotContains(t, jsonText(fields), "secret")

		nas.UpdateDataset("tank/media", func(d *fakenas.Dataset) { d.Quota = 1 << 40 })
		fields = s.requireEvent("changed", "tank/media")
		require.Equal(t, json.Number("1099511627776"), fields["quota"].(object)["parsed"])
		require.NotContains(t, fields, "children")

		s.call("core.unsubscribe", jsonText(first)).requireJSON("null")
		nas.DestroyDataset("tank/media/new")
		require.Equal(t, `{"jsonrpc":"2.0","method":"collection_update","params":`+
			`{"msg":"removed","collection":"pool.dataset.query","id":"tank/media/new"}}`, s.readNotification().text)

		s.call("core.unsubscribe", jsonText(second)).requireJSON("null")
		nas.CreateDataset(fakenas.Dataset{Name: "tank/media/unsubscribed"})
		f.as("media").waitForStatus("pool/dataset/id/tank%2Fmedia%2Funsubscribed", 200)
		s.subscribe("pool.dataset.query")
		nas.DestroyDataset("tank/media/music")
		s.requireEvent("removed", "tank/media/music")
	})
}

func TestJSONRPCEventsOfTheOtherCollections(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "25.10", fakenas.Sample())
	f, _ := startJSONRPCFacade(t, nas)
	s := f.logIn("media")
	for _, collection := range []string{"pool.query", "alert.list", "replication.query"} {
		s.subscribe(collection)
	}
	nas.Degrade()
	pool := s.requireEvent("changed", 1)
	require.Equal(t, "DEGRADED", pool["status"])
	require.NotContains(t, pool, "topology")

	nas.RaiseAlert(fakenas.Alert{ID: "new", Class: "ScrubPaused", Level: "WARNING"})
	require.NotContains(t, jsonText(s.requireEvent("added", "new")), "secret")
	nas.ClearAlert("new")
	s.requireEvent("removed", "new")

	nas.SetReplicationState(1, "RUNNING")
	task := s.requireEvent("changed", 1)
	require.Equal(t, "RUNNING", task["state"].(object)["state"])
	require.NotContains(t, jsonText(task), "secret")
}

// No request follows the subscription, so the subscriber alone causes the refreshes.
func TestJSONRPCChangesWithoutUpstreamEventArriveAtRefresh(t *testing.T) {
	forReleases(t, []string{"13", "24.10", "27"}, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f, _ := startJSONRPCFacade(t, nas, func(s *app.Settings) { s.MaxAge, s.MinLatency = time.Second, time.Hour })
		s := f.logIn("media")
		s.subscribe("pool.query")
		s.subscribe("pool.dataset.query")
		renameDataset := func(from, to string) {
			nas.Change(func(s *fakenas.State) {
				datasets := slices.Clone(s.Fixture.Datasets)
				for i := range datasets {
					datasets[i].Available /= 2 // as a write outside the scope does
					if datasets[i].Name == from {
						datasets[i].Name = to
					}
				}
				datasets[0].Used++
				s.Fixture.Datasets, s.Fixture.Pools = datasets, slices.Clone(s.Fixture.Pools)
				s.Fixture.Pools[0].Allocated += 1 << 30
			})
		}
		renameDataset("tank/media/films", "tank/media/movies")
		s.requireEvent("removed", "tank/media/films")
		s.requireEvent("added", "tank/media/movies")
		renameDataset("tank/media/movies", "tank/movies")
		s.requireEvent("removed", "tank/media/movies")
	})
}

func TestJSONRPCSubscriptionsEndWhenTheScopeChanges(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	f, file := startJSONRPCFacade(t, nas)
	s := f.logIn("media")
	s.subscribe("alert.list")
	s.subscribe("pool.dataset.query")

	replaceClientsFile(t, file, "clients:\n"+formatClientEntry("media", "    datasets: [tank/media/music]\n"))
	require.JSONEq(t, `{"jsonrpc":"2.0","method":"notify_unsubscribed","params":{"collection":"alert.list","error":
		{"error":13,"errname":"EACCES","reason":"[EACCES] Not authorized","trace":null,"extra":null}}}`, s.readNotification().text)
	require.Regexp(t, `notify_unsubscribed.*"pool.dataset.query".*scope has changed`, s.readNotification().text)
	s.subscribe("pool.dataset.query")
	nas.RaiseAlert(fakenas.Alert{ID: "new", Class: "ScrubPaused", Level: "WARNING"})
	nas.CreateDataset(fakenas.Dataset{Name: "tank/media/outside"})
	nas.CreateDataset(fakenas.Dataset{Name: "tank/media/music/inside"})
	s.requireEvent("added", "tank/media/music/inside")

	s.call("auth.logout", ``).requireJSON("true")
	require.Equal(t, "notify_unsubscribed", s.readNotification().Method)
}

func TestJSONRPCEventReaches200SubscribersOfOneToken(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	f, _ := startJSONRPCFacade(t, nas, func(s *app.Settings) { s.MaxAge = time.Hour })
	sockets := make([]*socket, 200)
	for i := range sockets {
		sockets[i] = f.openSocket()
	}
	for _, s := range sockets {
		s.send("auth.login_with_api_key", `"media"`)
		s.send("core.subscribe", `"pool.dataset.query"`)
	}
	for _, s := range sockets {
		s.readResponse().requireJSON("true")
		s.readResponse().requireResult()
	}
	callCount := countDatasetCalls(nas)
	for i := range 3 {
		name := fmt.Sprint("tank/media/new", i)
		nas.CreateDataset(fakenas.Dataset{Name: name})
		for _, s := range sockets {
			s.requireEvent("added", name)
			s.send("pool.dataset.query", ``) // as Home Assistant does after an event
		}
		for _, s := range sockets {
			require.Contains(t, s.readResponse().names(), name)
		}
	}
	require.Equal(t, callCount, countDatasetCalls(nas))
}

func TestJSONRPCSubscribersCauseFewLoads(t *testing.T) {
	t.Parallel()
	for name, caching := range map[string]option{
		"a fast NAS": func(s *app.Settings) { s.MinLatency = time.Hour }, "no cache": cacheNothing,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nas := startNAS(t, "24.10", fakenas.Sample())
			f := startFacade(t, nas, enableJSONRPC, caching)
			s := f.openSocket()
			s.subscribe("pool.dataset.query")
			startedAt, callCount := time.Now(), countDatasetCalls(nas)
			// Each of these loads wakes the feed, and with a cache they outlast its data's TTL.
			waitUntil(t, "the alerts have been loaded three times", func() bool {
				s.call("alert.list", ``).requireResult()
				return nas.CallLog().Count[fakenas.AlertList] >= 3
			})
			require.LessOrEqual(t, countDatasetCalls(nas)-callCount, int(time.Since(startedAt)/(5*time.Second)))
		})
	}
}

func TestJSONRPCEventsKeepACopyEqualToTheQuery(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		nas := startNAS(rt, "27", fakenas.Sample())
		f := startFacade(rt, nas, enableJSONRPC, cacheAll, allowDatasets("tank/media"))
		s := f.openSocket()
		s.subscribe("pool.dataset.query")
		queryQuotas := func() map[any]string {
			quotas := map[any]string{}
			for _, dataset := range s.call("pool.dataset.query", `[["id","^","tank/media"]]`).requireResult().list() {
				quotas[dataset["id"]] = jsonText(dataset["quota"])
			}
			return quotas
		}
		copied := queryQuotas()

		names := []string{"tank/media", "tank/media/music", "tank/apps"}
		for step := range 20 {
			name := rapid.SampledFrom(names).Draw(rt, "name")
			switch operation := rapid.IntRange(0, 3).Draw(rt, "operation"); {
			case operation == 0 && strings.Count(name, "/") > 1:
				nas.DestroyDataset(name)
				names = slices.DeleteFunc(names, func(other string) bool { return isInSubtrees(other, []string{name}) })
			case operation == 1:
				nas.UpdateDataset(name, func(d *fakenas.Dataset) { d.Quota = int64(step+1) << 30 })
			default:
				names = append(names, fmt.Sprint(name, "/", step))
				nas.CreateDataset(fakenas.Dataset{Name: names[len(names)-1]})
			}
		}
		nas.CreateDataset(fakenas.Dataset{Name: "tank/media/last"})
		for copied["tank/media/last"] == "" {
			e := s.readEvent()
			require.Equal(rt, e.Msg == "added", copied[e.ID] == "", "%s %s", e.Msg, e.ID)
			copied[e.ID] = jsonText(e.Fields["quota"])
			if e.Msg == "removed" {
				delete(copied, e.ID)
			}
		}
		require.Equal(rt, queryQuotas(), copied)
	})
}
