package jsonrpc

import (
	"iter"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

// collection is a list whose changes a client can subscribe to. Its events are the differences between
// two results of its method, so they hold nothing that the client could not query.
type collection struct {
	descriptor *resource.Descriptor
	// toFields returns an event's fields, or nil for a record without events. It may be nil.
	toFields func(scope *policy.Scope, record *jsonvalue.Value) *jsonvalue.Value
	// A change to these top-level fields causes no event.
	ignoredFields []string
	// removeIgnored removes nested fields of that kind. It may be nil.
	removeIgnored func(record *jsonvalue.Value) *jsonvalue.Value
}

// collections is keyed by the name of the method that returns the list.
var collections = map[string]*collection{
	// Free space and the pool's usage change with every write, also outside the scope.
	"pool.dataset.query": {
		descriptor: resource.Datasets, toFields: toDatasetFields, ignoredFields: []string{"available", "children"},
	},
	"pool.query":        {descriptor: resource.Pools, removeIgnored: removePoolUsage},
	"alert.list":        {descriptor: resource.Alerts, ignoredFields: []string{"last_occurrence"}},
	"replication.query": {descriptor: resource.Replication},
}

// toDatasetFields skips the ancestors of the scope. It omits a subtree, whose datasets have their own events.
func toDatasetFields(scope *policy.Scope, dataset *jsonvalue.Value) *jsonvalue.Value {
	switch {
	case scope.ClassifyDataset(dataset.Get("name").Text()) != policy.Visible:
		return nil
	case len(dataset.Get("children").Parts()) > 0:
		return dataset.Without("children")
	default:
		return dataset
	}
}

// poolUsageFields are those of a pool and of its vdevs' stats.
var poolUsageFields = []string{
	"allocated", "allocated_str", "free", "free_str", "freeing", "freeing_str", "fragmentation", "dedup_table_size",
	"timestamp", "ops", "bytes",
}

func removePoolUsage(value *jsonvalue.Value) *jsonvalue.Value {
	return value.Without(poolUsageFields...).Edit(removePoolUsage)
}

// event is one collection_update.
type event struct {
	change string // added, changed or removed
	id     *jsonvalue.Value
	fields *jsonvalue.Value
}

// digestIndex has the digest of each record, by the text of its id. Unlike the records, it keeps no
// snapshot in memory.
type digestIndex map[string]indexEntry

type indexEntry struct {
	id     *jsonvalue.Value
	digest uint64
}

// compareRecords returns the index of records, and the events that lead there from previous. A nil
// record is unchanged, and a nil previous gives no events.
func (c *collection) compareRecords(
	previous digestIndex, scope *policy.Scope, records iter.Seq2[*jsonvalue.Value, *jsonvalue.Value],
) (digestIndex, []event) {
	index := make(digestIndex, len(previous))
	var updates []event
	for id, fields := range records {
		key := id.Text()
		known, isKnown := previous[key]
		if fields == nil && isKnown {
			index[key] = known
		}
		if fields != nil && c.toFields != nil {
			fields = c.toFields(scope, fields)
		}
		if fields == nil || id == nil {
			continue
		}
		digest := c.hashRecord(fields)
		index[key] = indexEntry{id, digest}
		switch {
		case previous == nil:
		case !isKnown:
			updates = append(updates, event{"added", id, fields})
		case digest != known.digest:
			updates = append(updates, event{"changed", id, fields})
		}
	}
	return index, append(listRemovals(previous, index), updates...)
}

// listRemovals puts a dataset before its parent.
func listRemovals(previous, index digestIndex) (events []event) {
	for key, known := range previous {
		if _, exists := index[key]; !exists {
			events = append(events, event{change: "removed", id: known.id})
		}
	}
	slices.SortFunc(events, func(a, b event) int { return strings.Compare(b.id.Text(), a.id.Text()) })
	return events
}

// hashRecord is independent of the order of the fields, which differs between TrueNAS's events and its results.
func (c *collection) hashRecord(record *jsonvalue.Value) (digest uint64) {
	if c.removeIgnored != nil {
		record = c.removeIgnored(record)
	}
	hash := xxhash.New()
	for _, field := range record.Parts() {
		if slices.Contains(c.ignoredFields, field.Name()) {
			continue
		}
		hash.Reset()
		_, _ = hash.WriteString(field.Name()) // a hash never fails
		_, _ = field.WriteTo(hash)
		digest += hash.Sum64()
	}
	return digest
}
