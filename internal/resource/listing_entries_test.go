package resource

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/spec"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// classifyTestEntries classifies a listing of /mnt/tank/é. Each entry is its type, a space and its realpath.
// The entries are named 0, 1 and so on.
func classifyTestEntries(t *testing.T, release truenas.Release, entries ...string) *directoryEntries {
	var records []string
	for index, entry := range entries {
		entryType, realpath, _ := strings.Cut(entry, " ")
		const format = `{"name":"%d","type":%q,"realpath":"%s","size":7,"xattrs":[]}`
		records = append(records, fmt.Sprintf(format, index, entryType, realpath))
	}
	contract, err := spec.Load()
	require.NoError(t, err)
	in := jsontext.NewDecoder(strings.NewReader("[" + strings.Join(records, ",") + "]"))
	schema := contract.Operations[Directory.OperationID].Response
	packed, _, err := jsonvalue.DecodePacked(in, schema, func(int) error { return nil })
	require.NoError(t, err)
	classified, err := classifyEntries("/mnt/tank/é", packed, release)
	require.NoError(t, err)
	return classified
}

func TestOnlyKnownReleasesProvePath(t *testing.T) {
	for release, expected := range map[truenas.Release]bool{
		{PredatesAPIVersions: true}: true, {Major: 25}: true, {Major: 27}: true,
		{Major: 28}: false, {Major: 99}: false, {}: false,
	} {
		entries := classifyTestEntries(t, release, "FILE /mnt/tank/é/0", "SYMLINK /mnt/tank/é/0")
		require.Equal(t, expected, entries.provesPath, release)
	}
}

func TestProofNeedsEveryEntryInDirectory(t *testing.T) {
	for other, expected := range map[string]bool{
		"FILE /mnt/tank/é/1 (deleted)": true,
		"FILE /mnt/tank/é/renamed":     true,
		"SYMLINK /etc/shadow":          true,
		"FILE /etc/1":                  false,
		"FILE /mnt/tank/é/below/1":     false,
		"FILE /mnt/tank/e\u0301/1":     false,
		"JUNCTION /mnt/tank/é/1":       false,
	} {
		entries := classifyTestEntries(t, truenas.Release{Major: 27}, "FILE /mnt/tank/é/0", other)
		require.Equal(t, expected, entries.provesPath, other)
	}
	require.False(t, classifyTestEntries(t, truenas.Release{Major: 27}).provesPath)
	require.False(t, classifyTestEntries(t, truenas.Release{Major: 27}, "SYMLINK /mnt/tank/é/a").provesPath)
}

func TestEntryKeepsOnlyReliableFields(t *testing.T) {
	for entry, expected := range map[string]string{ // realpath and size
		"FILE /mnt/tank/é/0 (deleted)": "/mnt/tank/é/0 7",
		"FILE /mnt/tank/e\u0301/0":     "/mnt/tank/é/0 7",
		"SYMLINK /mnt/tank/é/target":   "/mnt/tank/é/target 7",
		"FILE /mnt/tank/moved":         " ",
		"JUNCTION /mnt/tank/é/0":       " ",
	} {
		record := classifyTestEntries(t, truenas.Release{Major: 27}, entry).Record(0)
		require.Equal(t, expected, record.Get("realpath").Text()+" "+record.Get("size").Text(), entry)
	}
}

func TestOtherSpellingNeedsNoEntryInDirectory(t *testing.T) {
	release := truenas.Release{Major: 27}
	require.Equal(t, "/mnt/tank/É", classifyTestEntries(t, release, "FILE /mnt/tank/É/0").otherSpelling)
	require.Empty(t, classifyTestEntries(t, release, "FILE /mnt/tank/É/0", "FILE /mnt/tank/é/1").otherSpelling)
}
