package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

var (
	// The token media has every route for one subtree, and the token pools only the route pool.
	mediaEntry = formatClientEntry("media", "    datasets: [tank/media]\n    routes: "+jsonText(resource.ListRoutes(false))+"\n")
	poolsEntry = formatClientEntry("pools", "    routes: [pool]\n")

	mediaDatasets = []string{"tank", "tank/media", "tank/media/films", "tank/media/music", "tank/media/photos"}
)

// startJSONRPCFacade also returns the path of its clients file.
func startJSONRPCFacade(t *testing.T, nas *fakenas.NAS, options ...option) (*facade, string) {
	file := writeFile(t, "clients:\n"+mediaEntry+poolsEntry)
	return startFacade(t, nas, append([]option{enableJSONRPC, cacheAll, clientsFile(file)}, options...)...), file
}

func replaceClientsFile(t *testing.T, file, content string) {
	require.NoError(t, os.WriteFile(file+".next", []byte(content), 0o600))
	require.NoError(t, os.Rename(file+".next", file))
}

func TestJSONRPCResultsEqualRESTResponses(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, release fakenas.Release) {
		f, _ := startJSONRPCFacade(t, nas)
		s, rest := f.logIn("media"), f.as("media")
		for _, c := range []struct{ method, params, target string }{
			{"pool.query", ``, "pool"},
			{"pool.query", `[["name","=","fast"]],{"count":true}`, "pool?name=fast&count=true"},
			{"pool.get_instance", `1`, "pool/id/1"},
			{"pool.dataset.query", `null,null`, "pool/dataset"},
			{"pool.dataset.query", `[],{"extra":{"flat":false}}`, "pool/dataset?extra.flat=false"},
			{"pool.dataset.query", `[["id","^","tank/m"]],{"order_by":["-name"],"limit":2}`, "pool/dataset?id__regex=^tank/m&sort=-name&limit=2"},
			{"pool.dataset.get_instance", `"tank/media",{"extra":{"retrieve_children":false}}`, "pool/dataset/id/tank%2Fmedia?extra.retrieve_children=false"},
			{"system.info", ``, "system/info"},
			{"system.version", ``, "system/version"},
			{"alert.list", ``, "alert/list"},
			{"replication.query", `[["enabled","=",true]]`, "replication?enabled=true"},
		} {
			require.Equal(t, rest.get(c.target).requireOK().body, s.call(c.method, c.params).requireResult().body, c.target)
		}
		s.call("filesystem.listdir", `"/mnt/tank/media"`).requireJSON(rest.listdir("/mnt/tank/media").body)
		s.call("filesystem.listdir", `"/mnt/tank/media/photos",[["name","=","2026"]],{"select":["name"]}`).requireJSON(`[{"name":"2026"}]`)
		s.call("filesystem.listdir", `"/mnt/tank/share"`).requireError(-32001, 13, "outside")
		s.call("filesystem.listdir", `"/mnt/tank/media/missing"`).requireError(-32001, 2, "[ENOENT] Directory /mnt/tank/media/missing does not exist")
		require.Equal(t, mediaDatasets, s.call("pool.dataset.query", ``).names())
		require.Contains(t, s.call("alert.list", ``).text, `"datetime":{"$date":`)
		s.call("system.version_short", ``).requireJSON(jsonText(release.Version[strings.IndexAny(release.Version, "0123456789"):]))
	})
}

func TestJSONRPCMethodsNeedTheirRoutes(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	f, _ := startJSONRPCFacade(t, nas)
	s := f.logIn("pools")
	require.Len(t, s.call("pool.query", ``).names(), 3)
	// Authorization precedes validation, so the invalid parameter changes nothing.
	for _, method := range []string{
		"pool.get_instance", "pool.dataset.query", "pool.dataset.get_instance", "filesystem.listdir", "system.info",
		"system.version", "system.version_short", "alert.list", "replication.query",
		"pool.dataset.create", "filesystem.stat", "api_key.create", "auth.generate_token", "no.such", "POOL.QUERY",
	} {
		s.call(method, `false`).requireNotAuthorized()
	}
	for _, collection := range []string{"pool.dataset.query", "alert.list", "replication.query", "user.query", "*", "pool.get_instance"} {
		s.call("core.subscribe", jsonText(collection)).requireNotAuthorized()
	}
	for _, method := range []string{"pool.dataset.create", "filesystem.stat", "api_key.create", "no.such"} {
		require.Zero(t, nas.CallLog().Count[method], method)
	}

	withDefaultRoutes := startFacade(t, nas, func(s *app.Settings) { s.JSONRPC = true }).openSocket()
	withDefaultRoutes.call("system.info", ``).requireNotAuthorized()
}

