package authn

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

func TestKeysRotateWithoutRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openFile(t, "clients:\n"+teamsEntry)
		issuer := mockIssuer(f, issuerURL)
		f.requireClient(issuer.SignToken(redTeam))
		issuer.RotateKey()
		token := issuer.SignToken(redTeam)
		f.requireClient(token)

		// No token with the new key arrives, and the withdrawn key still stops working.
		issuer.RotateKey()
		advanceClock(max(keyTTL, tokenCacheTTL))
		f.requireError(token, ErrUnauthenticated)
	})
}

func TestWithdrawnKeyStopsWorkingAfterOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openFile(t, "clients:\n"+teamsEntry)
		issuer := mockIssuer(f, issuerURL)
		f.requireClient(issuer.SignToken(redTeam))
		advanceClock(keyTTL)
		issuer.isDown.Store(true)
		token := issuer.SignToken(redTeam)
		f.requireClient(token)
		issuer.isDown.Store(false)
		issuer.RotateKey()
		advanceClock(10 * time.Minute)
		f.requireError(token, ErrUnauthenticated)
	})
}

func TestUnknownKeyIDsDoNotFloodIssuer(t *testing.T) {
	for _, isDown := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f := openFile(t, "clients:\n"+teamsEntry)
			issuer, foreignSigner := mockIssuer(f, issuerURL), oidc.NewSigner(t, issuerURL)
			f.requireClient(issuer.SignToken(redTeam))
			issuer.isDown.Store(isDown)
			for range 120 {
				foreignSigner.RotateKey()
				f.requireError(foreignSigner.SignToken(redTeam), map[bool]error{false: ErrUnauthenticated, true: ErrIssuerUnavailable}[isDown])
				advanceClock(time.Second / 4)
			}
			require.LessOrEqual(t, issuer.fetchCount.Load(), int64(fetchBurst+30*time.Second/minFetchInterval))
			f.requireClient(issuer.SignToken(redTeam))

			issuer.isDown.Store(false)
			issuer.RotateKey()
			advanceClock(minFetchInterval)
			f.requireClient(issuer.SignToken(redTeam))
		})
	}
}

func TestHungIssuerFailsOnlyItsOwnClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const otherURL = "https://other.invalid"
		f := openFile(t, "anonymous: {}\nclients:\n"+formatEntry("a", "")+teamsEntry+strings.Replace(teamsEntry, issuerURL, otherURL, 1))
		hung, other := mockIssuer(f, issuerURL), mockIssuer(f, otherURL)
		hung.isHung.Store(true)
		start, token, results := time.Now(), hung.SignToken(redTeam), make(chan error)
		cancellable, cancel := context.WithCancel(t.Context())
		for _, ctx := range []context.Context{cancellable, t.Context()} {
			go func() {
				_, err := f.Authenticate(ctx, token)
				results <- err
			}()
			synctest.Wait()
		}
		require.Len(t, f.listValidTokens("a", other.SignToken(redTeam)), 2)
		cancel()
		require.Equal(t, ErrIssuerUnavailable, <-results)
		require.Zero(t, time.Since(start))
		require.Equal(t, ErrIssuerUnavailable, <-results)
		require.Equal(t, fetchTimeout, time.Since(start))
		require.EqualValues(t, 1, hung.fetchCount.Load())

		hung.isHung.Store(false)
		f.requirePaths(token, "/mnt/tank/teams/red")
	})
}

func TestKeysOutliveIssuerOutageUntilMaxKeyAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openFile(t, "clients:\n"+teamsEntry)
		issuer := mockIssuer(f, issuerURL)
		f.requireClient(issuer.SignToken(redTeam))
		issuer.isHung.Store(true)
		advanceClock(keyTTL)
		f.requireClient(issuer.SignToken(redTeam))

		start := time.Now()
		f.requireClient(issuer.SignToken(redTeam))
		require.Zero(t, time.Since(start), "only the first request waits for the timeout")
		advanceClock(maxKeyAge - keyTTL)
		f.requireError(issuer.SignToken(redTeam), ErrIssuerUnavailable)
	})
}

