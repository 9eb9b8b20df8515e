package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// The tests in this file and in listdir_test.go are the behaviour that every release shares.

func TestKubeAppsPickersWork(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, r fakenas.Release) {
		f := startFacade(t, nas)
		pools := f.get("pool").requireSchema("Pool").list()
		require.Equal(t, []any{"tank", "ONLINE", true}, []any{pools[0]["name"], pools[0]["status"], pools[0]["healthy"]})
		free, hasFree := pools[2]["free"]
		require.Nil(t, free, "an offline pool has no size")
		require.True(t, hasFree, "the picker handles null, also on CORE, but not an absent field")
		require.Equal(t, r.PoolSizes, pools[0]["size"] != nil)

		root := f.get("pool/dataset?pool=tank").requireSchema("Dataset").list()[0]
		require.Equal(t, "tank", root["name"])
		require.Len(t, walkAsPicker(t, root), 16)

		require.Subset(t, f.listdir("/mnt").requireSchema("DirectoryEntry").names(), []string{"tank", "fast"})
		entry := f.listdir("/mnt/tank/apps").list()[0]
		require.Equal(t, []any{"nextcloud", "/mnt/tank/apps/nextcloud", "DIRECTORY", false}, []any{entry["name"], entry["path"], entry["type"], entry["acl"]})
	})
}

// walkAsPicker reads what the dataset picker reads without checking, and returns the names.
func walkAsPicker(t *testing.T, dataset object) []string {
	require.IsType(t, false, dataset["encrypted"])
	require.IsType(t, "", dataset["available"].(object)["value"])
	require.IsType(t, false, dataset["readonly"].(object)["parsed"])
	names := []string{dataset["name"].(string)}
	for _, child := range dataset["children"].([]any) {
		names = append(names, walkAsPicker(t, child.(object))...)
	}
	return names
}

func TestRequestsOfKnownClientsWork(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, r fakenas.Release) {
		nas.Change(func(s *fakenas.State) { s.FullAdmin = r.SnapshotCountNeedsWrite })
		f := startFacade(t, nas, cacheAll)
		require.Len(t, f.get("pool/dataset").list(), 21)
		require.Len(t, f.as("a key of its own").get("pool").list(), 3)
		require.Len(t, f.with("Content-Type", "application/json").get("pool/").list(), 3)
		require.Len(t, f.do("GET", "pool/dataset", "{}").list(), 21)
		require.Len(t, f.do("GET", "pool/dataset", "\r\n").list(), 21)
		require.Len(t, f.get("pool?limit=0&offset=0&count=false&sort=").list(), 3)
		require.NotEmpty(t, f.with("Content-Type", "application/x-www-form-urlencoded").do("POST", listdirPath+"/", pathBody("/mnt")).list())
		require.Equal(t, []string{"tank", "fast"}, f.do("GET", "pool/dataset/", `{"query-options":{"extra":{"flat":false}},"query-filters":[]}`).names())
		require.Equal(t, []string{"tank/app"}, f.do("GET", "pool/dataset", `{"query-filters":[["name","=","tank/app"]],"query-options":{}}`).names())
		for path, expected := range map[string][]string{
			"pool/dataset?id=tank/media/photos":          {"tank/media/photos"},
			"pool/dataset?id=tank%2Fmedia%2Fphotos":      {"tank/media/photos"},
			"pool/dataset?type=VOLUME":                   {"fast/vms/builder", "fast/vms/router"},
			"pool/dataset?extra.retrieve_children=false": {"tank", "fast"},
			"pool?name=old+backup":                       {"old backup"},
			"pool?name=old%20backup":                     {"old backup"},
		} {
			require.Equal(t, expected, f.get(path).names(), path)
		}
		const agent = `pool/dataset?extra.flat=true&extra.retrieve_user_props=false&extra.snapshots_count=true&extra.properties=["used","available","quota","refquota"]`
		a := f.get(agent)
		require.Equal(t, a.body, f.get(strings.NewReplacer(`"`, "%22", "[", "%5B", "]", "%5D").Replace(agent)).body)
		fields := []string{"id", "name", "pool", "type", "mountpoint", "children", "used", "available", "quota", "refquota"}
		if r.Extras {
			fields = append(fields, "snapshot_count")
		}
		require.ElementsMatch(t, fields, keys(a.list()[0]))
		require.ElementsMatch(t, fields, keys(a.list()[0]["children"].([]any)[0].(object)))
		require.Equal(t, 2, countDatasetCalls(nas), "the tree, and the tree with snapshot counts")
	})
}

func TestSnapshotCountLimitOf2504IsNamed(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "25.04", fakenas.Sample()))
	f.get("pool/dataset?extra.snapshots_count=true").requireError(502, "TrueNAS 25.04 does not return snapshot_count")
	f.get("pool/dataset").requireOK()
	f.get("/readyz").requireOK()
}

func keys(o object) (names []string) {
	for name := range o {
		names = append(names, name)
	}
	return names
}

