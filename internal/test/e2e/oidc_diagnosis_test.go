package e2e

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/check"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

func TestProvidersClaimsSelectDatasetOrNameTheCause(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile("testdata/oidc-claims.json")
	require.NoError(t, err)
	var cases []struct {
		Name     string      `json:"case"`
		Claim    string      `json:"claim"`
		Pattern  string      `json:"pattern"`
		Token    oidc.Claims `json:"token"`
		Expected string      `json:"expected"`
	}
	require.NoError(t, json.Unmarshal(content, &cases))
	causesByName := map[string]string{
		"groups overage":     `the provider left the claim "groups" out of the token, as it does when there are too many`,
		"claim not issued":   `the token has no claim "groups"`,
		"unverified address": "email_verified is false",
	}
	issuer, nas := oidc.StartIssuer(t), startNAS(t, "27", fakenas.Sample())
	for _, test := range cases {
		t.Run(test.Name, func(t *testing.T) {
			entry := formatOIDCEntry(issuer, test.Pattern, "    datasets: ['tank/{team}']\n")
			entry = strings.Replace(entry, "claim: groups", fmt.Sprintf("claim: %q", test.Claim), 1)
			f := startFacade(t, nas, clientsFile(writeFile(t, "clients:\n"+entry)))
			received := f.as(issuer.SignToken(test.Token)).get("pool/dataset?parent=tank")
			if !strings.HasPrefix(test.Expected, "403") {
				require.Equal(t, []string{test.Expected}, received.names())
				return
			}
			require.Contains(t, causesByName, test.Name)
			received.requireError(403, causesByName[test.Name])
			require.NotContains(t, received.body, "{team}")
		})
	}
}

func TestDiscoveryURLMayDifferFromIssuer(t *testing.T) {
	t.Parallel()
	issuer, nas := oidc.StartIssuer(t), startNAS(t, "27", fakenas.Sample())
	const application = "/application/o/facade/"
	issuer.SetHandler("/", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case application + ".well-known/openid-configuration":
			fmt.Fprintf(w, `{"issuer": "%s/", "jwks_uri": "%[1]s/jwks"}`, issuer.URL)
		case "/jwks":
			fmt.Fprintf(w, `{"keys": [%s]}`, jsonText(issuer.PublicKey()))
		default:
			http.NotFound(w, r)
		}
	})
	buildSettings := func(keys string) app.Settings {
		entry := strings.Replace(formatTeamsEntry(issuer), jsonText(issuer.URL), keys, 1)
		return settingsFor(nas, clientsFile(writeFile(t, "clients:\n"+entry)))
	}
	settings := buildSettings(issuer.URL + "/, discovery_url: " + issuer.URL + application)
	token := issuer.SignToken(oidc.Claims{"iss": issuer.URL + "/", "groups": "team-apps"})
	require.Equal(t, []string{"tank/apps"}, startFacadeWith(t, settings).as(token).get("pool/dataset?parent=tank").names())
	output, err := runCheck(t, settings)
	require.NoError(t, err, output)
	require.Regexp(t, "ok +issuer +.*usable signing keys: 1", output)

	requireCheckFailure(t, buildSettings(issuer.URL+"/"), "FAIL +issuer +.*status 404.*discovery_url")
	requireCheckFailure(t, buildSettings(issuer.URL+application), "FAIL +issuer +.*names issuer.*discovery_url")
}

func TestCheckFailsForUnusableIssuer(t *testing.T) {
	t.Parallel()
	issuer, nas := oidc.StartIssuer(t), startNAS(t, "27", fakenas.Sample())
	settings := settingsFor(nas, clientsFile(writeFile(t, "clients:\n"+formatTeamsEntry(issuer)+formatTeamsEntry(issuer))))
	encryptionKey := issuer.PublicKey()
	encryptionKey.KeyID, encryptionKey.Use = "second", "enc"
	const droppedKey = `note +issuer +dropped key 1 \(kid "second"\): use is 'enc'`

	issuer.PublishKeys(encryptionKey, issuer.PublicKey())
	output, err := runCheck(t, settings)
	require.NoError(t, err, output)
	require.Len(t, regexp.MustCompile(droppedKey).FindAllString(output, -1), 1, output)

	issuer.PublishKeys(encryptionKey)
	requireCheckFailure(t, settings, "FAIL +issuer +.*no usable signing key.*\n"+droppedKey)

	closed := httptest.NewTLSServer(nil)
	closed.Close()
	entry := strings.Replace(formatTeamsEntry(issuer), issuer.URL, closed.URL, 1)
	requireCheckFailure(t, settingsFor(nas, clientsFile(writeFile(t, "clients:\n"+entry))), "FAIL +issuer +"+closed.URL)
}

