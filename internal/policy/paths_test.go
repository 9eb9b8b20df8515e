package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCleanPathKeepsEveryCharacterOfAName(t *testing.T) {
	for _, name := range []string{"media ", " media", "media\n", "Media", "Bu\u0308cher", "...", `a\b`, "%2e%2e"} {
		clean, err := CleanPath("//mnt/./tank/" + name + "/")
		require.NoError(t, err)
		require.Equal(t, "/mnt/tank/"+name, clean)
	}
}

func TestPathComponentsStartWhereParentIsTheOperators(t *testing.T) {
	for _, c := range []struct{ root, directory, expected string }{
		{"/mnt/tank/a", "/mnt", ""},
		{"/mnt/tank/a", "/mnt/tank/a/b", "/mnt/tank /mnt/tank/a /mnt/tank/a/b"},
		{"/srv/share", "/srv/share/a", "/srv/share /srv/share/a"},
		{"/", "/srv/share", "/srv /srv/share"},
		{"/", "/", ""},
	} {
		components := newInstance(t, Grant{Paths: []string{c.root}}).ListPathComponents(c.directory)
		require.Equal(t, c.expected, strings.Join(components, " "), c)
	}
	require.Equal(t, []string{"/", "/mnt", "/mnt/tank"}, ListPathPrefixes("/mnt/tank"))
}

// FuzzAuthorizePath checks that every authorized path is plainly in the root or above it.
func FuzzAuthorizePath(f *testing.F) {
	for _, seed := range []string{"/mnt/tank/app/x", "/mnt/tank/app/../apps", "//mnt/./tank/", "/mnt/tank/app/.Zfs/snapshot", "mnt", "/.."} {
		f.Add(seed)
	}
	scope := newInstance(f, Grant{Datasets: []string{"tank/app"}})
	f.Fuzz(func(t *testing.T, text string) {
		directory, err := CleanPath(text)
		if err != nil || scope.AuthorizePath(directory) != nil {
			return
		}
		require.Regexp(t, `^/mnt(/tank(/app(/[^/\x00]+)*)?)?$`, directory)
		for _, forbidden := range []string{".", "..", ".zfs"} {
			require.NotContains(t, strings.Split(strings.ToLower(directory), "/"), forbidden)
		}
		require.Len(t, scope.ListPathComponents(directory), strings.Count(directory, "/")-1)
	})
}
