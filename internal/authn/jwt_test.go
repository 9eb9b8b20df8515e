package authn

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

const (
	issuerURL  = "https://login.invalid"
	teamsEntry = `  - name: teams
    oidc: {issuer: https://login.invalid, audience: kubeapps, claim: groups, pattern: "team-{team}"}
    datasets: ["tank/teams/{team}"]
`
)

var redTeam = oidc.Claims{"groups": []string{"team-red"}}

// mockedIssuer replaces an issuer's network access.
type mockedIssuer struct {
	*oidc.Signer
	fetchCount     atomic.Int64
	isDown, isHung atomic.Bool
}

func mockIssuer(f *testFile, url string) *mockedIssuer {
	mock := &mockedIssuer{Signer: oidc.NewSigner(f.t, url)}
	f.index.Load().issuers[issuerConfig{url: url}].fetchKeys = func(ctx context.Context) (*keySet, error) {
		mock.fetchCount.Add(1)
		if mock.isHung.Load() {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		if mock.isDown.Load() {
			return nil, errors.New("connection refused")
		}
		return &keySet{issuerURL: url, keys: []jose.JSONWebKey{mock.PublicKey()}}, nil
	}
	return mock
}

func TestMatchesGrantTheirUnionWithinInstance(t *testing.T) {
	f := openFile(t, "anonymous: {datasets: []}\nclients:\n"+teamsEntry+`
  - name: pools
    oidc: {issuer: https://login.invalid/, audience: kubeapps, claim: pool, pattern: "{pool}"}
    paths: ["/mnt/{pool}"]
  - name: monitors
    oidc: {issuer: https://login.invalid, audience: monitoring, claim: groups, pattern: team-red}
    routes: [alert/list]
`)
	issuer := mockIssuer(f, issuerURL)
	f.requirePaths(issuer.SignToken(oidc.Claims{"groups": "team-red"}), "/mnt/tank/teams/red")
	f.requirePaths(issuer.SignToken(oidc.Claims{"groups": []any{"team-red", 7, nil, "staff", "team-..", "team-blue"}, "pool": []string{"fast", "other"}}),
		"/mnt/tank/teams/red", "/mnt/tank/teams/blue", "/mnt/fast")
	f.requirePaths(issuer.SignToken(oidc.Claims{"pool": "other"}))

	require.Nil(t, f.requireClient(issuer.SignToken(redTeam)).Scope.ForRoute("alert/list"))
	monitor := f.requireClient(issuer.SignToken(oidc.Claims{"groups": "team-red", "aud": "monitoring"})).Scope
	require.NotNil(t, monitor.ForRoute("alert/list"))
	require.Nil(t, monitor.ForRoute(listdir))
	// The monitors entry has every dataset, but not on this route.
	f.requirePaths(issuer.SignToken(oidc.Claims{"groups": "team-red", "aud": []string{"monitoring", "kubeapps"}}), "/mnt/tank/teams/red")

	for _, groups := range []any{nil, "staff", []string{}, 7, map[string]bool{"team-red": false}, [][]string{{"team-red"}}} {
		f.requireError(issuer.SignToken(oidc.Claims{"groups": groups}), ErrNoMatchingClaim)
	}
}

func TestUnverifiedEmailDoesNotMatch(t *testing.T) {
	f := openFile(t, "clients:\n"+strings.NewReplacer("groups", "email", "team-{team}", "{team}@example.com").Replace(teamsEntry))
	issuer := mockIssuer(f, issuerURL)
	for verified, expected := range map[any]error{nil: nil, true: nil, "true": nil, false: ErrNoMatchingClaim, "false": ErrNoMatchingClaim} {
		_, err := f.Authenticate(t.Context(), issuer.SignToken(oidc.Claims{"email": "ann@example.com", "email_verified": verified}))
		require.ErrorIs(t, err, expected, verified)
	}
}

func TestInvalidJWTIsAnUnknownToken(t *testing.T) {
	for _, anonymous := range []string{"", "anonymous: {datasets: [fast]}\n"} {
		f := openFile(t, anonymous+"clients:\n"+teamsEntry)
		issuer := mockIssuer(f, issuerURL)
		signWith := func(claim string, value any) string {
			return issuer.SignToken(oidc.Claims{"groups": "team-red", claim: value})
		}
		valid, other := strings.Split(issuer.SignToken(redTeam), "."), strings.Split(signWith("groups", "team-blue"), ".")
		encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
		requireUnknown := func(tokens ...string) {
			for _, token := range tokens {
				if anonymous == "" {
					f.requireError(token, ErrUnauthenticated)
				} else {
					f.requirePaths(token, "/mnt/fast")
				}
				for part := range strings.SplitSeq(token, ".") {
					require.False(t, part != "" && strings.Contains(f.formatLogs(), part), "the log has a part of %s", token)
				}
			}
		}
		requireUnknown(
			"SECRET.SECRET.SECRET", "..", encode(`{"alg":"none"}`)+"."+valid[1]+".", encode(`{"alg":"HS256"}`)+"."+valid[1]+"."+valid[2],
			signWith("iss", "https://other.invalid"), signWith("iss", nil), signWith("aud", "other"), signWith("aud", nil),
			signWith("exp", time.Now().Unix()-1), signWith("exp", nil), signWith("exp", "never"),
			signWith("sub", nil), signWith("sub", strings.Repeat("s", maxSubjectBytes+1)), signWith("padding", strings.Repeat("p", maxTokenBytes)),
		)
		require.Zero(t, issuer.fetchCount.Load())
		requireUnknown(
			valid[0]+"."+other[1]+"."+valid[2], valid[0]+"."+valid[1]+".", oidc.NewSigner(t, issuerURL).SignToken(redTeam),
			signWith("iss", issuerURL+"/"), signWith("nbf", time.Now().Add(30*time.Minute).Unix()),
		)
		f.requirePaths(strings.Join(valid, "."), "/mnt/tank/teams/red")
	}
}

func TestShareKeysAreDistinct(t *testing.T) {
	const otherURL = "https://other.invalid"
	f := openFile(t, "anonymous: {}\nclients:\n"+formatEntry("alice", "")+teamsEntry+strings.Replace(teamsEntry, issuerURL, otherURL, 1))
	issuer := mockIssuer(f, issuerURL)
	require.Empty(t, f.requireClient("").ShareKey)
	shareKeys := map[string]bool{"": true}
	for _, token := range []string{"alice", issuer.SignToken(redTeam), issuer.SignToken(redTeam), mockIssuer(f, otherURL).SignToken(redTeam)} {
		require.Equal(t, "alice", f.requireClient(token).Name)
		shareKeys[f.requireClient(token).ShareKey] = true
	}
	require.Len(t, shareKeys, 4)
	require.NotContains(t, shareKeys, f.requireClient(issuer.SignToken(oidc.Claims{"groups": "team-red", "sub": f.requireClient("alice").ShareKey})).ShareKey)
}

func TestCachedTokenEndsWithTokenEntryOrReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expiringEntry := strings.Replace(teamsEntry, "tank/teams", "fast", 1) + "    expires: " + time.Now().Add(2*time.Minute).Format(time.RFC3339) + "\n"
		f := watchFile(t, "clients:\n"+teamsEntry+expiringEntry)
		issuer := mockIssuer(f, issuerURL)
		token, shortToken := issuer.SignToken(redTeam), issuer.SignToken(oidc.Claims{"groups": "team-red", "exp": time.Now().Add(time.Minute).Unix()})
		client := f.requireClient(shortToken)
		advanceClock(time.Minute - time.Nanosecond)
		require.Same(t, client, f.requireClient(shortToken))
		advanceClock(time.Nanosecond)
		f.requireError(shortToken, ErrUnauthenticated)

		f.requirePaths(token, "/mnt/tank/teams/red", "/mnt/fast/red")
		advanceClock(time.Minute)
		f.requirePaths(token, "/mnt/tank/teams/red")

		f.replaceContent("clients:\n" + strings.Replace(teamsEntry, "tank/teams", "tank/moved", 1))
		f.requirePaths(token, "/mnt/tank/moved/red")
		require.EqualValues(t, 1, issuer.fetchCount.Load(), "a reload keeps the keys")
		f.replaceContent("clients:\n" + expiringEntry)
		f.requireError(token, ErrUnauthenticated)
	})
}

func TestTokenCacheIsBounded(t *testing.T) {
	for scopeCount, expectedLength := range map[int]int{0: maxCachedTokens, maxCachedScopes / 4: 4, maxCachedScopes + 1: 0} {
		cache := newTokenCache()
		for i := range 2 * (maxCachedTokens + 1) {
			var hash tokenHash
			copy(hash[:], fmt.Sprint(i/2))
			cache.addResult(hash, verifiedToken{scopeCount: scopeCount})
		}
		require.Equal(t, expectedLength, cache.results.Len())
	}
}