func TestCheckExplainsToken(t *testing.T) {
	t.Parallel()
	issuer, broken := oidc.StartIssuer(t), oidc.StartIssuer(t)
	broken.SetHandler("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(502) })
	settings := app.NewSettings() // it names no NAS
	settings.Allow.Datasets = []string{"tank/apps", "tank/media"}
	settings.ClientsFile = writeFile(t, "anonymous: {}\nclients:\n"+formatTeamsEntry(issuer)+formatTeamsEntry(broken)+
		strings.Replace(formatClientEntry("static-token", "    datasets: [tank/media]\n"), "static-token", "backup", 1)+
		strings.Replace(formatClientEntry("expired-token", "    expires: 2020-01-01\n"), "expired-token", "old", 1))
	valid := signGroups(issuer, "staff", "team-apps")
	const validOutput = `ok +entry +oidc grants routes \[.*"pool".*\], datasets \["tank/apps"\], paths \["/mnt/tank/apps"\]\n$`
	for input, expected := range map[string]string{
		valid:                                   validOutput,
		"\ufeff\r\n " + valid + "\r\n":          validOutput,
		"Authorization: Bearer " + valid + "\n": validOutput,
		`"` + valid + `"`:                       validOutput,
		"static-token":                          `ok +entry +backup grants .*\["tank/media"\]`,
		signGroups(issuer, "team-private"):      "oidc grants .* but no dataset or path within the --allow flags",

		"expired-token":                                        "FAIL +token +its entry old expired at 2020-01-01",
		"unknown-token":                                        "FAIL +token +no entry has its hash",
		signGroups(issuer, "staff"):                            `oidc does not match: .*"team-{team}".*\["staff"\]\nFAIL`,
		signGroups(issuer, "team-.a"):                          `"team-.a" has the form .* invalid name\nFAIL`,
		issuer.SignToken(nil):                                  `no claim "groups"; its claims are \["aud" "exp" "iss" "sub"\]\nFAIL`,
		issuer.SignToken(oidc.Claims{"aud": "other"}):          `FAIL +token +no unexpired entry has .* audience "other"`,
		issuer.SignToken(oidc.Claims{"exp": 1}):                "FAIL +token +the token expired at 1970",
		issuer.SignToken(oidc.Claims{"nbf": int64(1) << 35}):   "FAIL +token +the nbf claim is in the future",
		issuer.SignToken(oidc.Claims{"iss": issuer.URL + "/"}): "FAIL +token +the iss claim is",
		issuer.SignTypedToken("logout+jwt", nil):               "FAIL +token +the token is a logout token",
		oidc.NewSigner(t, issuer.URL).SignToken(nil):           "FAIL +token +the issuer has no usable key with the token's kid",
		broken.SignToken(nil):                                  "FAIL +issuer +.*status 502\nFAIL +token",
	} {
		var output strings.Builder
		err := check.ExplainToken(t.Context(), settings, strings.NewReader(input), &output)
		require.Regexp(t, expected, output.String())
		require.Equal(t, strings.Contains(expected, "FAIL"), err != nil, expected)
		for part := range strings.SplitSeq(input, ".") {
			require.NotContains(t, output.String(), part)
		}
	}
	require.ErrorContains(t, check.ExplainToken(t.Context(), settings, strings.NewReader("\n"), io.Discard), "no token")

	// Standard input stays open, as a terminal's does.
	reader, writer := io.Pipe()
	defer writer.Close()
	go fmt.Fprintln(writer, valid)
	require.NoError(t, check.ExplainToken(t.Context(), settings, reader, io.Discard))
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, check.ExplainToken(interrupted, settings, reader, io.Discard), context.Canceled)
}
