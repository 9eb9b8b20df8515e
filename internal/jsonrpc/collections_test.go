package jsonrpc

import (
	"iter"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

// parseRecords yields a record that has the member unchanged as nil.
func parseRecords(list string) iter.Seq2[*jsonvalue.Value, *jsonvalue.Value] {
	return func(yield func(id, record *jsonvalue.Value) bool) {
		for _, record := range jsonvalue.FromJSON("", list).Parts() {
			id := record.Get("id")
			if record.Get("unchanged") != nil {
				record = nil
			}
			if !yield(id, record) {
				return
			}
		}
	}
}

// describeEvents returns the events between two JSON lists, for the scope of the dataset p/a.
func describeEvents(t *testing.T, name, before, after string) (descriptions []string) {
	scope, err := resource.NewInstanceScope(policy.Grant{Datasets: []string{"p/a"}})
	require.NoError(t, err)
	index, events := collections[name].compareRecords(nil, scope, parseRecords(before))
	require.Empty(t, events, "the baseline has no events")
	_, events = collections[name].compareRecords(index, scope, parseRecords(after))
	for _, e := range events {
		description := e.change + " " + formatJSON(e.id)
		if e.fields != nil {
			description += " " + formatJSON(e.fields)
		}
		descriptions = append(descriptions, description)
	}
	return descriptions
}

func TestCompareRecords(t *testing.T) {
	const datasets, pools = "pool.dataset.query", "pool.query"
	const a = `"id":"p/a","name":"p/a"`
	for name, c := range map[string]struct {
		collection, before, after string
		expected                  []string
	}{
		"an addition to an empty list": {"replication.query", `[]`, `[{"id":1}]`, []string{`added 1 {"id":1}`}},
		"another order of fields":      {datasets, `[{` + a + `,"x":1,"y":2}]`, `[{"y":2,"x":1,` + a + `}]`, nil},
		"values that change fields": {
			datasets, `[{` + a + `,"x":1,"y":2}]`, `[{` + a + `,"x":2,"y":1}]`, []string{`changed "p/a" {` + a + `,"x":2,"y":1}`},
		},
		"free space":           {datasets, `[{` + a + `,"available":1}]`, `[{` + a + `,"available":2}]`, nil},
		"a change of ancestor": {datasets, `[{"id":"p","name":"p","used":1}]`, `[{"id":"p","name":"p","used":2}]`, nil},
		"unchanged records": {
			datasets, `[{"id":"p","name":"p"},{` + a + `}]`, `[{"id":"p","unchanged":1},{"id":"p/a","unchanged":1}]`, nil,
		},
		"a removed ancestor": {datasets, `[{"id":"p","name":"p"}]`, `[]`, nil},
		"a new child":        {datasets, `[{` + a + `,"children":[]}]`, `[{` + a + `,"children":[{}]}]`, nil},
		"a renamed subtree": {
			datasets,
			`[{"id":"p/a/b","name":"p/a/b"},{"id":"p/a/b/c","name":"p/a/b/c"}]`,
			`[{"id":"p/a/d","name":"p/a/d","children":[{}]},{"id":"p/a/d/c","name":"p/a/d/c","children":[]}]`,
			[]string{
				`removed "p/a/b/c"`, `removed "p/a/b"`, `added "p/a/d" {"id":"p/a/d","name":"p/a/d"}`,
				`added "p/a/d/c" {"id":"p/a/d/c","name":"p/a/d/c","children":[]}`,
			},
		},
		"a pool's usage": {
			pools, `[{"id":1,"free":1,"topology":{"data":[{"stats":{"timestamp":1,"allocated":1}}]}}]`,
			`[{"id":1,"free":2,"topology":{"data":[{"stats":{"timestamp":2,"allocated":2}}]}}]`, nil,
		},
		"a vdev's errors": {
			pools, `[{"id":1,"free":1,"topology":{"data":[{"stats":{"read_errors":0}}]}}]`,
			`[{"id":1,"free":2,"topology":{"data":[{"stats":{"read_errors":1}}]}}]`,
			[]string{`changed 1 {"id":1,"free":2,"topology":{"data":[{"stats":{"read_errors":1}}]}}`},
		},
		"a repeated alert": {"alert.list", `[{"id":"a","last_occurrence":1}]`, `[{"id":"a","last_occurrence":2}]`, nil},
	} {
		require.Equal(t, c.expected, describeEvents(t, c.collection, c.before, c.after), name)
	}
}
