package fakenas

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	defaultProperties = `aclmode acltype atime available casesensitivity checksum compression compressratio copies
		creation dedup encryption encryptionroot exec keyformat keystatus mountpoint origin pbkdf2iters quota readonly
		recordsize refquota refreservation reservation snapdev snapdir special_small_blocks sync used usedbychildren
		usedbydataset usedbyrefreservation usedbysnapshots volblocksize volsize xattr `
	requestOnlyProperties = "referenced logicalused logicalreferenced written refcompressratio guid"
)

func queryDataset(t *testing.T, release Release, name string, extra object) object {
	c := Call{
		Method: DatasetQuery, Filters: [][]any{{"id", "=", name}},
		Options: Options{Get: true, Extra: decode[object](t, marshal(extra))},
	}
	r := New(release, Sample(), true).storage.computeResult(c, rights{roles: []string{"FULL_ADMIN"}})
	require.Nil(t, r.err)
	fields := decode[object](t, r.body)
	delete(fields, "children")
	return fields
}

func TestOnePropertyListLosesNoDefaultField(t *testing.T) {
	forReleases(t, func(t *testing.T, release Release) {
		for _, name := range []string{"tank/apps", "tank/private/vault", "fast/vms/builder"} {
			list := strings.Fields(defaultProperties + requestOnlyProperties + " no_such_property")
			fields := queryDataset(t, release, name, object{"properties": list})
			for property := range strings.FieldsSeq(requestOnlyProperties + " keystatus") {
				require.Equal(t, release.isAtLeast(v2510), fields[property] != nil, property)
				delete(fields, property)
			}
			require.Equal(t, queryDataset(t, release, name, nil), fields)
		}
	})
}

func TestPropertyListRemovesOtherFields(t *testing.T) {
	t.Parallel()
	const encryptionFields = " encrypted encryption_root key_loaded locked"
	for _, c := range []struct{ release, list, expected string }{
		{"22.12", "", ""},
		{"25.04", "dedup Used mountpoint", "deduplication mountpoint"},
		{"25.04", "encryption", "encrypted encryption_algorithm"},
		{"25.04", "encryption keystatus", "encrypted encryption_algorithm key_loaded locked"},
		{"25.10", "", "mountpoint"},
		{"27", "dedup Used volsize deduplication", "mountpoint deduplication used"},
		{"28", "keylocation", "mountpoint keylocation" + encryptionFields},
	} {
		release, _ := FindRelease(c.release)
		fields := queryDataset(t, release, "tank/app", object{"properties": strings.Fields(c.list), "snapshots_count": true})
		expected := strings.Fields("id name pool type user_properties snapshot_count " + c.expected)
		require.ElementsMatch(t, expected, slices.Collect(maps.Keys(fields)), c)
	}
}

func TestUserPropertiesCanBeOmittedFrom2504(t *testing.T) {
	forReleases(t, func(t *testing.T, release Release) {
		fields := queryDataset(t, release, "tank/apps", object{"retrieve_user_props": false})
		require.Equal(t, release.isAtLeast(v2504), !strings.Contains(string(marshal(fields)), "secret note"))
	})
}
