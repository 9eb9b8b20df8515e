package authn

import (
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

func TestClaimSelectsDatasetsOrNamesTheCause(t *testing.T) {
	const team, address = "team-{team}", "{team}@example.com"
	// expected is the matched teams, or the cause.
	for _, test := range []struct{ claim, pattern, claims, expected string }{
		{"a.b", team, `{"a.b": "team-top", "a": {"b": "team-nested"}}`, "top"},
		{"a.b", team, `{"a.b": null, "a": {"b": "team-nested"}}`, `the token has no claim "a.b"`},
		{"a.b", team, `{"a": ["b"]}`, `the token has no claim "a.b"`},
		{"resource_access.app.example.roles", team, `{"resource_access": {"app.example": {"roles": ["team-a"]}}}`, "a"},
		{"kubernetes.io.namespace", "{team}", `{"kubernetes.io": {"namespace": "a"}}`, "a"},
		{"https://example.com/roles", team, `{"https://example.com/roles": ["team-a"]}`, "a"},
		{"roles", team, `{"roles": {"team-a": true, "team-b": {}, "team-c": false, "team-d": null}}`, "a,b"},
		{"scope", team, `{"scope": " team-a  openid team-b"}`, "a,b"},
		{"scope", team, `{"scope": ["team-a b"]}`, "a b"},
		{"scope", team, `{"scope": "team-a\u00a0b"}`, `no value of the claim "scope" matches a pattern`},
		{"scp", team, `{"scp": "openid team-a"}`, "a"},
		{"groups", team, `{"groups": "team-a b"}`, "a b"},
		{"groups", team + " ", `{"groups": ["team-a", "team-b "]}`, "b"},
		{"groups", team, `{"groups": ["team-a ", " team-b"]}`, `no value of the claim "groups" matches a pattern`},
		{"groups", team, `{"groups": []}`, `the claim "groups" is empty`},
		{"groups", team, `{"groups": 7}`, `the claim "groups" has another type: it must be a string, a list or an object`},
		{"groups", team, `{"groups": [{"name": "team-a"}]}`, `the claim "groups" has another type: it is a list without strings`},
		{"groups", team, `{"hasgroups": true}`, `the provider left the claim "groups" out of the token, as it does when there are too many values`},
		{"roles", team, `{"hasgroups": true, "_claim_names": {"groups": "a"}, "_claim_sources": {"a": {}}}`, `the token has no claim "roles"`},
		{"email", "{team}@Example.com", `{"email": "Ann@eXAMPLE.COM"}`, "Ann"},
		{"upn", address, `{"upn": "ann@EXAMPLE.com"}`, "ann"},
		{"email", "ann@{team}.com", `{"email": "ann@Example.COM"}`, "Example"},
		{"email", "ann@{team}.com", `{"email": "Ann@example.com"}`, `no value of the claim "email" matches a pattern`},
		{"email", "{team}@k.example", `{"email": "ann@\u212a.example"}`, `no value of the claim "email" matches a pattern`},
		{"groups", address, `{"groups": "ann@Example.com"}`, `no value of the claim "groups" matches a pattern`},
		{"user.email", address, `{"user": {"email": "a@example.com", "email_verified": false}}`,
			`the claim "user.email" is ignored, because email_verified is false`},
	} {
		f := openFile(t, "clients:\n"+strings.NewReplacer("groups", fmt.Sprintf("%q", test.claim), team, test.pattern).Replace(teamsEntry))
		var claims oidc.Claims
		require.NoError(t, json.Unmarshal([]byte(test.claims), &claims))
		for name, value := range claims {
			if value == nil {
				claims[name] = (*string)(nil) // SignToken removes an untyped nil
			}
		}
		client, err := f.Authenticate(t.Context(), mockIssuer(f, issuerURL).SignToken(claims))
		if err != nil {
			require.EqualError(t, err, ErrNoMatchingClaim.Error()+": "+test.expected, test)
			continue
		}
		roots := strings.Join(client.Scope.ForRoute(listdir).PathRoots(), ",")
		require.Equal(t, test.expected, strings.ReplaceAll(roots, "/mnt/tank/teams/", ""), test)
	}
}

func TestClaimErrorRevealsNoPatternOrEntry(t *testing.T) {
	f := openFile(t, "clients:\n"+teamsEntry+strings.Replace(teamsEntry, "team-", "secret-", 1)+
		strings.Replace(teamsEntry, "groups", "roles", 1)+
		strings.NewReplacer("groups", "secret", "kubeapps", "other").Replace(teamsEntry))
	token := mockIssuer(f, issuerURL).SignToken(oidc.Claims{"groups": "staff"})
	for range 2 { // the second result is cached
		_, err := f.Authenticate(t.Context(), token)
		require.EqualError(t, err,
			`the token is valid, but grants no scope: no value of the claim "groups" matches a pattern; the token has no claim "roles"`)
	}
}

// FuzzReadClaimValues checks that any claims give either values or a cause.
func FuzzReadClaimValues(f *testing.F) {
	f.Add("a.b.c", `{"a": {"b.c": ["x", 1]}}`)
	f.Add("scope", `{"scope": "a  b"}`)
	f.Add("..", `{"": {"": {"": {"x": []}}}, "_claim_names": 1}`)
	f.Fuzz(func(t *testing.T, name, document string) {
		var claims map[string]any
		if json.Unmarshal([]byte(document), &claims) != nil {
			return
		}
		values, err := readClaimValues(claims, name)
		require.NotEqual(t, len(values) == 0, err == nil)
		require.NotContains(t, values, "")
	})
}
