package policy

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

func TestUserPropertyNeedsBothTheClientsAndTheInstancesGlob(t *testing.T) {
	// The client's glob is accepted because its text matches the instance's, yet it matches more names.
	client := narrow(t, newInstance(t, Grant{UserProperties: []string{"org:?", "other:*"}}), Grant{UserProperties: []string{"org:*"}})
	properties := jsonvalue.FromJSON("user_properties", `{"org:a":{},"org:secret":{},"other:a":{}}`)
	require.Equal(t, `{"org:a":{}}`, encode(client.RedactDatasetField("tank", Visible, properties)))
	for path, expected := range map[[4]string]bool{
		{"user_properties", "org:a"}: false, {"user_properties", "org:secret"}: true, {"user_properties", "other:a"}: true,
		{"comments"}: true, {"children", "*", "comments"}: true, {"children", "0", "user_properties", "org:secret"}: true, {"name"}: false,
	} {
		require.Equal(t, expected, client.RedactsField(path[:]), path)
	}
}

func TestAllowedUserPropertyHidesItsSourceOutsideTheScope(t *testing.T) {
	scope := newInstance(t, Grant{Datasets: []string{"tank/a"}, UserProperties: []string{"comments"}})
	comments := jsonvalue.FromJSON("comments", `{"value":"x","source_info":"tank"}`)
	require.Equal(t, `{"value":"x","source_info":null}`, encode(scope.RedactDatasetField("tank/a", Visible, comments)))
	require.Nil(t, scope.RedactDatasetField("tank", Ancestor, comments))
	require.Nil(t, newInstance(t, Grant{}).RedactDatasetField("tank", Visible, comments))
}

func TestClassifyDatasetComparesWholeComponents(t *testing.T) {
	scope := newInstance(t, Grant{Datasets: []string{"tank/app/a"}})
	for name, expected := range map[string]Visibility{
		"tank": Ancestor, "tank/app": Ancestor, "tank/app/a": Visible, "tank/app/a/b": Visible,
		"tan": Hidden, "tank/ap": Hidden, "tank/apps": Hidden, "tank/app/ab": Hidden, "tank/app/A": Hidden,
	} {
		require.Equal(t, expected, scope.ClassifyDataset(name), name)
	}
}

func TestAncestorShowsOnlyWhatLeadsToTheScope(t *testing.T) {
	scope := newInstance(t, Grant{Datasets: []string{"tank/a/b"}})
	const property = `{"parsed":true,"value":"on","source_info":"tank"}`
	for field, expected := range map[string]string{
		"id": property, "name": property, "pool": property, "encrypted": property, "readonly": `{"parsed":true}`, "available": `{"value":"on"}`,
		"used": "", "quota": "", "locked": "", "mountpoint": "", "snapshot_count": "", "referenced": "", "origin": "", "encryption_root": "",
	} {
		require.Equal(t, expected, encode(scope.RedactDatasetField("tank/a", Ancestor, jsonvalue.FromJSON(field, property))), field)
	}
	require.Equal(t, `{"parsed":true,"value":"on","source_info":null}`, encode(scope.RedactDatasetField("tank", Ancestor, jsonvalue.FromJSON("used", property))))
}

func TestReferencesInsideTheScopeStay(t *testing.T) {
	scope := newInstance(t, Grant{Datasets: []string{"tank/a"}})
	for _, c := range []struct{ field, text, expected string }{
		{"encryption_root", `"tank/a"`, `"tank/a"`},
		{"encryption_root", `"tank/ab"`, `null`},
		{"origin", `{"rawvalue":"tank/a/x@s"}`, `{"rawvalue":"tank/a/x@s"}`},
		{"origin", `{"rawvalue":"tank/ab@s","value":"TANK/AB@S","source_info":"tank"}`, `{"rawvalue":"","value":"","source_info":null}`},
	} {
		require.Equal(t, c.expected, encode(scope.RedactDatasetField("tank/a/b", Visible, jsonvalue.FromJSON(c.field, c.text))), c)
	}
}

func TestFilterPoolsShowsDevicesOnlyForAWholePool(t *testing.T) {
	pools := jsonvalue.FromJSON("", `[{"name":"whole","topology":{}},{"name":"part","free":1,"scan":{},"topology":{}},{"name":"hidden"}]`)
	visible := newInstance(t, Grant{Datasets: []string{"whole", "part/a"}}).FilterPools(pools.Parts())
	require.Equal(t, `[{"name":"whole","topology":{}},{"name":"part","free":1}]`, encode(jsonvalue.NewArray("", visible)))
}

func TestScopesThatSeeDifferentDataHaveDifferentIDs(t *testing.T) {
	instance := newInstance(t, Grant{UserProperties: []string{"*"}})
	ids := map[string]bool{}
	for _, grant := range []Grant{
		{}, {Datasets: []string{}, Paths: []string{"/mnt"}}, {Datasets: []string{"a"}}, {Datasets: []string{"a"}, Paths: []string{"/mnt/b"}},
		{Datasets: []string{"b"}}, {Datasets: []string{"a"}, UserProperties: []string{"comments"}},
	} {
		id := narrow(t, instance, grant).ID()
		require.False(t, ids[id], grant)
		ids[id] = true
	}
}

func TestRedactEntry(t *testing.T) {
	scope := newInstance(t, Grant{Datasets: []string{"tank/a/in"}})
	const inside, ancestor = "/mnt/tank/a/in", "/mnt/tank"
	for _, c := range []struct{ directory, entry, expected string }{
		{inside, `{"name":"f","type":"FILE","size":1}`, `{"name":"f","type":"FILE","size":1}`},
		{inside, `{"type":"SYMLINK","realpath":"/mnt/tank/a/in/f","size":1}`, `{"type":"SYMLINK","realpath":"/mnt/tank/a/in/f","size":null}`},
		{inside, `{"type":"SYMLINK","realpath":"/mnt/tank/a/inner","size":1}`, `{"type":"SYMLINK","realpath":null,"size":null}`},
		{inside, `{"type":"SYMLINK","realpath":"/mnt/tank/a/in/../b"}`, `{"type":"SYMLINK","realpath":null}`},
		{inside, `{"type":"SYMLINK","realpath":"/mnt/tank/a/in/.zfs/s"}`, `{"type":"SYMLINK","realpath":null}`},
		{ancestor, `{"name":"a","type":"DIRECTORY","uid":1}`, `{"name":"a","type":"DIRECTORY"}`},
		{ancestor, `{"name":"a","type":"SYMLINK"}`, ""},
		{ancestor, `{"name":"b","type":"DIRECTORY"}`, ""},
		{"/mnt/tank/a", `{"name":"in","type":"DIRECTORY","uid":1}`, `{"name":"in","type":"DIRECTORY","uid":1}`},
	} {
		require.Equal(t, c.expected, encode(scope.RedactEntry(c.directory, jsonvalue.FromJSON("", c.entry))), c)
	}
}
