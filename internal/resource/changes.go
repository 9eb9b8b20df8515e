package resource

import (
	"iter"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// RecordsSince yields the id and the record of each row that the scope sees. The record is nil if it is
// known to be as it was in earlier, so one event costs one dataset's redaction and not the tree's.
// earlier is of the same plan and scope, or nil.
func (v *View) RecordsSince(earlier *Version) iter.Seq2[*jsonvalue.Value, *jsonvalue.Value] {
	return func(yield func(id, record *jsonvalue.Value) bool) {
		table := v.NewTable()
		datasets, isTree := table.(*datasetTable)
		// Versions increase across loads, so one at or past the snapshot's load is of that load.
		isSameLoad := earlier != nil && earlier.parts[0].scopeVersion >= v.snapshots[0].LoadVersion
		for row := range table.Len() {
			var record *jsonvalue.Value
			if !isTree || !isSameLoad || datasets.rows[row].recordVersion > earlier.parts[0].scopeVersion {
				record = table.Record(row, nil)
			}
			if !yield(table.Field(row, "id"), record) {
				return
			}
		}
	}
}
