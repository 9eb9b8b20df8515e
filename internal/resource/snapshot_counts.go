package resource

import (
	"maps"
	"strconv"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// snapshotCountUpstream is a table from name to count beside the tree. Counting walks every snapshot on
// the NAS, so it is loaded only for the queries that need it.
var snapshotCountUpstream = &Upstream{
	Method: datasetQuery, Params: newQueryParams(map[string]any{"flat": false, "snapshots_count": true, "properties": []string{}}),
	OperationID: "listDatasets", Fields: []string{"name", "snapshot_count", "children"},
	NewData: newSnapshotCountData, ExplainError: explainSnapshotCountError,
}

const snapshotCountBytes = 64 // a map entry, without its name

func newSnapshotCountData(records *jsonvalue.Value, _ int) *Data {
	data := &Data{snapshotCounts: map[string]int{}}
	forEachNode(buildNodes(records.Parts(), 0), func(node *datasetNode) {
		if count, err := strconv.Atoi(node.record.Get("snapshot_count").Text()); err == nil {
			data.snapshotCounts[strings.Clone(node.name)] = count
			data.bytes += snapshotCountBytes + len(node.name)
		}
	})
	return data
}

// newSnapshotCountPatch records that a new dataset has no snapshot. The table is reloaded if the event
// shows a dataset that was created without one.
func newSnapshotCountPatch(event truenas.Event) mirror.Patch[*Data] {
	return func(data *Data, _ uint64) (*Data, mirror.Action) {
		existing := event.ID
		if event.Type == truenas.Added {
			existing, _, _ = strings.CutLast(event.ID, "/")
		}
		if _, isKnown := data.snapshotCounts[existing]; !isKnown {
			return data, mirror.Reload
		}
		if event.Type != truenas.Added {
			return data, mirror.NoAction
		}
		counts := maps.Clone(data.snapshotCounts)
		counts[event.ID] = 0
		return &Data{snapshotCounts: counts, bytes: data.bytes + snapshotCountBytes + len(event.ID)}, mirror.NoAction
	}
}

func explainSnapshotCountError(err *truenas.Error) *truenas.Error {
	if !strings.Contains(err.Reason, "snapshot_count") {
		return err
	}
	return &truenas.Error{
		Kind:    err.Kind,
		Message: "TrueNAS 25.04 does not return snapshot_count to a key without the role DATASET_WRITE; omit extra.snapshots_count",
		Detail:  "this is a limit of that release; 25.10 does not have it",
	}
}
