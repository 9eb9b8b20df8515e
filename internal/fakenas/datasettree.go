package fakenas

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
)

// datasetTree indexes a fixture's datasets.
type datasetTree struct {
	release  Release
	byName   map[string]*datasetNode
	children map[string][]*datasetNode // by the parent's name; the pools' roots are under rootParent
}

const rootParent = "."

type datasetNode struct {
	Dataset
	encodedFields *sync.Map // by fieldSelection
}

func newDatasetTree(release Release, datasets []Dataset) *datasetTree {
	t := &datasetTree{release, map[string]*datasetNode{}, map[string][]*datasetNode{}}
	for _, d := range datasets {
		t.add(d)
	}
	return t
}

// add makes d its parent's last child.
func (t *datasetTree) add(d Dataset) *datasetNode {
	node, parent := &datasetNode{}, path.Dir(d.Name)
	node.setDataset(d)
	t.byName[d.Name], t.children[parent] = node, append(t.children[parent], node)
	return node
}

func (node *datasetNode) setDataset(d Dataset) { node.Dataset, node.encodedFields = d, &sync.Map{} }

// encodeFields returns the JSON object without children and the closing brace. It is computed once per selection.
func (node *datasetNode) encodeFields(release Release, selection fieldSelection) []byte {
	if cached, ok := node.encodedFields.Load(selection); ok {
		return cached.([]byte)
	}
	text := marshal(release.renderDataset(node.Dataset, selection))
	text = text[:len(text)-1]
	node.encodedFields.Store(selection, text)
	return text
}

// listVisibleChildren replaces each Hidden child of parent with its own visible children.
func (t *datasetTree) listVisibleChildren(parent string) (children []*datasetNode) {
	for _, node := range t.children[parent] {
		if node.Hidden {
			children = append(children, t.listVisibleChildren(node.Name)...)
		} else {
			children = append(children, node)
		}
	}
	return children
}

// listDescendants returns the subtree below parent in preorder.
func (t *datasetTree) listDescendants(list []*datasetNode, parent string) []*datasetNode {
	for _, node := range t.children[parent] {
		list = t.listDescendants(append(list, node), node.Name)
	}
	return list
}

func isSystemDataset(name string) bool { return strings.Contains(name, "/.system") }

const snapshotCountError = `OROperator failed to dump all schemas: [Error('query_result', 'Item#0 is not valid per list types: ` +
	`[EINVAL] pool_dataset_entry.snapshot_count: Field was not expected\n'), Error('pool_dataset_entry', 'A dict was expected'), ` +
	`Error('count', 'Not an integer'), Error('pool_dataset_entry', 'A dict was expected')]`

func (t *datasetTree) query(c Call, rights rights) result {
	extra := c.Options.Extra
	encoder := datasetEncoder{
		tree:          t,
		selection:     t.release.parseFieldSelection(extra),
		omitChildren:  t.release.Extras && extra["retrieve_children"] == false,
		snapshotCount: t.release.Extras && extra["snapshots_count"] == true,
	}
	rows := t.listVisibleChildren(rootParent)
	if len(c.Filters) > 0 || extra["flat"] != false && !encoder.omitChildren {
		rows = t.listDescendants(nil, rootParent)
	}
	matches := compileFilters(c.Filters)
	rows = slices.DeleteFunc(rows, func(node *datasetNode) bool { return node.isHidden() || !matches(node.getField) })
	encoder.appendList(slicePage(rows, c.Options))
	r := result{body: encoder.text, work: work{walkedDatasets: len(t.byName), datasetObjects: encoder.objectCount}}
	if encoder.snapshotCount && len(rows) > 0 && t.release.SnapshotCountNeedsWrite && !rights.hasRole("DATASET_WRITE") {
		return result{err: newException("%s", snapshotCountError), work: r.work}
	}
	return r.applyOptions(c.Options)
}

// getField returns the fields that filters can test.
func (d *Dataset) getField(name string) any {
	switch name {
	case "id", "name":
		return d.Name
	case "pool":
		return d.poolName()
	case "type":
		return choose(d.Volume, "VOLUME", "FILESYSTEM")
	case "encrypted":
		return d.EncryptionRoot != ""
	case "used.parsed":
		return d.Used
	default:
		return nil
	}
}

// datasetEncoder concatenates the nodes' encoded fields.
type datasetEncoder struct {
	tree                        *datasetTree
	selection                   fieldSelection
	omitChildren, snapshotCount bool

	text        []byte
	objectCount int
}

func (e *datasetEncoder) appendList(nodes []*datasetNode) {
	e.text = append(e.text, '[')
	start := len(e.text)
	for _, node := range nodes {
		if isSystemDataset(node.Name) && !e.tree.release.SystemInChildren {
			continue
		}
		if len(e.text) > start {
			e.text = append(e.text, ',')
		}
		e.appendDataset(node)
	}
	e.text = append(e.text, ']')
}

func (e *datasetEncoder) appendDataset(node *datasetNode) {
	e.objectCount++
	e.text = append(e.text, node.encodeFields(e.tree.release, e.selection)...)
	if e.snapshotCount {
		e.text = fmt.Appendf(e.text, `,"snapshot_count":%d`, node.Snapshots)
	}
	e.text = append(e.text, `,"children":`...)
	e.appendList(choose(e.omitChildren, nil, e.tree.listVisibleChildren(node.Name)))
	e.text = append(e.text, '}')
}
