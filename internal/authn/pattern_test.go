package authn

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/policy"
)

func TestClaimValueExpandsTemplate(t *testing.T) {
	// An empty expected name means no match.
	check := func(pattern, template, value, expected string) {
		rule := &oidcRule{grant: policy.Grant{Datasets: []string{template}}, instance: newInstance(t)}
		require.NoError(t, rule.parsePatterns(pattern))
		if scope := rule.buildScope(value); expected == "" {
			require.Nil(t, scope, "%q", value)
		} else {
			require.Equal(t, []string{"/mnt/" + expected}, scope.PathRoots())
		}
	}
	for _, team := range []string{"red", "a-b.c_d:e", "old backup", "équipe", "{team}", "$1"} {
		check("team-{team}", "tank/{team}", "team-"+team, "tank/"+team)
	}
	for _, team := range []string{
		"", ".", "..", ".zfs", "a/b", "/", "a/", "../b", " ", "a ", " a", "\u00a0", "a\n", "a\nb", "a\x00", "a\u200b", "\xff", "\ufffd",
		"*", "a?", "a@snapshot", "a#bookmark", strings.Repeat("a", 256),
	} {
		check("team-{team}", "tank/{team}", "team-"+team, "")
	}
	for _, value := range []string{"Team-red", "my-team-red", "x\nteam-red"} {
		check("team-{team}", "tank/{team}", value, "")
	}
	check("admins", "tank", "admins", "tank")
	check("admins", "tank", "admins2", "")
	check("team-{team}", "tank/{team} ", "team-red", "tank/red ")
	check("a.b+{x}", "tank/{x}", "axbbc", "")
	check("/teams/{team}", "tank/{team}/{team}-data", "/teams/red", "tank/red/red-data")
	check("{user}@example.com", "tank/{user}", "ann@example.com", "tank/ann")
	check("system:serviceaccount:{namespace}:{account}", "tank/{namespace}", "system:serviceaccount:apps:web", "tank/apps")
	check("{team}-{role}", "tank/{team}", "red-admin", "tank/red")
	check("{team}-{role}", "tank/{team}", "dark-red-admin", "")
	check("{x}:{y}", "tank/{x}-{y}", "a:b", "tank/a-b")
	check("{x}:{y}", "tank/{x}-{y}", "a-b:c", "")
	check("{x}:{y}", "tank/{x}_{y}", "a-b:c", "tank/a-b_c")
}

// FuzzPattern checks that a match reproduces the value, and that each placeholder is exactly one path component.
func FuzzPattern(f *testing.F) {
	f.Add("team-{team}", "team-red")
	f.Add("{a}:{b}", "x: ")
	f.Add("/{a}.{b}/x", "/.../x")
	f.Fuzz(func(t *testing.T, text, value string) {
		rule := &oidcRule{instance: newInstance(t)}
		if rule.parsePatterns(text) != nil {
			return
		}
		components, matched := rule.pattern.matchValue(value)
		if !matched {
			return
		}
		expanded, ok := rule.pattern.expandPlaceholders(components)
		require.True(t, ok)
		require.Equal(t, value, expanded)
		for _, component := range components {
			if scope, err := rule.instance.Intersect(policy.Grant{Paths: []string{"/mnt/tank/" + component}}); err == nil {
				directory, name := path.Split(scope.PathRoots()[0])
				require.Equal(t, []string{"/mnt/tank/", component}, []string{directory, name})
			}
		}
	})
}
