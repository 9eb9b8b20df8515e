package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

func TestLoopbackListenerRejectsUnlistedHosts(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), func(s *app.Settings) { s.ListenHosts = []string{"Apps.Example.com:443"} })
	for _, host := range []string{"localhost", "LOCALHOST.:8080", "127.0.0.1:1", "[::1]:8080", "apps.example.com", "APPS.example.com:8443"} {
		f.with("Host", host).get("pool").requireOK()
	}
	for _, host := range []string{"evil.example", "localhost.evil.example", "127.0.0.1.evil.example", "0.0.0.0:8080", "x.apps.example.com"} {
		f.with("Host", host).get("pool").requireError(403, "--listen.hosts")
	}
}

func TestCORSAllowsOnlyConfiguredOrigins(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	const origin, allowOrigin = "https://apps.example.com", "Access-Control-Allow-Origin"
	sendPreflight := func(f *facade, origin string) response {
		return f.with("Origin", origin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization,content-type").do("OPTIONS", listdirPath, "")
	}
	f := startFacade(t, nas)
	require.Empty(t, f.with("Origin", origin).get("pool").header.Get(allowOrigin))
	sendPreflight(f, origin).requireError(401, "not exposed")

	f = startFacade(t, nas, func(s *app.Settings) { s.CORSOrigins = []string{"HTTPS://Apps.example.com:443/"} })
	require.Equal(t, origin, sendPreflight(f, origin).header.Get(allowOrigin))
	require.Empty(t, sendPreflight(f, "https://evil.example").header.Get(allowOrigin))
	allowed := f.with("Origin", origin).get("pool").requireOK()
	require.Equal(t, origin, allowed.header.Get(allowOrigin))
	require.Contains(t, allowed.header.Get("Access-Control-Expose-Headers"), "X-Total-Count")
	require.Equal(t, []string{"Origin", "Accept-Encoding, Authorization"}, allowed.header.Values("Vary"))
	require.Equal(t, origin, f.with("Origin", origin).listdir("/etc").header.Get(allowOrigin), "a page can read errors too")
	require.Empty(t, f.with("Origin", "https://evil.example").get("pool").header.Get(allowOrigin))
}

func TestListenerServesTLS(t *testing.T) {
	t.Parallel()
	cert := fakenas.SelfSigned()
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	require.NoError(t, err)
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), func(s *app.Settings) {
		s.ListenCert, s.ListenKey = writeFile(t, certificatePEM(cert.Leaf.Raw)), writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	})
	roots := x509.NewCertPool()
	roots.AddCert(cert.Leaf)
	f.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	require.True(t, strings.HasPrefix(f.url, "https://"))
	f.get("pool").requireOK()
}

func TestOversizedHeadersGet431(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()))
	require.Equal(t, 431, f.get("pool?name="+strings.Repeat("x", 140<<10)).status)
	f.with("Cookie", strings.Repeat("x", 120<<10)).get("pool").requireOK()

	var headers []string
	for i := range 501 {
		headers = append(headers, fmt.Sprint("X-", i), "1")
	}
	require.Equal(t, 431, f.with(headers...).get("pool").status)
	f.with(headers[:2*490]...).get("pool").requireOK()
}

func TestAccessLogUsesCombinedFormatAndEscapesClientText(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()))
	size := len(f.with("Referer", "https://apps.example/", "User-Agent", "a \"b\" \\ \xc3\xa9\t!").get("pool?name=%0Atank").body)
	f.with("User-Agent", fakenas.Key).do("DELETE", "pool?auth_token=hunter2&key="+fakenas.Key, "")
	f.stop()
	lines := strings.Split(f.accessLog.String(), "\n")
	require.Len(t, lines, 3)
	const prefix = `^127\.0\.0\.1 - - \[\d\d/[A-Z][a-z]{2}/\d{4}:\d\d:\d\d:\d\d [-+]\d{4}\] `
	require.Regexp(t, prefix+fmt.Sprintf(`\Q"GET /truenas/api/v2.0/pool?name=%%0Atank HTTP/1.1" 200 %d "https://apps.example/" "a \"b\" \\ \xc3\xa9\x09!"\E$`, size), lines[0])
	require.Regexp(t, prefix+`\Q"DELETE /truenas/api/v2.0/pool?auth_token=[hidden]&key=[key] HTTP/1.1" 401 \E\d+ "-" "\[key\]"$`, lines[1])
	for line := range strings.Lines(f.log.String()) {
		require.Contains(t, decode[object](t, line), "msg")
	}
}

