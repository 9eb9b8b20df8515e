package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

func newInstance(t testing.TB, grant Grant) *Scope {
	scope, err := NewInstanceScope(grant, []string{"pool", "pool/dataset", "alert/list"}, []string{"pool", "pool/dataset"})
	require.NoError(t, err)
	return scope
}

func narrow(t *testing.T, parent *Scope, grant Grant) *Scope {
	scope, err := parent.Narrow(grant)
	require.NoError(t, err)
	return scope
}

func encode(value *jsonvalue.Value) string {
	if value == nil {
		return ""
	}
	var out strings.Builder
	_, _ = value.WriteTo(&out)
	return out.String()
}

func TestRoutesAreDeniedUnlessGranted(t *testing.T) {
	require.Nil(t, newInstance(t, Grant{}).ForRoute("alert/list"))
	_, err := newInstance(t, Grant{}).Narrow(Grant{Routes: []string{"alert/list"}})
	require.ErrorContains(t, err, "outside --allow.routes")

	instance := newInstance(t, Grant{Routes: []string{"Pool/", " alert/list"}})
	client := narrow(t, instance, Grant{})
	require.NotNil(t, client.ForRoute("pool"))
	require.Nil(t, client.ForRoute("pool/dataset"), "the instance lacks it")
	require.Nil(t, client.ForRoute("alert/list"), "an entry without routes gains no opt-in route")
	require.NotNil(t, narrow(t, instance, Grant{Routes: []string{"alert/list"}}).ForRoute("alert/list"))
}

func TestDatasetsFollowPaths(t *testing.T) {
	instance := newInstance(t, Grant{Paths: []string{"/"}})
	for paths, expected := range map[string][]Visibility{
		"/mnt/tank/a":     {Ancestor, Visible, Hidden, Hidden},
		"/mnt/tank/a/dir": {Ancestor, Ancestor, Hidden, Hidden},
		"/etc":            {Hidden, Hidden, Hidden, Hidden},
		"/mnt":            {Visible, Visible, Visible, Visible},
		"":                {Hidden, Hidden, Hidden, Hidden},
	} {
		scope := narrow(t, instance, Grant{Paths: append([]string{}, strings.Fields(paths)...)})
		for i, name := range []string{"tank", "tank/a", "tank/ab", "fast"} {
			require.Equal(t, expected[i], scope.ClassifyDataset(name), "%s in %q", name, paths)
		}
	}
}

func TestIntersectClipsToInstance(t *testing.T) {
	instance := newInstance(t, Grant{Datasets: []string{"tank/teams/a"}})
	scope, err := instance.Intersect(Grant{Datasets: []string{"tank/teams", "fast"}})
	require.NoError(t, err)
	require.Equal(t, instance.ID(), scope.ID())
	scope, err = instance.Intersect(Grant{Datasets: []string{"fast"}})
	require.NoError(t, err)
	require.Equal(t, Hidden, scope.ClassifyDataset("tank"))
	require.ErrorIs(t, scope.AuthorizePath("/mnt"), ErrOutsideScope)
}

func TestUnionKeepsRoutesAndPropertiesWithTheirDatasets(t *testing.T) {
	instance := newInstance(t, Grant{UserProperties: []string{"*"}})
	union := Union(
		narrow(t, instance, Grant{Datasets: []string{"a"}, UserProperties: []string{"comments"}}),
		narrow(t, instance, Grant{Datasets: []string{"b"}, Routes: []string{"pool/dataset"}}))
	require.Equal(t, Hidden, union.ForRoute("pool").ClassifyDataset("b"))
	datasets, comments := union.ForRoute("pool/dataset"), jsonvalue.FromJSON("comments", `{"value":"x"}`)
	require.NotEqual(t, union.ForRoute("pool").ID(), datasets.ID())
	require.NotNil(t, datasets.RedactDatasetField("a", Visible, comments))
	require.Nil(t, datasets.RedactDatasetField("b", datasets.ClassifyDataset("b"), comments))
}

func TestRedactDatasetField(t *testing.T) {
	scope := newInstance(t, Grant{Datasets: []string{"tank/a/b"}})
	const space = `{"parsed":1,"value":"1 B"}`
	for _, c := range []struct{ dataset, field, text, expected string }{
		{"tank", "used", space, space},
		{"tank/a", "used", space, ""},
		{"tank/a", "available", space, `{"value":"1 B"}`},
		{"tank/a", "type", `"VOLUME"`, ""},
		{"tank/other", "name", `"tank/other"`, ""},
		{"tank/a/b", "atime", `{"source_info":"tank/a"}`, `{"source_info":null}`},
		{"tank/a/b/c", "atime", `{"source_info":"tank/a/b"}`, `{"source_info":"tank/a/b"}`},
		{"tank/a/b", "encryption_root", `"tank"`, "null"},
		{"tank/a/b", "origin", `{"rawvalue":"tank/x@s","source":"NONE"}`, `{"rawvalue":"","source":"NONE"}`},
		{"tank/a/b", "user_properties", `{"a:b":{}}`, `{}`},
	} {
		require.Equal(t, c.expected, encode(scope.RedactDatasetField(c.dataset, scope.ClassifyDataset(c.dataset), jsonvalue.FromJSON(c.field, c.text))), c)
	}
}

func TestVerifyDirectoryPrefersTypeToMode(t *testing.T) {
	for stat, expected := range map[FileStat]error{
		{Type: "DIRECTORY"}: nil, {Mode: 0o40755}: nil,
		{Type: "SYMLINK", Mode: 0o40755}: ErrSymlink, {Mode: 0o120777}: ErrSymlink,
		{Type: "FILE", Mode: 0o40755}: ErrNotDirectory, {Mode: 0o140755}: ErrNotDirectory, {}: ErrNotDirectory,
	} {
		require.Equal(t, expected, stat.VerifyDirectory(), stat)
	}
}

func TestSwapNeedsChangeOfDirectoryAndParent(t *testing.T) {
	before, now := []FileStat{{Device: 1}, {Device: 2}, {Device: 2}}, time.Unix(1000, 0)
	for changed, expected := range map[string]bool{"": false, "2": false, "1": false, "01": false, "12": true} {
		after := append([]FileStat{}, before...)
		for _, index := range changed {
			after[index-'0'].ChangeTime++
		}
		require.Equal(t, expected, PathStats{before, now}.MayHaveBeenSwapped(after), changed)
	}
	for ctime, expected := range map[float64]time.Duration{1000: time.Second, 2000: time.Second, 999.5: maxKernelTick, 900: 0} {
		require.Equal(t, expected, PathStats{[]FileStat{{ChangeTime: ctime}, {ChangeTime: ctime}}, now}.GetSettleTime(), ctime)
	}
}

// Each pair of earlier ctimes is tried with a swap at the first instant of the listing.
func TestSwapInSameSecondAsEarlierChangeIsDetected(t *testing.T) {
	now, ctimes := time.Unix(1000, 0), []float64{900, 998, 1000}
	for _, parent := range ctimes {
		for _, directory := range ctimes {
			before := PathStats{[]FileStat{{ChangeTime: parent}, {ChangeTime: directory}}, now}
			swapped := FileStat{ChangeTime: float64(now.Add(before.GetSettleTime()).Unix())}
			require.True(t, before.MayHaveBeenSwapped([]FileStat{swapped, swapped}), before)
			require.False(t, before.MayHaveBeenSwapped(before.Components), before)
		}
	}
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
