package policy

import (
	"strings"
	"testing"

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
