package resource

import (
	"slices"
	"strconv"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// datasetTable is the shared tree as one scope sees it. It redacts a field when the query reads it,
// so there is no view or index to build for a scope, or to update after an event.
type datasetTable struct {
	scope  *policy.Scope
	extras *datasetExtras
	rows   []datasetRow

	snapshotCounts map[string]int // nil unless the query needs them

	// A flat list has each dataset once under every ancestor, so nested records are memoized.
	filterRecords, responseRecords map[*datasetNode]*jsonvalue.Value
}

// datasetRow is a dataset that is not hidden.
type datasetRow struct {
	*datasetNode
	visibility policy.Visibility
}

// forEachVisible skips the hidden nodes. Everything below a visible parent is visible.
func (t *datasetTable) forEachVisible(nodes []*datasetNode, parent policy.Visibility, visit func(datasetRow)) {
	for _, node := range nodes {
		row := datasetRow{node, parent}
		if parent != policy.Visible {
			row.visibility = t.scope.ClassifyDataset(node.name)
		}
		if row.visibility != policy.Hidden {
			visit(row)
		}
	}
}

// addRows adds each node before its descendants, which is TrueNAS's flat order.
func (t *datasetTable) addRows(nodes []*datasetNode, parent policy.Visibility, withDescendants bool) {
	t.forEachVisible(nodes, parent, func(row datasetRow) {
		if t.rows = append(t.rows, row); withDescendants {
			t.addRows(row.children, row.visibility, true)
		}
	})
}

func (t *datasetTable) addRow(roots []*datasetNode, name string) {
	if node := findNode(roots, name); node != nil {
		t.addRows([]*datasetNode{node}, policy.Ancestor, false)
	}
}

func (t *datasetTable) Len() int { return len(t.rows) }

func (t *datasetTable) Field(index int, name string) *jsonvalue.Value {
	switch row := t.rows[index]; name {
	case "child_count":
		return t.countChildren(row)
	case "in_scope":
		return newInScopeField(row)
	case "snapshot_count":
		return t.getSnapshotCount(row)
	case "children":
		return t.buildChildren(row, row.record.Get(name), false)
	default:
		return t.scope.RedactDatasetField(row.name, row.visibility, row.getField(name))
	}
}

func (t *datasetTable) Record(index int, fields []string) *jsonvalue.Value {
	if record := t.responseRecords[t.rows[index].datasetNode]; record != nil {
		return record
	}
	return t.buildRecord(t.rows[index], fields, true)
}

// buildRecord redacts a dataset. For a response, it also applies the extras.
func (t *datasetTable) buildRecord(row datasetRow, fields []string, isResponse bool) *jsonvalue.Value {
	record := row.record
	for _, name := range t.extras.namedProperties {
		if property := row.getField(name); property != nil {
			record = record.With(property)
		}
	}
	record = record.Edit(func(field *jsonvalue.Value) *jsonvalue.Value {
		switch name := field.Name(); {
		case fields != nil && !slices.Contains(fields, name), isResponse && t.extras.omitsField(name):
			return nil
		case name == "children":
			return t.buildChildren(row, field, isResponse)
		default:
			return t.scope.RedactDatasetField(row.name, row.visibility, field)
		}
	})
	if count := t.getSnapshotCount(row); count != nil {
		record = record.With(count)
	}
	if t.extras.withChildCounts {
		record = record.With(t.countChildren(row))
	}
	if t.extras.withInScope {
		record = record.With(newInScopeField(row))
	}
	return record
}

func (t *datasetTable) buildChildren(row datasetRow, placeholder *jsonvalue.Value, isResponse bool) *jsonvalue.Value {
	if len(row.children) == 0 || isResponse && !t.extras.withChildren {
		return placeholder
	}
	memo := &t.filterRecords
	if isResponse {
		memo = &t.responseRecords
	}
	if *memo == nil {
		*memo = map[*datasetNode]*jsonvalue.Value{}
	}
	var children []*jsonvalue.Value
	t.forEachVisible(row.children, row.visibility, func(child datasetRow) {
		record := (*memo)[child.datasetNode]
		if record == nil {
			record = t.buildRecord(child, nil, isResponse)
			(*memo)[child.datasetNode] = record
		}
		children = append(children, record)
	})
	return jsonvalue.NewArray("children", children)
}

func (t *datasetTable) countChildren(row datasetRow) *jsonvalue.Value {
	count := 0
	t.forEachVisible(row.children, row.visibility, func(datasetRow) { count++ })
	return jsonvalue.FromJSON("child_count", strconv.Itoa(count))
}

// getSnapshotCount returns nil if the count is redacted or unknown, as it is on CORE.
func (t *datasetTable) getSnapshotCount(row datasetRow) *jsonvalue.Value {
	count, isKnown := t.snapshotCounts[row.name]
	if !isKnown {
		return nil
	}
	return t.scope.RedactDatasetField(row.name, row.visibility, jsonvalue.FromJSON("snapshot_count", strconv.Itoa(count)))
}

func newInScopeField(row datasetRow) *jsonvalue.Value {
	return jsonvalue.FromJSON("in_scope", strconv.FormatBool(row.visibility == policy.Visible))
}
