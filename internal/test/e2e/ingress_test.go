package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// chartProbePath is the readiness probe of the Helm chart.
const chartProbePath = "/readyz?exclude=outage"

func TestOnlyRejectedTokenGetsInvalidTokenChallenge(t *testing.T) {
	t.Parallel()
	issuer := oidc.StartIssuer(t)
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), clientsFile(writeFile(t, "clients:\n"+formatTeamsEntry(issuer))))
	require.Equal(t, "Bearer", f.get("pool").header.Get("WWW-Authenticate"))
	for _, token := range []string{
		"unknown", issuer.SignToken(oidc.Claims{"groups": "team-apps", "exp": 1}),
		issuer.SignTypedToken("logout+jwt", oidc.Claims{"groups": "team-apps"}),
	} {
		rejected := f.as(token).get("pool")
		rejected.requireError(401, "token")
		require.Equal(t, `Bearer error="invalid_token"`, rejected.header.Get("WWW-Authenticate"))
	}
}

func TestHeadersMayHave128KiB(t *testing.T) {
	t.Parallel()
	issuer := oidc.StartIssuer(t)
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), clientsFile(writeFile(t, "clients:\n"+formatTeamsEntry(issuer))))
	groups := []string{"team-apps"}
	for i := range 1000 {
		groups = append(groups, fmt.Sprintf("department-%030d", i))
	}
	token := signGroups(issuer, groups...)
	require.Greater(t, len(token), 32<<10)
	withCookie := func(totalBytes int) *facade {
		return f.as(token).with("Cookie", "session="+strings.Repeat("c", totalBytes-len(token)))
	}
	require.Equal(t, []string{"tank/apps"}, withCookie(127<<10).get("pool/dataset?parent=tank").names())
	require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, withCookie(140<<10).get("pool").status)
}

func TestTokenHeaderCarriesToken(t *testing.T) {
	t.Parallel()
	const header, origin = "Cf-Access-Jwt-Assertion", "https://apps.example.com"
	issuer, nas := oidc.StartIssuer(t), startNAS(t, "27", fakenas.Sample())
	file := clientsFile(writeFile(t, "clients:\n"+formatTeamsEntry(issuer)+formatClientEntry("static", "    datasets: [tank/media]\n")))
	token := signGroups(issuer, "team-apps")
	startFacade(t, nas, file).with(header, token).get("pool").requireError(401, "token")

	f := startFacade(t, nas, cacheAll, file, func(s *app.Settings) {
		s.TokenHeader, s.CORSOrigins = strings.ToLower(header), []string{origin}
	})
	const query = "pool/dataset?parent=tank"
	for _, client := range []*facade{f.with(header, token), f.with(header, "Bearer "+token), f.with(header, token).as("the proxy's own")} {
		received := client.get(query)
		require.Equal(t, []string{"tank/apps"}, received.names())
		require.Contains(t, strings.Join(received.header.Values("Vary"), ","), header)
	}
	require.Equal(t, []string{"tank/media"}, f.with(header, "static").get(query).names(), "not the other token's cached response")
	require.Equal(t, []string{"tank/media"}, f.with(header, token).as("static").get(query).names(), "Authorization has precedence")
	require.Contains(t, f.with(header, "unknown").get(query).header.Get("WWW-Authenticate"), "invalid_token")

	preflight := f.with("Origin", origin, "Access-Control-Request-Method", "GET", "Access-Control-Request-Headers", strings.ToLower(header))
	allowedHeaders := preflight.do("OPTIONS", query, "").header.Get("Access-Control-Allow-Headers")
	require.Contains(t, strings.ToLower(allowedHeaders), strings.ToLower(header))

	f.with("Referer", origin+"/?"+header+"=SECRET").get("pool?" + strings.ToLower(header) + "=SECRET")
	f.stop()
	require.NotContains(t, f.log.String()+f.accessLog.String(), "SECRET")
	require.NotContains(t, f.log.String()+f.accessLog.String(), token)
}

func TestOnlyTrustedProxyNamesClientAddress(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	for name, test := range map[string]struct{ trustedProxies, forwardedFor, expected string }{
		"no trusted proxy":    {"", "192.0.2.7", "127.0.0.1"},
		"trusted peer":        {"127.0.0.0/8", "192.0.2.7", "192.0.2.7"},
		"untrusted peer":      {"10.0.0.0/8", "192.0.2.7", "127.0.0.1"},
		"client's own header": {"127.0.0.1", "198.51.100.1, 192.0.2.7", "192.0.2.7"},
		"two proxies":         {"127.0.0.1 10.0.0.0/8", "2001:db8::7, 10.1.2.3", "2001:db8::7"},
		"no address":          {"127.0.0.1", `unknown "text"`, "127.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFacade(t, nas, func(s *app.Settings) { s.TrustedProxies = strings.Fields(test.trustedProxies) })
			f.with("X-Forwarded-For", test.forwardedFor).get("pool").requireOK()
			f.stop()
			require.Equal(t, test.expected, strings.Fields(f.accessLog.String())[0])
		})
	}
}

func TestLogNamesMatchedScopeThatNASLacks(t *testing.T) {
	t.Parallel()
	issuer := oidc.StartIssuer(t)
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), cacheAll, clientsFile(writeFile(t, "clients:\n"+formatTeamsEntry(issuer))))
	f.as(signGroups(issuer, "team-apps", "team-aps")).get("pool/dataset").requireOK()
	f.waitForLog(`dataset \"tank/aps\" does not exist`)
	require.NotContains(t, f.log.String(), `\"tank/apps\"`)
}

func TestChartProbeIgnoresOutage(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		settings := settingsFor(nas, cacheNothing)
		running := startFacadeWith(t, settings)
		running.waitForStatus(chartProbePath, 200)
		nas.Stop()
		for _, f := range []*facade{running, startFacadeWith(t, settings)} { // the second starts during the outage
			f.get("pool").requireError(502, "")
			f.waitForStatus("/readyz", 503)
			f.waitForStatus(chartProbePath, 200)
			f.get("/truenas/picker.js").requireOK()
		}
	})
}

// While TrueNAS boots, its nginx responds before its middleware does.
func TestChartProbeIgnoresStoppedMiddleware(t *testing.T) {
	t.Parallel()
	nginx := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(502) }))
	t.Cleanup(nginx.Close)
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), func(s *app.Settings) {
		s.URL, s.Fingerprint = nginx.URL, truenas.Fingerprint(nginx.Certificate())
	})
	f.waitForLog("502")
	f.get(chartProbePath).requireOK()
}

func TestChartProbeFailsForWrongKeyOrCertificate(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		misconfigurations := []option{func(s *app.Settings) { s.Token = "1-wrong" }}
		if strings.HasPrefix(nas.URL(), "https") {
			misconfigurations = append(misconfigurations, func(s *app.Settings) { s.Fingerprint = strings.Repeat("0", 64) })
		}
		for _, misconfigure := range misconfigurations {
			f := startFacade(t, nas, misconfigure)
			require.Equal(t, 503, f.get(chartProbePath).status, "not even before the NAS has responded")
			f.waitForLog("TrueNAS is not usable")
			require.Equal(t, 503, f.get(chartProbePath).status)
		}
	})
}