func TestJSONRPCOmitsUnknownAndRedactedSelections(t *testing.T) {
	t.Parallel()
	f, _ := startJSONRPCFacade(t, startNAS(t, "27", fakenas.Sample()))
	s := f.logIn("media")
	const byID = `[["id","=","tank/media"]],`
	s.call("pool.dataset.query", byID+`{"select":["name","nope","comments",["pool","p"]]}`).requireJSON(`[{"name":"tank/media","p":"tank"}]`)
	dataset := s.call("pool.dataset.query", byID+`{"extra":{"properties":["used","nope","keylocation"]}}`).requireResult().list()[0]
	require.Contains(t, dataset, "used")
	require.NotContains(t, dataset, "quota")
	for _, field := range []string{"nope", "comments.value"} {
		s.call("pool.dataset.query", `[[`+jsonText(field)+`,"=","x"]]`).requireError(-32602, 22, "unknown or redacted")
		s.call("pool.dataset.query", `[],{"order_by":[`+jsonText(field)+`]}`).requireError(-32602, 22, "unknown or redacted")
	}
	// The same query must not be served to an HTTP client from the cache.
	f.as("media").do("GET", "pool/dataset", `{"query-filters":[["id","=","tank/media"]],"query-options":{"select":["name","nope","comments",["pool","p"]]}}`).
		requireError(400, "nope")
}

func TestJSONRPCEnvelopesMatchTrueNAS(t *testing.T) {
	t.Parallel()
	f, _ := startJSONRPCFacade(t, startNAS(t, "27", fakenas.Sample()))
	s := f.logIn("media")
	formatParamError := func(attribute, message string) string {
		return fmt.Sprintf(`"error":{"code":-32602,"message":"Invalid params","data":{"error":22,"errname":"EINVAL",`+
			`"reason":"[EINVAL] %[1]s: %[2]s\n","trace":null,"extra":[[%[1]q,%[2]q,22]]}}`, attribute, message)
	}
	formatInstanceError := func(record string) string {
		return fmt.Sprintf(`"error":{"code":-32602,"message":"Invalid params","data":{"error":22,"errname":"EINVAL",`+
			`"reason":"[ENOENT] None: %[1]s does not exist","trace":null,"extra":[[null,"%[1]s does not exist",2]]}}`, record)
	}
	for _, c := range []struct{ method, params, expected string }{
		{"core.ping", ``, `"result":"pong"`},
		{"core.set_options", `{"legacy_jobs":false,"other":1}`, `"result":{"legacy_jobs":false,"private_methods":false,"py_exceptions":false}`},
		{"core.set_options", `{}`, `"result":{"legacy_jobs":false,"private_methods":false,"py_exceptions":false}`},
		{"core.unsubscribe", `"nope"`, `"result":null`},
		{"pool.query", `[],{"count":true}`, `"result":1`},
		{"core.ping", `1`, formatParamError("", "Too many arguments (expected 0, found 1)")},
		{"system.info", `1`, formatParamError("", "Too many arguments (expected 0, found 1)")},
		{"pool.query", `"x"`, formatParamError("filters", "Input should be a valid list")},
		{"pool.get_instance", `"tank"`, formatParamError("id", "Input should be a valid integer")},
		{"filesystem.listdir", ``, formatParamError("path", "Field required")},
		{"auth.login_ex", `{"mechanism":"API_KEY_PLAIN","api_key":"media"}`, formatParamError("login_data.API_KEY_PLAIN.username", "Field required")},
		{"pool.get_instance", `99`, formatInstanceError("Pool 99")},
		{"pool.get_instance", `2`, formatInstanceError("Pool 2")},
		{"pool.dataset.get_instance", `"tank/nope"`, formatInstanceError("PoolDataset tank/nope")},
		{"pool.dataset.get_instance", `"tank/share"`, formatInstanceError("PoolDataset tank/share")},
		{"pool.query", `[["id","=",99]],{"get":true}`, `"error":{"code":-32001,"message":"Method call error","data":` +
			`{"error":22,"errname":"EINVAL","reason":"MatchNotFound()","trace":null,"extra":null}}`},
		{"pool.dataset.create", `{"name":"tank/x"}`, `"error":{"code":-32001,"message":"Method call error","data":` +
			`{"error":13,"errname":"EACCES","reason":"[EACCES] Not authorized","trace":null,"extra":null}}`},
	} {
		require.Equal(t, `{"jsonrpc":"2.0",`+c.expected+`,"id":0}`, s.call(c.method, c.params).text)
	}
	s.call("pool.query", `[["name","??","x"]]`).requireError(-32602, 22, "??")
	s.call("pool.query", `[],{"nope":1}`).requireError(-32602, 22, "nope")

	// A request without an id gets no response, so the next frame is for the next request.
	s.sendText(`{"jsonrpc":"2.0","method":"no.such"}`)
	for request, expected := range map[string]string{
		`{"jsonrpc":"2.0","id":"a","method":"core.ping"}`:  `"result":"pong","id":"a"`,
		`{"jsonrpc":"2.0","id":null,"method":"core.ping"}`: `"result":"pong","id":null`,
		`{"id":101,"method":"core.ping"}`:                  `"error":{"code":-32600,"message":"Missing 'jsonrpc' member"},"id":101`,
		`[{"jsonrpc":"2.0","id":102,"method":"core.ping"}]`: `"error":{"code":-32700,` +
			`"message":"Batch messages are not supported at this time"},"id":null`,
	} {
		s.sendText(request)
		require.Equal(t, `{"jsonrpc":"2.0",`+expected+`}`, s.readResponse().text)
	}
	require.Empty(t, s.notifications)
}

