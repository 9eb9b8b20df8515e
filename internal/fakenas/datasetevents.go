package fakenas

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// The operations in this file do not change the space figures of other datasets. On a release with
// ResourceEvents, each pool.dataset.query event follows a zfs.resource.list event for the same change.

// CreateDataset adds d as its parent's last child, and sends an added event. Missing ancestors are
// created without a pool.dataset.query event. It panics if d exists.
func (n *NAS) CreateDataset(d Dataset) {
	n.mutateAndPublish(func(s *storage) []event {
		events := s.createResource(d)
		return append(events, s.datasets.newEvents("added", s.datasets.byName[d.Name])...)
	})
}

// UpdateDataset sends a changed event for this dataset only. update must not change the name or call a
// method of n. It panics if the dataset does not exist.
func (n *NAS) UpdateDataset(name string, update func(*Dataset)) {
	n.mutateAndPublish(func(s *storage) []event {
		events := s.setResource(name, update)
		return append(events, s.datasets.newEvents("changed", s.datasets.byName[name])...)
	})
}

// DestroyDataset removes a dataset with its descendants and files, and sends a removed event for each
// dataset, descendants first. It panics if the dataset does not exist.
func (n *NAS) DestroyDataset(name string) { n.DestroyDatasets([]string{name}) }

// DestroyDatasets is DestroyDataset for each name, in one step, which is fast enough for thousands.
func (n *NAS) DestroyDatasets(names []string) {
	n.mutateAndPublish(func(s *storage) (events []event) {
		tree, mountpoints := s.datasets, map[string]bool{}
		for _, name := range names {
			for _, node := range tree.removeSubtree(name) {
				events = append(events, tree.newResourceEvents("removed", node, nil)...)
				events = append(events, tree.newEvents("removed", node)...)
				if node.hasDirectory() {
					mountpoints[node.mountpoint()] = true
					s.files.remove(node.mountpoint())
				}
			}
		}
		s.fixture.Datasets = slices.DeleteFunc(s.fixture.Datasets, func(d Dataset) bool { return tree.byName[d.Name] == nil })
		s.fixture.Files = slices.DeleteFunc(s.fixture.Files, func(f File) bool { return isWithinAny(f.Path, mountpoints) })
		return events
	})
}

// removeSubtree returns the removed datasets, descendants first.
func (t *datasetTree) removeSubtree(name string) []*datasetNode {
	root, parent := t.mustFind(name), path.Dir(name)
	subtree := t.listDescendants([]*datasetNode{root}, name)
	for _, node := range subtree {
		delete(t.byName, node.Name)
		delete(t.children, node.Name)
	}
	t.children[parent] = slices.DeleteFunc(t.children[parent], func(node *datasetNode) bool { return node == root })
	slices.Reverse(subtree)
	return subtree
}

func isWithin(name, ancestor string) bool {
	rest, ok := strings.CutPrefix(name, ancestor)
	return ok && (rest == "" || rest[0] == '/')
}

func isWithinAny(absolutePath string, ancestors map[string]bool) bool {
	return ancestors[absolutePath] || len(absolutePath) > 1 && isWithinAny(path.Dir(absolutePath), ancestors)
}

func (t *datasetTree) mustFind(name string) *datasetNode {
	node := t.byName[name]
	if node == nil {
		panic(fmt.Sprintf("fakenas: dataset %q does not exist", name))
	}
	return node
}

func (t *datasetTree) mustNotFind(name string) {
	if t.byName[name] != nil {
		panic(fmt.Sprintf("fakenas: dataset %q exists", name))
	}
}

// newEvents returns the event for node, or none for a hidden dataset. Its payload has the default fields.
func (t *datasetTree) newEvents(change string, node *datasetNode) []event {
	if node.isHidden() {
		return nil
	}
	encoder := datasetEncoder{tree: t}
	if change != "removed" {
		encoder.appendDataset(node)
	}
	return []event{{change, DatasetQuery, node.Name, encoder.text}}
}