func openFileForIssuer(t *testing.T, url, caFile string) *testFile {
	if caFile != "" {
		url += ", ca_file: " + caFile
	}
	return openFile(t, "clients:\n"+strings.Replace(teamsEntry, issuerURL, url, 1))
}

func TestKeysAreFetchedOverHTTPS(t *testing.T) {
	issuer := oidc.StartIssuer(t)
	untrusted := openFileForIssuer(t, issuer.URL, "")
	untrusted.requireError(issuer.SignToken(redTeam), ErrIssuerUnavailable)
	require.Contains(t, untrusted.formatLogs(), "certificate")

	key, err := issuer.PublicKey().MarshalJSON()
	require.NoError(t, err)
	issuer.SetHandler("/keys", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys": [{"kty": "future"}, {"kty": "oct", "k": "c2VjcmV0"}, %s]}`, key)
	})
	for _, suffix := range []string{"", "/", discoveryPath} {
		issuer.RequestCount.Store(0)
		f := openFileForIssuer(t, issuer.URL+suffix, issuer.CAFile)
		require.Zero(t, issuer.RequestCount.Load())
		f.requirePaths(issuer.SignToken(redTeam), "/mnt/tank/teams/red")
		require.EqualValues(t, 2, issuer.RequestCount.Load())
	}
}

func TestInvalidIssuerResponseIsLogged(t *testing.T) {
	issuer, other := oidc.StartIssuer(t), oidc.StartIssuer(t)
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent over plain HTTP") }))
	defer plain.Close()
	respondWith := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
	}
	for _, test := range []struct {
		path    string
		handler http.HandlerFunc
		logged  string
	}{
		{discoveryPath, respondWith(200, fmt.Sprintf(`{"issuer": %q, "jwks_uri": %q}`, issuer.URL, plain.URL)), "must start with https://"},
		{discoveryPath, http.RedirectHandler(plain.URL, http.StatusFound).ServeHTTP, "another host"},
		{"/keys", http.RedirectHandler(other.URL+"/keys", http.StatusFound).ServeHTTP, "another host"},
		{"/keys", http.RedirectHandler(strings.Replace(issuer.URL, "https", "http", 1), http.StatusFound).ServeHTTP, "must start with https://"},
		{"/keys", http.RedirectHandler("/keys", http.StatusFound).ServeHTTP, "redirects"},
		{discoveryPath, respondWith(200, `{"issuer": "https://other.invalid"}`), `names issuer "https://other.invalid"`},
		{discoveryPath, respondWith(403, ""), "system:service-account-issuer-discovery"},
		{discoveryPath, respondWith(200, "<html>"), "discovery document"},
		{"/keys", respondWith(502, ""), "status 502"},
		{"/keys", respondWith(200, "{}"), "no keys member"},
		{"/keys", respondWith(200, strings.Repeat(" ", maxDocumentBytes)+`{"keys": []}`), "too large"},
	} {
		issuer.SetHandler(test.path, test.handler)
		f := openFileForIssuer(t, issuer.URL, issuer.CAFile)
		f.requireError(issuer.SignToken(redTeam), ErrIssuerUnavailable)
		require.Contains(t, f.formatLogs(), test.logged)
	}
	require.Zero(t, other.RequestCount.Load())
}

func TestCAFileMayHaveBOMAndCRLF(t *testing.T) {
	issuer := oidc.StartIssuer(t)
	content, err := os.ReadFile(issuer.CAFile)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(issuer.CAFile, []byte("\ufeff"+strings.ReplaceAll(string(content), "\n", "\r\n")), 0o600))
	openFileForIssuer(t, issuer.URL, issuer.CAFile).requirePaths(issuer.SignToken(redTeam), "/mnt/tank/teams/red")
}