func TestJSONRPCReportsUpstreamFailures(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	nas.Change(func(s *fakenas.State) { s.Fault, s.FaultMethods = fakenas.Crash, []string{fakenas.AlertList} })
	f, _ := startJSONRPCFacade(t, nas)
	s := f.logIn("media")
	failure := s.call("alert.list", ``)
	failure.requireError(-32001, 5, "[EIO]")
	require.NotContains(t, failure.text, "secret")
	s.call("core.subscribe", `"alert.list"`).requireError(-32001, 5, "[EIO]")
	s.call("core.ping", ``).requireJSON(`"pong"`)
}

func TestJSONRPCLogins(t *testing.T) {
	t.Parallel()
	issuer := oidc.StartIssuer(t)
	content := "clients:\n" + mediaEntry + formatOIDCEntry(issuer, "media", "    datasets: [tank/media]\n")
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), enableJSONRPC, cacheAll, clientsFile(writeFile(t, content)))

	s := f.openSocket()
	s.call("auth.mechanism_choices", ``).requireJSON(`["API_KEY_PLAIN","PASSWORD_PLAIN"]`)
	s.call("auth.login_ex", `{"mechanism":"SCRAM","scram_type":"CLIENT_FIRST_MESSAGE"}`).requireError(-32602, 22, "SCRAM is not offered")
	for _, login := range []struct{ method, format, success, failure string }{
		{"auth.login_with_api_key", `%s`, `true`, `false`},
		{"auth.login", `"anyone",%s`, `true`, `false`},
		{"auth.login", `"anyone",%s,null`, `true`, `false`},
		{"auth.login_ex", `{"mechanism":"API_KEY_PLAIN","username":"anyone","api_key":%s}`, `"SUCCESS"`, `{"response_type":"AUTH_ERR"}`},
		{"auth.login_ex", `{"mechanism":"PASSWORD_PLAIN","username":"","password":%s}`, `"SUCCESS"`, `{"response_type":"AUTH_ERR"}`},
	} {
		for _, invalid := range []string{"", "wrong", fakenas.Key, signGroups(issuer, "other")} {
			s.call(login.method, fmt.Sprintf(login.format, jsonText(invalid))).requireJSON(login.failure)
		}
		for _, method := range []string{"pool.query", "auth.me", "core.subscribe", "user.query"} {
			s.call(method, ``).requireNotAuthenticated()
		}
		for _, token := range []string{"media", "media\r\n", signGroups(issuer, "media")} {
			// The query is sent before the login's response has arrived.
			s.send(login.method, fmt.Sprintf(login.format, jsonText(token)))
			s.send("pool.dataset.query", ``)
			require.Contains(t, s.readResponse().requireResult().body, login.success)
			require.Equal(t, mediaDatasets, s.readResponse().names())
			s.call("auth.logout", ``).requireJSON("true")
		}
	}

	for _, header := range []string{"Bearer media", formatBasicCredentials("anyone:media")} {
		require.Equal(t, mediaDatasets, f.with("Authorization", header).openSocket().call("pool.dataset.query", ``).names())
	}
	f.as("wrong").openSocket().call("pool.query", ``).requireNotAuthenticated()
}

