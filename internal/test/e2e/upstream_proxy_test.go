package e2e

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// Each proxy in this file behaves as nginx 1.22 does with the directive that its test names.

// startProxy returns settings that reach nas through handler. A nil tlsConfig selects a self-signed certificate.
func startProxy(t *testing.T, nas *fakenas.NAS, tlsConfig *tls.Config, handler http.HandlerFunc) app.Settings {
	proxy := httptest.NewUnstartedServer(handler)
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0)
	proxy.TLS = tlsConfig
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	return settingsFor(nas, func(s *app.Settings) { s.URL, s.Fingerprint, s.Insecure = proxy.URL, "", true })
}

// proxy_pass alone drops the hop-by-hop headers.
func TestProxyThatDropsTheUpgradeIsDiagnosed(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "25.10", fakenas.Sample())
	settings := startProxy(t, nas, nil, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Upgrade")
		r.Header.Set("Connection", "close")
		nas.ServeHTTP(w, r)
	})
	requireDiagnosis(t, settings, "login", "must forward the Upgrade and Connection headers")
}

// auth_basic challenges every request.
func TestProxyWithItsOwnLoginIsDiagnosed(t *testing.T) {
	t.Parallel()
	settings := startProxy(t, startNAS(t, "25.10", fakenas.Sample()), nil, func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		w.Header().Set("WWW-Authenticate", `Basic realm="nas"`)
		w.WriteHeader(401)
		_, _ = io.WriteString(w, "<html>\r\n<head><title>401 Authorization Required</title></head>")
	})
	requireDiagnosis(t, settings, "protocol", "demands its own login")
}

// ssl_reject_handshake sends the alert unrecognized_name, as crypto/tls does without a certificate.
func TestProxyThatRejectsTheServerNameIsDiagnosed(t *testing.T) {
	t.Parallel()
	withoutCertificate := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return &tls.Config{}, nil }}
	requireDiagnosis(t, startProxy(t, startNAS(t, "25.10", fakenas.Sample()), withoutCertificate, nil), "certificate", "use the host name")
}

// listen ssl responds to plain HTTP with a page.
func TestWrongSchemeIsDiagnosed(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(400)
		_, _ = io.WriteString(w, "<html>\r\n<head><title>400 The plain HTTP request was sent to HTTPS port</title></head>")
	}))
	t.Cleanup(proxy.Close)
	settings := settingsFor(startNAS(t, "25.10", fakenas.Sample()), func(s *app.Settings) { s.URL, s.Fingerprint = proxy.URL, "" })
	requireDiagnosis(t, settings, "protocol", "use https://")
	settings.API = "rest"
	requireDiagnosis(t, settings, "login", "use https://")
	settings.URL = strings.Replace(proxy.URL, "http:", "https:", 1)
	requireDiagnosis(t, settings, "certificate", "set --truenas.url to the HTTPS port")
}
