package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzMayList checks that no text passes as a path that is not plainly in the root or on the way.
func FuzzMayList(f *testing.F) {
	for _, seed := range []string{"/mnt/tank/app/x", "/mnt/tank/app/../apps", "//mnt/./tank/", "/mnt/tank/app/.zfs/snapshot", "mnt", "/.."} {
		f.Add(seed)
	}
	scope, err := NewInstanceScope(Grant{Datasets: []string{"tank/app"}}, Routes, Routes)
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, text string) {
		dir, err := CleanPath(text)
		if err != nil || scope.MayList(dir) != nil {
			return
		}
		require.Regexp(t, `^/mnt(/tank(/app(/[^/\x00]+)*)?)?$`, dir)
		for _, forbidden := range []string{".", "..", ".zfs"} {
			require.NotContains(t, strings.Split(dir, "/"), forbidden)
		}
	})
}
