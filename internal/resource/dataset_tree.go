package resource

import (
	"slices"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// datasetNode is a dataset in the one tree that all scopes and queries share. It is immutable: an event
// copies the path from the root, and shares all other nodes. A dataset whose parent the NAS hides is a root.
type datasetNode struct {
	name        string
	record      *jsonvalue.Value      // its children field, if any, is an empty placeholder
	requestOnly []jsonvalue.Templated // as in requestOnlyProperties; nil if it has none
	children    []*datasetNode
	bytes       int // its equal share of the response or event that it came in

	// The versions of the latest patch of its record, and in or below it. Both are zero after a load.
	recordVersion, subtreeVersion uint64
}

func newTreeData(records *jsonvalue.Value, bytes int) *Data {
	data := &Data{roots: buildNodes(records.Parts(), bytes)}
	forEachNode(data.roots, func(node *datasetNode) { data.bytes += node.bytes })
	return data
}

// hoistedProperties are the user properties that are top-level fields up to 25.04, and so are here
// on every release.
var hoistedProperties = []string{"comments", "managedby", "quota_warning", "quota_critical", "refquota_warning", "refquota_critical"}

var noChildren = jsonvalue.NewArray("children", nil)

// buildNodes makes the same trees of a response in any form: nested, flat, or both at once.
// size is that of the decoded records.
func buildNodes(records []*jsonvalue.Value, size int) (roots []*datasetNode) {
	var nodes []*datasetNode
	byName := map[string]*datasetNode{}
	var collect func([]*jsonvalue.Value)
	collect = func(records []*jsonvalue.Value) {
		for _, record := range records {
			name, children := record.Get("name").Text(), record.Get("children").Parts()
			// CORE leaves its system dataset in children.
			if byName[name] == nil && !strings.Contains(name+"/", "/.system/") {
				byName[name] = &datasetNode{name: name, record: hoistProperties(record)}
				nodes = append(nodes, byName[name])
			}
			collect(children)
		}
	}
	collect(records)
	size += extractRequestOnlyProperties(nodes)
	for _, node := range nodes {
		if parentName, _, isNested := strings.CutLast(node.name, "/"); isNested && parentName != "" && byName[parentName] != nil {
			byName[parentName].children = append(byName[parentName].children, node)
		} else {
			roots = append(roots, node)
		}
	}
	for _, node := range nodes {
		node.bytes = size / len(nodes)
		if len(node.children) > 0 || len(node.record.Get("children").Parts()) > 0 {
			node.record = node.record.With(noChildren)
		}
	}
	return roots
}

func hoistProperties(record *jsonvalue.Value) *jsonvalue.Value {
	for _, property := range record.Get("user_properties").Parts() {
		if slices.Contains(hoistedProperties, property.Name()) && record.Get(property.Name()).Kind() <= jsonvalue.Null {
			record = record.With(property)
		}
	}
	return record
}

func findNode(level []*datasetNode, name string) *datasetNode {
	for _, node := range level {
		if node.name == name {
			return node
		}
		if policy.IsInSubtree(name, node.name) {
			// The search goes on if it fails: a dataset whose parent the NAS hides is a root.
			if found := findNode(node.children, name); found != nil {
				return found
			}
		}
	}
	return nil
}

// findChildren returns the roots for an empty name.
func findChildren(roots []*datasetNode, name string) []*datasetNode {
	if name == "" {
		return roots
	}
	if node := findNode(roots, name); node != nil {
		return node.children
	}
	return nil
}

// findSubtreeVersion returns the version of the latest patch in or below the named dataset, or of an
// ancestor's record.
func findSubtreeVersion(level []*datasetNode, name string) (version uint64, exists bool) {
	for _, node := range level {
		switch {
		case node.name == name:
			version = max(version, node.subtreeVersion)
			exists = true
		case policy.IsInSubtree(name, node.name):
			versionBelow, existsBelow := findSubtreeVersion(node.children, name)
			version = max(version, node.recordVersion, versionBelow)
			exists = exists || existsBelow
		}
	}
	return version, exists
}

// forEachNode visits each node before its descendants.
func forEachNode(level []*datasetNode, visit func(*datasetNode)) {
	for _, node := range level {
		visit(node)
		forEachNode(node.children, visit)
	}
}
