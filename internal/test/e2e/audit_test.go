package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

func TestJSONAccessLogNamesTheTargetOfMissesHitsAndErrors(t *testing.T) {
	t.Parallel()
	issuer := oidc.StartIssuer(t)
	routes := "    routes: [filesystem/listdir, filesystem/resolve, pool/dataset, pool/dataset/id]\n    datasets: [tank/media]\n"
	clients := "clients:\n" + formatClientEntry("media", routes) + formatOIDCEntry(issuer, "staff", routes)
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), cacheAll, clientsFile(writeFile(t, clients)), func(s *app.Settings) {
		s.AccessFormat = "JSON"
		s.Allow.Routes = []string{"filesystem/listdir", "filesystem/resolve", "pool/dataset", "pool/dataset/id"}
	})
	jwt := issuer.SignToken(oidc.Claims{"groups": "staff", "sub": "subject-1"})
	media := f.as("media")
	media.listdir("/mnt/tank/media").requireOK()
	media.listdir("/mnt/tank/media").requireOK()
	media.listdir("/mnt/tank/share\n").requireError(403, "outside")
	f.as(jwt).do("POST", "filesystem/resolve", pathBody("/mnt/tank")).requireError(403, "outside")
	media.get("pool/dataset/id/tank%2Fshare").requireError(404, "")
	f.get("pool/dataset?parent=tank&auth_token="+jwt).requireError(401, "token")
	media.listdir("/mnt/tank/media/0-tnfSECRET").requireError(422, "does not exist")
	f.stop()

	var lines []string
	for line := range strings.Lines(f.accessLog.String()) {
		fields := decode[object](t, line)
		require.Equal(t, "127.0.0.1", fields["address"])
		lines = append(lines, jsonText([]any{fields["client"] != nil, fields["subject"], fields["route"], fields["target"], fields["status"], fields["cache"]}))
	}
	require.ElementsMatch(t, []string{
		`[true,null,"filesystem/listdir","/mnt/tank/media",200,"miss"]`,
		`[true,null,"filesystem/listdir","/mnt/tank/media",200,"hit"]`,
		`[true,null,"filesystem/listdir","/mnt/tank/share\n",403,"none"]`,
		`[true,"subject-1","filesystem/resolve","/mnt/tank",403,"none"]`,
		`[true,null,"pool/dataset/id","tank/share",404,"none"]`,
		`[false,null,"pool/dataset","tank",401,"none"]`,
		`[true,null,"filesystem/listdir","/mnt/tank/media/0-tnf[hidden]",422,"none"]`,
	}, lines)
	require.NotContains(t, f.accessLog.String(), strings.Split(jwt, ".")[2])
	require.NotContains(t, f.log.String(), "SECRET")
}

func TestWhoamiNamesTheIdentityInUse(t *testing.T) {
	t.Parallel()
	clients := "anonymous:\n  routes: [pool]\nclients:\n" + formatClientEntry("media", "    datasets: [tank/media]\n")
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), clientsFile(writeFile(t, clients)))
	f.as("media").get("/truenas/whoami").requireJSON(`{"client":"media","is_token_accepted":true,"requires_token":true,
		"routes":["pool","pool/dataset","filesystem/listdir"],"paths":["/mnt/tank/media"]}`)
	f.as("typo").get("/truenas/whoami").requireJSON(`{"client":null,"is_token_accepted":false,"requires_token":true,"routes":["pool"],"paths":[]}`)
	f.get("/truenas/instance.json").requireJSON(`{"routes":["pool","pool/dataset","filesystem/listdir"],"token_header":null}`)
}
