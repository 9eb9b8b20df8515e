package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

func startFailingIssuer(t *testing.T) *oidc.Issuer {
	issuer := oidc.StartIssuer(t)
	issuer.SetHandler("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(502) })
	return issuer
}

func TestUpgradeWithUnverifiableTokenIsNotAnonymous(t *testing.T) {
	t.Parallel()
	issuer := startFailingIssuer(t)
	clients := "anonymous: {datasets: [fast]}\nclients:\n" + formatTeamsEntry(issuer)
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), enableJSONRPC, clientsFile(writeFile(t, clients)))
	f.as(signGroups(issuer, "team-apps")).get("/api/current").requireError(503, "issuer")
}

func TestUnavailableIssuerDoesNotFailAnotherWithTheSameURL(t *testing.T) {
	t.Parallel()
	working, failing := oidc.StartIssuer(t), startFailingIssuer(t)
	sharedURLEntry := strings.Replace(formatTeamsEntry(failing), fmt.Sprintf("issuer: %q", failing.URL),
		fmt.Sprintf("issuer: %q, discovery_url: %q", working.URL, failing.URL), 1)
	require.Contains(t, sharedURLEntry, "discovery_url")
	clients := "clients:\n" + sharedURLEntry + formatTeamsEntry(working)
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), clientsFile(writeFile(t, clients)))
	f.as(signGroups(working, "team-apps")).get("pool").requireOK()
	f.as(oidc.NewSigner(t, working.URL).SignToken(oidc.Claims{"groups": "team-apps"})).get("pool").requireError(503, "issuer")
}