func TestJSONRPCDescribesTheClientAndNotTheNASUser(t *testing.T) {
	t.Parallel()
	f, _ := startJSONRPCFacade(t, startNAS(t, "27", fakenas.Sample()))
	s := f.openSocket()
	const login = `{"mechanism":"API_KEY_PLAIN","username":"anyone","api_key":"pools"`
	s.call("auth.login_ex", login+`,"login_options":{"user_info":false}}`).
		requireJSON(`{"response_type":"SUCCESS","user_info":null,"authenticator":"LEVEL_1","reconnect_token":null}`)
	user := decode[object](t, s.call("auth.me", ``).requireResult().body)
	require.Equal(t, user, decode[object](t, s.call("auth.login_ex", login+"}").requireResult().body)["user_info"])
	require.Equal(t, "pools", user["pw_name"])
	require.JSONEq(t, `{"roles":{"$set":["POOL_READ"]},"web_shell":false,"webui_access":false,"allowlist":[
		{"method":"CALL","resource":"pool.query"},{"method":"SUBSCRIBE","resource":"pool.query"}]}`, jsonText(user["privilege"]))
}

func TestJSONRPCWithoutLogin(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	s := startFacade(t, nas, enableJSONRPC, allowDatasets("tank/media")).openSocket()
	require.Equal(t, mediaDatasets, s.call("pool.dataset.query", ``).names())
	s.call("auth.login", `"anyone","anything"`).requireJSON("true")
	require.Equal(t, mediaDatasets, s.call("pool.dataset.query", ``).names())

	content := "anonymous: {datasets: [fast], routes: [pool]}\nclients:\n" + mediaEntry
	s = startFacade(t, nas, enableJSONRPC, clientsFile(writeFile(t, content))).openSocket()
	s.call("auth.login_with_api_key", `"wrong"`).requireJSON("false")
	require.Equal(t, []string{"fast"}, s.call("pool.query", ``).names())
	s.call("pool.dataset.query", ``).requireNotAuthorized()
	s.call("auth.login_with_api_key", `"media"`).requireJSON("true")
	require.Equal(t, []string{"tank"}, s.call("pool.query", ``).names())
	s.call("auth.logout", ``).requireJSON("true")
	require.Equal(t, []string{"fast"}, s.call("pool.query", ``).names())
}

func TestJSONRPCPaths(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	f, _ := startJSONRPCFacade(t, nas)
	versions := decode[[]string](t, f.get("/api/versions").requireOK().body)
	require.Equal(t, "v27.0.0", versions[len(versions)-1])
	f.get("/truenas/api/versions").requireJSON(jsonText(versions))
	for _, version := range append(versions, "current", "current/") {
		for _, base := range []string{"/api/", "/truenas/api/"} {
			s, status := f.upgrade(base + version)
			require.Equal(t, 101, status, base+version)
			s.call("core.ping", ``).requireJSON(`"pong"`)
		}
	}
	for _, path := range []string{"/websocket", "/api/v26.0.0"} {
		_, status := f.upgrade(path)
		require.Equal(t, 401, status, path)
	}

	disabled := startFacade(t, nas)
	require.Equal(t, 401, disabled.get("/api/versions").status)
	_, status := disabled.upgrade("/api/current")
	require.Equal(t, 401, status)
}

func TestJSONRPCUpgradeChecksHostAndOrigin(t *testing.T) {
	t.Parallel()
	f, _ := startJSONRPCFacade(t, startNAS(t, "27", fakenas.Sample()), func(s *app.Settings) {
		s.CORSOrigins = []string{"https://app.example", "http://[::1]:3000"}
	})
	for origin, expected := range map[string]int{
		f.url: 101, "https://app.example": 101, "http://[::1]:3000": 101,
		"http://app.example": 403, "https://app.example.other.example": 403, "https://other.example": 403, "null": 403,
	} {
		_, status := f.as("media").with("Origin", origin).upgrade("/api/current")
		require.Equal(t, expected, status, origin)
	}
	_, status := f.with("Host", "other.example", "Origin", "http://other.example").upgrade("/api/current")
	require.Equal(t, 403, status)
}

func TestJSONRPCRevocationClosesSockets(t *testing.T) {
	t.Parallel()
	f, file := startJSONRPCFacade(t, startNAS(t, "27", fakenas.Sample()))
	loggedIn, upgraded, other := f.logIn("media"), f.as("media").openSocket(), f.logIn("pools")
	loggedIn.subscribe("pool.dataset.query")
	// A revoked token must not fall back to the anonymous scope unnoticed.
	replaceClientsFile(t, file, "anonymous: {datasets: [fast]}\nclients:\n"+poolsEntry)
	loggedIn.requireClose(websocket.StatusPolicyViolation, "revoked")
	upgraded.requireClose(websocket.StatusPolicyViolation, "revoked")
	require.Len(t, other.call("pool.query", ``).names(), 3)
}