func TestRedactedFieldsAreNeverServed(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas)
		for _, path := range []string{"pool", "pool/dataset", "pool/dataset?extra.retrieve_user_props=true&extra.properties=comments,user_properties"} {
			body := f.get(path).requireOK().body
			for _, redacted := range []string{"secret", "encryptkey", "org.example", ".system"} {
				require.NotContains(t, body, redacted, path)
			}
		}
		require.Contains(t, f.get("pool").body, "EXAMPLE_2TB", "the rest of unavail_disk is published")
		f.get("pool/dataset?id=tank/apps&select=managedby.value,quota_warning.value").requireJSON(`[{"managedby":{"value":"kubeapps"},"quota_warning":{"value":"80"}}]`)
		f.get("pool/dataset?user_properties__rin=org.example:passphrase").requireJSON(`[]`)
		for path, named := range map[string]string{
			"pool?encryptkey__regex=^s":                               "encryptkey",
			"pool?sort=encryptkey_path":                               "encryptkey_path",
			"pool?topology.data.*.children.*.unavail_disk.serial":     "serial",
			"pool/dataset?comments.value__regex=^s":                   "comments",
			"pool/dataset?children.*.comments.value=x":                "comments",
			`pool/dataset?select=user_properties.org%5C.example:team`: "example:team",
			"pool/dataset?extra.properties=keylocation":               "keylocation",
			"pool/dataset?extra.exclude_internal_datasets=false":      "exclude_internal_datasets",
			"pool/dataset?extra.snapshots=true":                       "snapshots",
		} {
			f.get(path).requireError(400, named)
		}
		f.do("GET", "pool", `{"options":{"select":[["encryptkey","name"]]}}`).requireError(400, "encryptkey")
	})
}

func TestAllowedUserPropertiesArePublished(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, r fakenas.Release) {
		f := startFacade(t, nas, func(s *app.Settings) { s.Allow.UserProperties = []string{"Comments", " org.example:t*"} })
		f.get("pool/dataset?comments.value__rin=note&select=name,comments.value").requireJSON(`[{"name":"tank/apps","comments":{"value":"secret note"}}]`)
		require.NotContains(t, f.get("pool/dataset").body, "passphrase\":{")
		if r.Extras {
			require.Equal(t, []string{"tank/apps"}, f.get(`pool/dataset?user_properties.org%5C.example:team.value=platform`).names())
		}
	})
}

func TestIsUpgradedIsPresentOnlyWhenRequested(t *testing.T) {
	forReleases(t, allReleases[1:], func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas)
		require.NotContains(t, f.get("pool").list()[0], "is_upgraded")
		require.Equal(t, true, f.get("pool?extra.is_upgraded=True").list()[0]["is_upgraded"])
		f.get("pool?is_upgraded=true&count=true").requireJSON("3")
	})
}

func TestClientInputIsNotForwardedUpstream(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, r fakenas.Release) {
		nas.Change(func(s *fakenas.State) { s.FullAdmin = r.SnapshotCountNeedsWrite })
		f := startFacade(t, nas, cacheAll).with("Authorization", "Bearer mine", "Cookie", "mine", "X-Forwarded-For", "mine", "User-Agent", "mine")
		require.Empty(t, f.get("pool/dataset?name=mine&sort=id&extra.snapshots_count=1").requireOK().header.Get("Server"))
		f.do("POST", listdirPath, `{"path":"/mnt/tank","filters":[["name","=","mine"]]}`).requireJSON(`[]`)
		f.get("pool").requireOK()
		f.get("pool/dataset").requireOK()
		before := nas.CallLog()
		require.NotContains(t, jsonText(before.Calls), "mine")
		require.Equal(t, r.JSONRPC, before.Calls[0].Header == nil, "JSON-RPC is used wherever it exists")

		for _, request := range []string{
			"GET system/info", "GET pool/id/1", "GET pool/dataset/id/tank", "GET filesystem/listdir", "POST filesystem/stat", "GET pool%2Fdataset",
			"POST pool", "PUT pool/dataset", "DELETE pool/dataset", "PATCH pool", "OPTIONS pool", "PROPFIND pool", "GET pool/../system/info",
			"GET /", "GET /api/v2.0/system/info", "GET /api/current", "GET /websocket", "GET /metrics", "POST /healthz", "GET /truenas/docs/other.js",
		} {
			method, path, _ := strings.Cut(request, " ")
			f.do(method, path, "").requireError(401, "not exposed")
		}
		require.Equal(t, before.Count, nas.CallLog().Count)
	})
}

func TestUnexpectedUpstreamValuesAreProjectedOntoAllowlist(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		nas.Change(func(s *fakenas.State) {
			s.Fixture.Recorded = map[string][]byte{
				fakenas.PoolQuery: []byte(`[{"name":"2024","new":"secret","size":18446744073709551615,"free":"n/a","status":{"k":"secret"},"path":["secret"],
					"scan":{"percentage":100.44,"new":{"k":"secret"},"end_time":{"$date":1,"k":"secret"}},"autotrim":"secret",
					"topology":{"data":[{"children":[{"unavail_disk":{"serial":"secret","name":"sda"}},"secret"]}],"new":[]}}]`),
				fakenas.DatasetQuery: []byte(`[{"name":"p/a/b"},{"name":"p","children":[]},{"name":"p/a","used":{"parsed":{"k":"secret"}},"children":null}]`),
			}
		})
		f := startFacade(t, nas)
		f.get("pool?name=2024").requireJSON(`[{"name":"2024","allocated":null,"size":18446744073709551615,"free":"n/a","scan":{"percentage":100.44,"end_time":{"$date":1}},
			"topology":{"data":[{"children":[{"unavail_disk":{"name":"sda"}},null]}]}}]`)
		f.get("pool/dataset?extra.flat=false").requireJSON(`[{"name":"p","children":[{"name":"p/a","used":{},"children":[{"name":"p/a/b"}]}]}]`)
	})
}
