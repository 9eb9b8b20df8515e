package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

// formatOIDCEntry returns an entry that matches pattern against the groups claim.
func formatOIDCEntry(issuer *oidc.Issuer, pattern, extraLines string) string {
	return fmt.Sprintf("  - name: oidc\n    oidc: {issuer: %q, ca_file: %q, audience: %s, claim: groups, pattern: %q}\n%s",
		issuer.URL, issuer.CAFile, oidc.Audience, pattern, extraLines)
}

func formatTeamsEntry(issuer *oidc.Issuer) string {
	return formatOIDCEntry(issuer, "team-{team}", "    datasets: ['tank/{team}']\n")
}

func signGroups(issuer *oidc.Issuer, groups ...string) string {
	return issuer.SignToken(oidc.Claims{"groups": groups})
}

func TestOIDCGroupsSelectSubtrees(t *testing.T) {
	t.Parallel()
	issuer, nas := oidc.StartIssuer(t), startNAS(t, "26", fakenas.Sample())
	f := startFacade(t, nas, cacheAll, allowDatasets("tank/apps", "tank/media/photos", "fast"),
		clientsFile(writeFile(t, "anonymous: {datasets: [fast]}\nclients:\n"+formatTeamsEntry(issuer))))
	require.Zero(t, issuer.RequestCount.Load())

	apps, media := f.as(signGroups(issuer, "staff", "team-apps")), f.as(signGroups(issuer, "team-media"))
	require.Equal(t, []string{"tank/apps"}, apps.get("pool/dataset?parent=tank").names())
	require.Equal(t, []string{"tank", "tank/media", "tank/media/photos"}, media.get("pool/dataset").names(), "clipped to --allow.datasets")
	apps.listdir("/mnt/tank/apps").requireOK()
	media.listdir("/mnt/tank/apps").requireError(403, "outside")
	media.listdir("/mnt/tank/media/films").requireError(403, "outside")

	both := f.with("Authorization", formatBasicCredentials("any:"+signGroups(issuer, "team-media", "team-apps")))
	require.Equal(t, []string{"apps", "media"}, both.listdir("/mnt/tank").names())
	require.ElementsMatch(t, []any{"/mnt/tank/apps", "/mnt/tank/media/photos"}, decode[object](t, both.listdir("/mnt/fast").body)["allowed_paths"])

	f.as(signGroups(issuer, "team-private")).get("pool/dataset").requireJSON(`[]`)
	f.as(signGroups(issuer, "staff", "team-", "team-..", "team- ", "team-apps/gitea")).get("pool").requireError(403, "claim")
	require.EqualValues(t, 2, issuer.RequestCount.Load(), "one discovery document and one key set")
	require.Equal(t, 1, countDatasetCalls(nas))

	for _, invalid := range []string{
		issuer.SignToken(oidc.Claims{"groups": "team-apps", "exp": 1}), issuer.SignToken(oidc.Claims{"groups": "team-apps", "aud": "other"}),
		oidc.NewSigner(t, issuer.URL).SignToken(oidc.Claims{"groups": "team-apps"}),
	} {
		require.Equal(t, []string{"fast"}, f.as(invalid).get("pool").names(), "an invalid token is anonymous")
	}
}

func TestUnavailableIssuerFailsOnlyItsClients(t *testing.T) {
	t.Parallel()
	broken, working := oidc.StartIssuer(t), oidc.StartIssuer(t)
	broken.SetHandler("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(502) })
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()),
		clientsFile(writeFile(t, "clients:\n"+formatClientEntry("static", "")+formatTeamsEntry(broken)+formatTeamsEntry(working))))
	client := f.as(signGroups(broken, "team-apps"))
	rejected := client.get("pool")
	rejected.requireError(503, "issuer")
	require.NotEmpty(t, rejected.header.Get("Retry-After"))
	f.waitForLog("status 502")
	f.as("static").get("pool").requireOK()
	f.as(signGroups(working, "team-apps")).get("pool").requireOK()
	f.get("/readyz").requireOK()

	broken.SetHandler("/", nil)
	client.get("pool").requireOK()
}

func TestOIDCKeyRotationAndEntryRemoval(t *testing.T) {
	t.Parallel()
	issuer := oidc.StartIssuer(t)
	file := writeFile(t, "clients:\n"+formatTeamsEntry(issuer))
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), cacheAll, clientsFile(file))
	f.as(signGroups(issuer, "team-apps")).get("pool").requireOK()
	issuer.RotateKey()
	client := f.as(signGroups(issuer, "team-apps"))
	client.get("pool").requireOK()

	require.NoError(t, os.WriteFile(file, []byte("clients: [\n"), 0o600))
	client.waitForStatus("pool", 401)
}

func TestAccessLogHasEscapedSubjectAndNoToken(t *testing.T) {
	t.Parallel()
	issuer := oidc.StartIssuer(t)
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), clientsFile(writeFile(t, "clients:\n"+formatTeamsEntry(issuer))))
	tokens := []string{
		issuer.SignToken(oidc.Claims{"groups": "team-apps", "sub": "system:serviceaccount:apps:web"}),
		issuer.SignToken(oidc.Claims{"groups": "team-apps", "sub": "a b\" [x]\n\x1b[2J"}),
		issuer.SignToken(oidc.Claims{"groups": "team-apps", "aud": "other"}),
	}
	for _, token := range tokens {
		f.as(token).get("pool")
	}
	f.stop()
	require.Contains(t, f.accessLog.String(), "127.0.0.1 - system:serviceaccount:apps:web [")
	lines := strings.Split(strings.TrimSpace(f.accessLog.String()), "\n")
	require.Len(t, lines, len(tokens))
	for _, line := range lines {
		require.Regexp(t, `^127\.0\.0\.1 - [!-~]+ \[\d\d/[^]]+\] "GET `, line)
	}
	require.Contains(t, f.log.String(), "no unexpired entry has issuer")
	for part := range strings.SplitSeq(strings.Join(tokens, "."), ".") {
		require.NotContains(t, f.log.String()+f.accessLog.String(), part)
	}
}

func TestAccessLogHidesJWTInAnyParameter(t *testing.T) {
	t.Parallel()
	token := signGroups(oidc.StartIssuer(t), "team-apps")
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()))
	f.with("Referer", "https://apps.example/logout?id_token_hint="+token+"&state=1").get("pool?jwt=" + token)
	f.stop()
	header, _, _ := strings.Cut(token, ".")
	require.Contains(t, f.accessLog.String(), "?jwt="+header+".[hidden] HTTP/1.1")
	require.Contains(t, f.accessLog.String(), "?id_token_hint="+header+".[hidden]&state=1")
}

func TestAccessLogNamesSubjectWithoutMatchingClaim(t *testing.T) {
	t.Parallel()
	issuer := oidc.StartIssuer(t)
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), clientsFile(writeFile(t, "clients:\n"+formatTeamsEntry(issuer))))
	f.as(issuer.SignToken(oidc.Claims{"sub": "subject-1", "groups": "other"})).get("pool").requireError(403, `claim "groups"`)
	f.stop()
	require.Regexp(t, ` - subject-1 .* 403 `, f.accessLog.String())
}
