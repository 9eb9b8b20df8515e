package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

func TestDetectionNeverSendsTheKey(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status         int
		location, body string
		expected       string // in the log; empty if REST works
	}{
		{302, "https://nas.example/ui/", "", ""},
		{404, "", "", ""},
		{401, "", "", ""},
		{200, "", "<html>", ""},
		{200, "", strings.Repeat("<p>", 1<<16), ""},
		{200, "", `{"versions":[]}`, ""},
		{200, "", `["v25.04.0"]`, "use https://"},
		{502, "", "", "status 502"},
		{307, "https://nas.example:8443/api/versions", "", "https://nas.example:8443/api/versions"},
	} {
		var restRequestCount atomic.Int32
		nas := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/api/versions" {
				restRequestCount.Add(1)
				_, _ = io.WriteString(w, "[]")
				return
			}
			assert.Empty(t, r.Header.Get("Authorization"))
			w.Header().Set("Location", c.location)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		t.Cleanup(nas.Close)
		settings := app.NewSettings()
		settings.ListenAddr, settings.URL, settings.Token = "127.0.0.1:0", nas.URL, fakenas.Key
		if f := startFacadeWith(t, settings); c.expected == "" {
			f.get("pool").requireJSON(`[]`)
		} else {
			f.get("pool").requireError(502, "")
			f.waitForLog(c.expected)
			require.Zero(t, restRequestCount.Load())
		}
	}
}

func TestRESTFailuresAreDiagnosedAndNotForwarded(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status             int
		body, message, log string
	}{
		{307, "", "redirect", "https://nas.example/elsewhere"},
		{401, "", "refused the facade's key", "--truenas.token"},
		{403, "", "may not call pool.query", "GET /pool"},
		{403, "<html>403</html>", "address", "allowed IP addresses"},
		{404, "", "no REST API", "--truenas.api"},
		{503, "<html>wait</html>", "status 503", "may be starting"},
		{504, "<html>timeout</html>", "in time", "status 504"},
		{500, `{"message":"bad key ` + fakenas.Key + `","traceback":"secret locals"}`, "failed to run", "bad key [key]"},
		{500, `{"message":"` + strings.Repeat("x", 370) + fakenas.Key + `"}`, "failed to run", "x[key]"},
		{200, `{"message":"ok"}`, "not the expected JSON", "--truenas.url"},
		{200, `null`, "not the expected JSON", "--truenas.url"},
		{200, `[1]`, "not the expected JSON", "--truenas.url"},
		{200, `[] []`, "not the expected JSON", "--truenas.url"},
	} {
		nas := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "https://nas.example/elsewhere")
			w.Header().Set("Set-Cookie", "session=1")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		t.Cleanup(nas.Close)
		settings := app.NewSettings()
		settings.ListenAddr, settings.URL, settings.Token, settings.API = "127.0.0.1:0", nas.URL, fakenas.Key, "REST"
		f := startFacadeWith(t, settings)
		actual := f.get("pool")
		actual.requireError(map[bool]int{false: 502, true: 504}[c.status == 504], c.message)
		f.waitForLog(c.log)
		require.NotContains(t, fmt.Sprint(actual.header, actual.body), "nas.example")
		require.NotContains(t, fmt.Sprint(actual.header, actual.body), "session=")
		require.NotContains(t, actual.body, "secret")
	}
}

func TestKeyIsNeverSentOverPlainWebSocket(t *testing.T) {
	t.Parallel()
	for _, name := range rpcReleases {
		nas := startSimulator(t, fakenas.New(findRelease(name), fakenas.Sample(), true))
		f := startFacade(t, nas, func(s *app.Settings) { s.Insecure = true })
		f.get("pool").requireError(502, "ws://")
		f.waitForLog("use https://")
		require.Empty(t, nas.CallLog().Logins)
	}
}

func TestUpgradeAndRollbackAreFollowed(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", fakenas.Sample())
	f := startFacade(t, nas, cacheNothing)
	for _, name := range []string{"24.10", "25.10", "26", "24.10", "26"} {
		if name == "24.10" { // the facade detects a rollback by the restart, and an upgrade without one
			nas.Stop()
			nas.Change(func(s *fakenas.State) { s.Release = findRelease(name) })
			require.NoError(t, nas.Start())
			f.waitForStatus("pool", 200)
		}
		nas.Change(func(s *fakenas.State) { s.Release = findRelease(name) })
		_, hasAllSED := f.get("pool").list()[0]["all_sed"]
		require.Equal(t, name == "26", hasAllSED)
		require.NotEmpty(t, f.listdir("/mnt/tank/media").list())
	}
}

func TestRESTCanBeForcedOn2510(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "25.10", fakenas.Sample())
	forceREST := func(s *app.Settings) { s.API = "rest" }
	f := startFacade(t, nas, forceREST)
	f.get("pool").requireError(502, "may not call")
	f.waitForLog("FULL_ADMIN")
	nas.Change(func(s *fakenas.State) { s.FullAdmin = true })
	require.Equal(t, []string{"2025", "2026"}, startFacade(t, nas, forceREST).listdir("/mnt/tank/media/photos").names())
	require.Empty(t, nas.CallLog().Logins)
}

func certificatePEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestCertificatesAreVerified(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		other := fakenas.SelfSigned().Leaf
		pin, wrongPin := truenas.Fingerprint(nas.Certificate()), truenas.Fingerprint(other)
		ca, wrongCA := writeFile(t, strings.ReplaceAll(certificatePEM(nas.Certificate().Raw), "\n", "\r\n")), writeFile(t, certificatePEM(other.Raw))
		getPools := func(ca, pin string, insecure bool) response {
			return startFacade(t, nas, func(s *app.Settings) { s.CAFile, s.Fingerprint, s.Insecure = ca, pin, insecure }).get("pool")
		}
		for _, actual := range []response{
			getPools("", "", false), getPools("", wrongPin, false), getPools("", wrongPin, true), getPools(wrongCA, "", true), getPools(ca, wrongPin, false), getPools(wrongCA, pin, false),
		} {
			actual.requireError(502, "certificate")
		}
		require.Empty(t, nas.CallLog().Calls)
		require.Empty(t, nas.CallLog().Logins)
		getPools("", "", true).requireOK()
		getPools(ca, "", false).requireOK()
		for _, spelling := range []string{"sha256 Fingerprint=" + pin + "\n", strings.ReplaceAll(pin, ":", " "), strings.ToLower(strings.ReplaceAll(pin, ":", ""))} {
			getPools("", spelling, false).requireOK()
		}
	})
}

func TestPastedURLsAreNormalized(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", fakenas.Sample())
	host := strings.TrimPrefix(nas.URL(), "https://")
	for _, url := range []string{
		host, " " + host + "/\r\n", "HTTPS://" + host + "/ui/dashboard?x=1#top", "https://" + host + "/ui", host + "/api/v2.0", host + "/api/v2.0/",
		"wss://" + host + "/api/current",
	} {
		startFacade(t, nas, func(s *app.Settings) { s.URL = url }).get("pool").requireOK()
	}
}
