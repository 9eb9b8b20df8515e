package fakenas

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// comparison finds the differences between a transcript's response and the simulator's. Field sets and
// JSON types must be equal everywhere. Values must be equal too, except for inventedFields.
type comparison struct {
	release     Release
	differences []string
}

// inventedFields have values that come from stubs or from the recording machine, at any depth below them.
var inventedFields = strings.Fields(`
	size allocation_size uid gid user group dev inode mount_id atime mtime ctime btime zfs_attrs
	guid scan topology status_code status_detail allocated free fragmentation size_str allocated_str free_str dedup_table_size dedup_table_quota
	$date hostname physmem loadavg uptime uptime_seconds system_serial
	uuid source formatted text key
	ssh_credentials source_datasets target_dataset encryption_key last_snapshot encryptkey
	pw_name pw_uid pw_gid allowlist $set`)

// uncomparedFields must be present on both sides, with any content.
var uncomparedFields = map[string]string{
	"trace": "removed from the transcripts", "traceback": "removed from the transcripts",
	"args": "free-form", "mail": "null in the transcripts; the simulator has text that must be redacted",
	"license": "the same", "unavail_disk": "the same", "encryptkey_path": "the same",
}

func compareResponses(release Release, expected, actual object) []string {
	c := comparison{release: release}
	c.compareValues("", expected, actual, false)
	return c.differences
}

// isStubArtifact reports a field that one side lacks only because of the transcripts' stubbed ZFS.
func (c *comparison) isStubArtifact(path string) bool {
	switch {
	case strings.HasSuffix(path, ".source_info"): // real 22.02 and 25.04 systems do not send it
		return !c.release.NestedProperties
	case path == ".body.mountpoint": // on CORE it comes from py-libzfs
		return c.release.isCORE()
	case path == ".params.fields.user_properties.comments": // 26's create method leaves the literal comment INHERIT
		return c.release.Name == "26"
	default: // the same, in the transcript that 26 and 27 share
		return path == ".params.fields.children[].user_properties.comments" && c.release.isAtLeast(v26)
	}
}

func (c *comparison) compareValues(path string, expected, actual any, isInvented bool) {
	field := path[strings.LastIndex(path, ".")+1:]
	switch isDifferentType := fmt.Sprintf("%T", expected) != fmt.Sprintf("%T", actual); {
	case uncomparedFields[field] != "":
	case isDifferentType:
		c.report(path, expected, actual)
	default:
		isInvented = isInvented || slices.Contains(inventedFields, field) || isInventedValue(path, expected)
		switch expected := expected.(type) {
		case object:
			c.compareObjects(path, expected, actual.(object), isInvented)
		case []any:
			c.compareLists(path, expected, actual.([]any), isInvented)
		case float64:
			isWholeSecond := func(seconds float64) bool { return seconds == math.Trunc(seconds) }
			if !isInvented && expected != actual || field == "ctime" && isWholeSecond(expected) != isWholeSecond(actual.(float64)) {
				c.report(path, expected, actual)
			}
		default:
			if !isInvented && expected != actual {
				c.report(path, expected, actual)
			}
		}
	}
}

// isInventedValue recognizes a UUID, nginx's redirect page, and a replication task's error text.
func isInventedValue(path string, expected any) bool {
	text, _ := expected.(string)
	return len(text) == 36 && strings.Count(text, "-") == 4 || strings.HasPrefix(text, "<html>") || strings.HasSuffix(path, ".state.error")
}

func (c *comparison) compareObjects(path string, expected, actual object, isInvented bool) {
	fields := maps.Clone(expected)
	maps.Copy(fields, actual)
	_, isZFSProperty := expected["rawvalue"]
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		expectedValue, inExpected := expected[field]
		actualValue, inActual := actual[field]
		switch fieldPath := path + "." + field; {
		case inExpected != inActual && !c.isStubArtifact(fieldPath):
			c.report(fieldPath, choose(inExpected, "present", "absent"), choose(inActual, "present", "absent"))
		case inExpected == inActual && !isZFSProperty: // a property's values and their types are stubbed
			c.compareValues(fieldPath, expectedValue, actualValue, isInvented)
		}
	}
}

func (c *comparison) compareLists(path string, expected, actual []any, isInvented bool) {
	if !isInvented && len(expected) != len(actual) {
		c.report(path, fmt.Sprint(len(expected), " elements"), len(actual))
		return
	}
	// The order of directory entries and of alerts is not evidence.
	for _, list := range [][]any{expected, actual} {
		slices.SortStableFunc(list, func(a, b any) int { return cmp.Compare(findSortKey(a), findSortKey(b)) })
	}
	for i := range min(len(expected), len(actual)) {
		c.compareValues(path+"[]", expected[i], actual[i], isInvented)
	}
}

func findSortKey(element any) string {
	fields, _ := element.(object)
	return fmt.Sprint(fields["name"], fields["klass"])
}

func (c *comparison) report(path string, expected, actual any) {
	c.differences = append(c.differences, fmt.Sprintf("%s: transcript has %v, simulator has %v", path, expected, actual))
}

func TestComparisonReportsEachKindOfDifference(t *testing.T) {
	const expected = `{"status":422,"body":[{"message":"Path /a not found","errno":2,"size":1,"ctime":1.5}]}`
	countDifferences := func(old, replacement string) int {
		actual := strings.Replace(expected, old, replacement, 1)
		return len(compareResponses(Releases[0], decode[object](t, []byte(expected)), decode[object](t, []byte(actual))))
	}
	assert.Zero(t, countDifferences(`"size":1`, `"size":2`))
	for old, replacement := range map[string]string{
		"422": "500", "not found": "missing", `"errno":2`: `"errno":22`, `"size":1`: `"size":"1"`, `,"size":1`: "",
		`"size"`: `"extra":0,"size"`, "1.5": "1.0", "}]": "},{}]",
	} {
		assert.Equal(t, 1, countDifferences(old, replacement), "%s to %s", old, replacement)
	}
}
