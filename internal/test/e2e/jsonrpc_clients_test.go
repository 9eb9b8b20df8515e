package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// Each replay sends what the client in docs/dashboards.md sends, and checks what it reads.
var jsonrpcReplays = map[string]func(*testing.T, *facade, fakenas.Release){
	"midclt": replayMidclt, "api_client_golang": replayGoClient, "Homepage": replayHomepageVersion2,
	"aiotruenas": replayAiotruenas, "MCP": replayMCPServer, "Terraform": replayTerraformProvider,
}

func TestJSONRPCClients(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, release fakenas.Release) {
		for name, replay := range jsonrpcReplays {
			t.Run(name, func(t *testing.T) {
				f, _ := startJSONRPCFacade(t, nas)
				replay(t, f, release)
			})
		}
	})
}

const plainKeyLogin = `{"mechanism":"API_KEY_PLAIN","username":"anyone","api_key":"media"}`

func replayMidclt(t *testing.T, f *facade, _ fakenas.Release) {
	s := f.with("Origin", f.url).openSocket()
	s.call("core.set_options", `{"legacy_jobs":false,"private_methods":false,"py_exceptions":false}`).requireResult()
	// It subscribes before each call until that succeeds, and tolerates no other error.
	s.call("core.subscribe", `"core.get_jobs"`).requireNotAuthenticated()
	require.Contains(t, s.call("auth.mechanism_choices", ``).requireResult().body, "API_KEY_PLAIN")
	require.Contains(t, s.call("auth.login_ex", plainKeyLogin).requireResult().body, `"response_type":"SUCCESS"`)
	s.subscribe("core.get_jobs")
	require.Equal(t, mediaDatasets, s.call("pool.dataset.query", `[],{"select":["name"]}`).names())
	require.Contains(t, s.call("user.query", ``).text, `"trace":null,"extra":null`)
}

func replayGoClient(t *testing.T, f *facade, _ fakenas.Release) {
	s := f.logIn("media")
	s.call("core.ping", ``).requireJSON(`"pong"`)
	s.subscribe("core.get_jobs")
	require.Equal(t, []string{"tank"}, s.call("pool.query", ``).names())
}

func replayHomepageVersion2(t *testing.T, f *facade, _ fakenas.Release) {
	info := decode[object](t, f.logIn("media").call("system.info", ``).requireResult().body)
	require.Len(t, info["loadavg"], 3)
	require.Contains(t, info, "uptime_seconds")
	alerts := f.logIn("media").call("alert.list", ``).requireResult().list()
	require.Equal(t, []string{"false", "false", "true"}, joinFieldsOfEach(t, alerts, "dismissed"))
	pools := f.logIn("media").call("pool.query", ``).requireResult().list()
	require.Equal(t, []string{"tank true"}, joinFieldsOfEach(t, pools, "name", "healthy"))
	roots := selectRootDatasets(f.logIn("media").call("pool.dataset.query", ``).requireResult().list())
	require.Regexp(t, `^tank \d+ \d+$`, joinFields(t, roots[0], "name", "used.parsed", "available.parsed"))
}

func replayAiotruenas(t *testing.T, f *facade, _ fakenas.Release) {
	s := f.logIn("media")
	require.Equal(t, "media", decode[object](t, s.call("auth.me", ``).requireResult().body)["pw_name"])
	s.call("core.set_options", `{"private_methods":true}`).requireResult()
	require.Contains(t, decode[object](t, s.call("system.info", ``).requireResult().body), "hostname")
	for _, method := range []string{"pool.query", "pool.dataset.query", "alert.list", "replication.query"} {
		require.NotEmpty(t, s.call(method, ``).requireResult().list())
	}
	for _, collection := range []string{"pool.query", "alert.list", "replication.query"} {
		s.subscribe(collection)
	}
	s.call("boot.get_state", ``).requireNotAuthorized()
	s.call("core.subscribe", `"service.query"`).requireNotAuthorized()
}

func replayMCPServer(t *testing.T, f *facade, _ fakenas.Release) {
	versions := decode[[]string](t, f.get("/api/versions").requireOK().body)
	s, status := f.upgrade("/api/" + versions[len(versions)-1])
	require.Equal(t, 101, status)
	require.Contains(t, s.call("auth.login_ex", plainKeyLogin).requireResult().body, `"response_type":"SUCCESS"`)
	s.subscribe("core.get_jobs")
	require.Equal(t, []string{"tank"}, s.call("pool.query", `[],{}`).names())
	s.call("pool.is_upgraded", `1`).requireNotAuthorized()
	for _, properties := range []string{`["used","available"]`, `["used","referenced","quota","refquota"]`} {
		datasets := s.call("pool.dataset.query", `[["pool","=","tank"]],{"extra":{"retrieve_children":true,"properties":`+properties+`}}`)
		require.Equal(t, mediaDatasets, datasets.names())
		require.Regexp(t, `^FILESYSTEM \d+$`, joinFields(t, datasets.requireResult().list()[1], "type", "used.parsed"))
	}
}

func replayTerraformProvider(t *testing.T, f *facade, release fakenas.Release) {
	s := f.openSocket()
	require.NotContains(t, s.call("auth.mechanism_choices", ``).requireResult().body, "SCRAM")
	s.call("auth.login_with_api_key", `"media"`).requireJSON("true")
	require.Regexp(t, `^"\d+\.\d+`, s.call("system.version_short", ``).requireResult().body)
	require.Equal(t, []string{"tank"}, s.call("pool.query", `[["name","=","tank"]]`).names())
	s.call("pool.dataset.get_instance", `"tank"`).requireResult()
	dataset := decode[object](t, s.call("pool.dataset.get_instance", `"tank/media"`).requireResult().body)
	require.Equal(t, "tank/media FILESYSTEM /mnt/tank/media", joinFields(t, dataset, "id", "type", "mountpoint"))
	guids := s.call("pool.dataset.query", `[["id","=","tank/media"]],{"extra":{"properties":["guid"],"retrieve_children":false}}`)
	require.Equal(t, release.AnyProperty, strings.Contains(guids.requireResult().body, `"guid":{`))
	s.call("pool.dataset.get_instance", `"tank/apps"`).requireError(-32602, 22, "[ENOENT]")
}