func TestAccessLogRedactsTokenParametersInEveryField(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()))
	parameters := []string{
		"auth_token=", "AUTH_Token=", "auth%5Ftoken=", "auth_token%3d", "auth_to%4Ben=", "auth_tok%45n=",
		"%61%75%74%68%5f%74%6f%6b%65%6e%3D", "next=%2F%3Fauth_token%253D", "auth_to%256Ben=", "access_token=",
	}
	for _, parameter := range parameters {
		query := "?a=1&" + parameter + "hunter2&b=2"
		f.with("Referer", "https://nas.example/"+query, "User-Agent", "agent "+query).get("/healthz" + query).requireOK()
	}
	f.stop()
	require.NotContains(t, f.accessLog.String()+f.log.String(), "hunter2")
	require.Equal(t, 3*len(parameters), strings.Count(f.accessLog.String(), "[hidden]&b=2"))
}

func TestMetricsHaveASeparateListenerAndBoundedLabels(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), cacheAll, withMetrics)
	f.waitForLog("TrueNAS accepts the key") // listings have their own connection, so they do not show that
	for _, directory := range []string{"/mnt", "/mnt", "/client"} {
		f.listdir(directory)
	}
	f.do("CLIENT", "/client", "")
	scraper := f.scraper()
	require.Equal(t, 404, scraper.get("pool").status)
	var text string
	waitUntil(t, "the last request is counted", func() bool {
		text = scraper.get("/metrics").requireOK().body
		return strings.Contains(text, `truenas_facade_requests_total{route="other",status="401"} 1`)
	})
	for _, line := range []string{
		`requests_total{route="filesystem/listdir",status="200"} 2`, `requests_total{route="filesystem/listdir",status="403"} 1`,
		`cache_answers_total{result="hit",route="filesystem/listdir"} 1`, `cache_answers_total{result="miss",route="filesystem/listdir"} 1`,
		`nas_calls_total{method="filesystem.listdir",outcome="ok"} 1`, `nas_call_duration_seconds_count{method="filesystem.listdir"} 1`, `nas_up 1`,
	} {
		require.Contains(t, text, "\ntruenas_facade_"+line+"\n")
	}
	require.Regexp(t, `truenas_facade_cache_bytes [1-9]`, text)
	require.NotRegexp(t, `(?i)="/?client`, text)
}

func TestInvalidSettingFailsStartupAndNamesTheCause(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	for expected, change := range map[string]option{
		"--truenas.url is needed":  func(s *app.Settings) { s.URL = "" },
		"scheme":                   func(s *app.Settings) { s.URL = "ftp://localhost" },
		"no user or password":      func(s *app.Settings) { s.URL = "https://root:" + fakenas.Key + "@localhost" },
		"--tls.insecure":           func(s *app.Settings) { s.URL, s.Fingerprint = "http://nas.invalid", "" },
		"use https://":             func(s *app.Settings) { s.URL, s.API, s.Insecure = "http://localhost", "jsonrpc", true },
		"need https://":            func(s *app.Settings) { s.URL = "http://localhost" },
		"--truenas.api":            func(s *app.Settings) { s.API = "soap" },
		"either":                   func(s *app.Settings) { s.TokenFile = "key" },
		"--truenas.token-file: no": func(s *app.Settings) { s.Token, s.TokenFile = "", fakenas.Key },
		"the key alone":            func(s *app.Settings) { s.Token = "Bearer " + fakenas.Key },
		"--truenas.timeout":        func(s *app.Settings) { s.Timeout = 0 },
		"SHA-1":                    func(s *app.Settings) { s.Fingerprint = strings.Repeat("ab", 20) },
		"no PEM":                   func(s *app.Settings) { s.CAFile = writeFile(t, "text") },
		"with its unit":            func(s *app.Settings) { s.CacheSize = "128" },
		"negative":                 func(s *app.Settings) { s.MaxAge = -time.Second },
		"absolute":                 allowPaths("mnt/tank"),
		"such as tank/apps":        allowDatasets("/mnt/tank"),
		`"tank/a\ntank/b"`:         allowDatasets("tank/a\ntank/b"),
		"not one directory":        allowPaths("/mnt/tank/*"),
		`dataset ""`:               allowDatasets(""),
		"--cors.origins":           func(s *app.Settings) { s.CORSOrigins = []string{"apps.example.com"} },
		"--listen.hosts":           func(s *app.Settings) { s.ListenHosts = []string{"https://apps.example.com"} },
		"must be set together":     func(s *app.Settings) { s.ListenCert = "cert.pem" },
		"--listen.addr":            func(s *app.Settings) { s.ListenAddr = "8080" },
		"--clients.file":           clientsFile("missing.yaml"),
		"--log.level":              func(s *app.Settings) { s.LogLevel = "loud" },
	} {
		err := startError(settingsFor(nas, change))
		require.ErrorContains(t, err, expected)
		require.NotContains(t, err.Error(), fakenas.Key)
	}
	require.Empty(t, nas.CallLog().Calls)
}
