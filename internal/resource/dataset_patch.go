package resource

import (
	"slices"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// treePatch makes one changed copy of a tree.
type treePatch struct {
	version uint64
	bytes   int // of the copy
}

// addDataset ignores the payload's children, which have events of their own.
func addDataset(tree *Data, payload *datasetNode, version uint64) (*Data, mirror.Action) {
	added := &datasetNode{
		name: payload.name, record: payload.record, bytes: payload.bytes, recordVersion: version, subtreeVersion: version,
	}
	if findNode(tree.roots, added.name) != nil { // the load has seen it
		return updateDatasets(tree, added, version)
	}
	parentName, _, isNested := strings.CutLast(added.name, "/")
	if !isNested || findNode(tree.roots, parentName) == nil {
		return tree, mirror.Reload
	}
	p := &treePatch{version, tree.bytes + added.bytes}
	roots := p.editSubtree(tree.roots, parentName, func(node *datasetNode) *datasetNode {
		if node.name != parentName {
			return node
		}
		return p.withChildren(node, append(slices.Clip(node.children), added))
	})
	return &Data{roots: roots, bytes: p.bytes}, mirror.NoAction
}

// updateDatasets replaces the records of those datasets in the payload that the tree has. The payload
// may be older than a later event for one of its children, so it never decides which datasets exist.
func updateDatasets(tree *Data, payload *datasetNode, version uint64) (*Data, mirror.Action) {
	if findNode(tree.roots, payload.name) == nil { // it was created without an event, or has been destroyed since
		return tree, mirror.Refresh
	}
	updates := map[string]*datasetNode{}
	forEachNode([]*datasetNode{payload}, func(node *datasetNode) { updates[node.name] = node })
	p := &treePatch{version, tree.bytes}
	roots := p.editSubtree(tree.roots, payload.name, func(node *datasetNode) *datasetNode { return p.replaceRecords(node, updates) })
	return &Data{roots: roots, bytes: p.bytes}, mirror.NoAction
}

func removeDataset(tree *Data, name string, version uint64) *Data {
	p := &treePatch{version, tree.bytes}
	roots := p.editSubtree(tree.roots, name, func(removed *datasetNode) *datasetNode {
		forEachNode([]*datasetNode{removed}, func(node *datasetNode) { p.bytes -= node.bytes })
		return nil
	})
	return &Data{roots: roots, bytes: p.bytes}
}

// editSubtree replaces the named node, and each root that is below it by name, by the result of edit.
// A nil result removes it. Every ancestor by name gets the new version.
func (p *treePatch) editSubtree(level []*datasetNode, name string, edit func(*datasetNode) *datasetNode) []*datasetNode {
	edited := make([]*datasetNode, 0, len(level))
	for _, node := range level {
		switch {
		case policy.IsInSubtree(node.name, name):
			node = edit(node)
		case policy.IsInSubtree(name, node.name):
			node = p.withChildren(node, p.editSubtree(node.children, name, edit))
		}
		if node != nil {
			edited = append(edited, node)
		}
	}
	return edited
}

func (p *treePatch) withChildren(node *datasetNode, children []*datasetNode) *datasetNode {
	copied := *node
	copied.children = children
	copied.subtreeVersion = p.version
	return &copied
}

func (p *treePatch) replaceRecords(node *datasetNode, updates map[string]*datasetNode) *datasetNode {
	update := updates[node.name]
	if update == nil {
		return node
	}
	children := make([]*datasetNode, len(node.children))
	for index, child := range node.children {
		children[index] = p.replaceRecords(child, updates)
	}
	bytes := max(node.bytes, update.bytes)
	p.bytes += bytes - node.bytes
	return &datasetNode{
		name: node.name, record: update.record, children: children, bytes: bytes,
		requestOnly:   node.requestOnly, // an event lacks them
		recordVersion: p.version, subtreeVersion: p.version,
	}
}