func TestJSONRPCExpiryClosesSockets(t *testing.T) {
	t.Parallel()
	issuer := oidc.StartIssuer(t)
	content := "clients:\n" + formatOIDCEntry(issuer, "media", "    datasets: [tank/media]\n")
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), enableJSONRPC, clientsFile(writeFile(t, content)))
	s := f.openSocket()
	// On a loaded machine a token can expire before its login.
	waitUntil(t, "a login succeeds", func() bool {
		token := issuer.SignToken(oidc.Claims{"groups": []string{"media"}, "exp": time.Now().Unix() + 2})
		m := s.call("auth.login_with_api_key", jsonText(token))
		return string(m.Result) == "true"
	})
	s.requireClose(websocket.StatusPolicyViolation, "expired")
}

func TestJSONRPCNarrowedScopeAppliesToCallInProgress(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	releaseCalls := blockCalls(t, nas, isDatasetCall)
	f, file := startJSONRPCFacade(t, nas)
	s := f.logIn("media")
	s.send("pool.dataset.query", ``)
	s.call("core.ping", ``).requireJSON(`"pong"`)

	replaceClientsFile(t, file, "clients:\n"+formatClientEntry("media", "    datasets: [tank/media/music]\n"))
	waitUntil(t, "the socket has the narrowed scope", func() bool { return s.call("alert.list", ``).Error != nil })
	releaseCalls()
	require.Equal(t, []string{"tank", "tank/media", "tank/media/music"}, s.readResponse().names())
}

const otherKey = "7-AnotherKeyAnotherKeyAnotherKeyAnotherKeyAnotherKeyAnotherKey0000"

func TestJSONRPCAuditTrailHasTargetsWithoutCredentials(t *testing.T) {
	t.Parallel()
	f, _ := startJSONRPCFacade(t, startNAS(t, "27", fakenas.Sample()), func(s *app.Settings) { s.AccessFormat = "json" })
	s := f.logIn("media")
	s.call("filesystem.listdir", `"/mnt/tank/share"`).requireError(-32001, 13, "outside")
	s.call("pool.dataset.get_instance", `"tank/media/music"`).requireResult()
	s.call("pool.dataset.get_instance", jsonText(otherKey)).requireError(-32602, 22, "does not exist")
	s.call("filesystem.listdir", jsonText("/mnt/tank/media/"+otherKey)).requireError(-32001, 2, "does not exist")
	require.NoError(t, s.conn.CloseNow())
	f.stop()
	require.Contains(t, f.accessLog.String(), `"/mnt/tank/share"`)
	require.Contains(t, f.accessLog.String(), `"tank/media/music"`)
	require.NotContains(t, f.log.String()+f.accessLog.String(), "AnotherKey")
}

func TestJSONRPCLogsCallsWithoutCredentials(t *testing.T) {
	t.Parallel()
	f, _ := startJSONRPCFacade(t, startNAS(t, "27", fakenas.Sample()), withMetrics)
	s := f.as(otherKey).openSocket()
	key := jsonText(otherKey)
	s.call("auth.login_with_api_key", key).requireJSON("false")
	s.call("auth.login", key+","+key).requireJSON("false")
	s.call("auth.login", key+`,"media"`).requireJSON("true")
	for _, method := range []string{otherKey, "pool." + otherKey, "pool.query\n", "user.query", "core.subscribe"} {
		s.call(method, key).requireNotAuthorized()
	}
	s.call("filesystem.listdir", key).requireError(-32602, 22, "absolute")
	s.call("pool.dataset.get_instance", key).requireError(-32602, 22, "does not exist")
	s.sendText(otherKey)
	s.readResponse().requireError(-32700, 0, "Invalid JSON")
	s.call("pool.query", ``).requireResult()
	s.call("core.ping", ``).requireResult() // the previous call has been recorded

	require.Regexp(t, `truenas_facade_\w+\{[^}]*route="pool"[^}]*\} 1\n`, f.scraper().get("/metrics").requireOK().body)
	require.NoError(t, s.conn.CloseNow())
	f.stop()
	accessLog := f.accessLog.String()
	require.NotContains(t, f.log.String()+accessLog, "AnotherKey")
	require.Equal(t, 13, strings.Count(accessLog, `"CALL `), accessLog)
	for _, line := range []string{
		`- - \[.*"GET /api/current HTTP/1.1" 101`, `- - \[.*"CALL auth.login_with_api_key JSON-RPC/2.0" 401`,
		`- media \[.*"CALL pool.query JSON-RPC/2.0" 200 \d+`, `"CALL user.query JSON-RPC/2.0" 403`, `"CALL - JSON-RPC/2.0" 403`,
	} {
		require.Regexp(t, line, accessLog)
	}
}
