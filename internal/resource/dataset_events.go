package resource

import (
	"bytes"
	"encoding/json/jsontext"
	"strings"
	"sync/atomic"

	"github.com/truenas-facade/truenas-facade/internal/cache"
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// change is a node of the log of the events that were applied to a tree. A cached response keeps
// its position in the log, so an event outside its scope does not invalidate it.
type change struct {
	dataset string
	next    atomic.Pointer[change]
}

// handleDatasetEvent patches the mirror. Renames, locks, shell commands and space usage send no
// event, so the periodic reload stays, and a patch does not reset the age.
func handleDatasetEvent(store *Store, event truenas.Event) {
	if strings.Contains(event.ID, "@") { // a snapshot
		return
	}
	if patch := newDatasetPatch(event, store.getSchema("listDatasets").Items); patch != nil {
		store.fixed.Patch(datasetQuery.Name, patch)
	} else {
		store.fixed.Reload(datasetQuery.Name)
	}
	store.invalidateListings(event.ID)
}

// newDatasetPatch returns nil if the event has no usable payload.
func newDatasetPatch(event truenas.Event, schema *jsonvalue.Schema) cache.PatchFunc[*Snapshot] {
	if event.Type == truenas.Gap || event.ID == "" {
		return nil
	}
	var subtree *datasetNode
	if event.Type != truenas.Removed {
		record, size, err := jsonvalue.Decode(jsontext.NewDecoder(bytes.NewReader(event.Fields), jsonvalue.Lenient), schema)
		if err != nil || record.Get("name").Text() != event.ID || record.Get("children").Kind() != jsonvalue.Array {
			return nil
		}
		nodes := buildNodes([]*jsonvalue.Value{record}, size)
		if len(nodes) != 1 {
			return nil
		}
		subtree = nodes[0]
	}
	return func(snapshot *Snapshot) (*Snapshot, int, bool) {
		tree, replacement := snapshot.tree, subtree
		previous := findNode(tree.roots, event.ID)
		if replacement != nil && len(tree.roots) > 0 && tree.roots[0].record.Get("snapshot_count") != nil {
			replacement = copySnapshotCounts(replacement, previous)
		}
		roots, isApplied := replaceNode(tree.roots, "", event.ID, replacement)
		if !isApplied {
			return nil, 0, false
		}
		patched := &datasetTree{roots: roots, changes: &change{dataset: event.ID}}
		tree.changes.next.Store(patched.changes)
		return &Snapshot{tree: patched, isSlow: snapshot.isSlow}, sumBytes(replacement) - sumBytes(previous), true
	}
}

func sumBytes(node *datasetNode) int {
	if node == nil {
		return 0
	}
	total := node.bytes
	for _, child := range node.children {
		total += sumBytes(child)
	}
	return total
}

// copySnapshotCounts adds the field that an event's payload lacks. A new dataset has no snapshot.
func copySnapshotCounts(node, previous *datasetNode) *datasetNode {
	count, previousChildren := jsonvalue.FromJSON("snapshot_count", "0"), map[string]*datasetNode{}
	if previous != nil {
		if known := previous.record.Get("snapshot_count"); known != nil {
			count = known
		}
		for _, child := range previous.children {
			previousChildren[child.name] = child
		}
	}
	counted := &datasetNode{name: node.name, record: node.record.With(count), bytes: node.bytes}
	for _, child := range node.children {
		counted.children = append(counted.children, copySnapshotCounts(child, previousChildren[child.name]))
	}
	return counted
}
