package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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

func TestJSONRPCSubscriptionsFollowTheScope(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	f, file := startJSONRPCFacade(t, nas)
	s := f.logIn("media")
	s.subscribe("alert.list")
	s.subscribe("pool.dataset.query")

	replaceClientsFile(t, file, "clients:\n"+formatClientEntry("media", "    datasets: [tank/media/music]\n"))
	require.JSONEq(t, `{"jsonrpc":"2.0","method":"notify_unsubscribed","params":{"collection":"alert.list","error":
		{"error":13,"errname":"EACCES","reason":"[EACCES] Not authorized","trace":null,"extra":null}}}`, s.readNotification().text)
	s.subscribe("pool.dataset.query") // it returns when the new scope's feed has its baseline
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
