package resource

import (
	"slices"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// datasetTree is one version of the dataset mirror. All scopes and queries share it.
type datasetTree struct {
	roots   []*datasetNode
	changes *change // the last change that it includes
}

// datasetNode is immutable. An event copies the path from the root, and shares all other nodes.
type datasetNode struct {
	name     string
	record   *jsonvalue.Value // its children field, if any, is an empty placeholder
	children []*datasetNode
	bytes    int // its equal share of the response or event that it came in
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

// findBranch returns the index of the node that is name or one of its ancestors, or -1.
func findBranch(level []*datasetNode, name string) int {
	return slices.IndexFunc(level, func(node *datasetNode) bool { return policy.IsInSubtree(name, node.name) })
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
func (t *datasetTree) findChildren(name string) []*datasetNode {
	if name == "" {
		return t.roots
	}
	if node := findNode(t.roots, name); node != nil {
		return node.children
	}
	return nil
}

// replaceNode returns a copy of level with replacement in the place of the node of that name, or
// after its siblings. A nil replacement removes it. The result is false if the parent is unknown.
// parent is the name of level's parent, and empty for the roots.
func replaceNode(level []*datasetNode, parent, name string, replacement *datasetNode) ([]*datasetNode, bool) {
	switch index := findBranch(level, name); {
	case index < 0 && replacement == nil:
		return level, true
	case index < 0:
		parentName, _, isNested := strings.CutLast(name, "/")
		return append(slices.Clip(level), replacement), isNested && parentName == parent
	case level[index].name != name:
		ancestor := *level[index]
		children, isApplied := replaceNode(ancestor.children, ancestor.name, name, replacement)
		if ancestor.children = children; !isApplied {
			return nil, false
		}
		replacement = &ancestor
		fallthrough
	default:
		if level = slices.Clone(level); replacement == nil {
			return slices.Delete(level, index, index+1), true
		}
		level[index] = replacement
		return level, true
	}
}
