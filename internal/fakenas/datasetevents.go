package fakenas

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// The operations in this file do not change the space figures of other datasets.

// CreateDataset adds d as its parent's last child, and sends an added event. Missing ancestors are
// created without an event. It panics if d exists.
func (n *NAS) CreateDataset(d Dataset) {
	n.mutateAndPublish(func(s *storage) []event {
		if s.datasets.byName[d.Name] != nil {
			panic(fmt.Sprintf("fakenas: dataset %q exists", d.Name))
		}
		d.UserProperties = maps.Clone(d.UserProperties)
		return s.datasets.newEvents("added", s.addDataset(d))
	})
}

func (s *storage) addDataset(d Dataset) *datasetNode {
	if parent := path.Dir(d.Name); parent != rootParent && s.datasets.byName[parent] == nil {
		s.addDataset(Dataset{Name: parent, Available: d.Available})
	}
	s.fixture.Datasets = append(s.fixture.Datasets, d)
	s.files.mountDataset(d)
	return s.datasets.add(d)
}

// UpdateDataset sends a changed event for this dataset only. update must not change the name or call a
// method of n. It panics if the dataset does not exist.
func (n *NAS) UpdateDataset(name string, update func(*Dataset)) {
	n.mutateAndPublish(func(s *storage) []event {
		node := s.datasets.mustFind(name)
		d := node.Dataset
		d.UserProperties = maps.Clone(d.UserProperties)
		if update(&d); d.Name != name {
			panic(fmt.Sprintf("fakenas: update renamed dataset %q to %q", name, d.Name))
		}
		s.fixture.Datasets[slices.IndexFunc(s.fixture.Datasets, func(other Dataset) bool { return other.Name == name })] = d
		if d.Locked != node.Locked || d.ReadOnly != node.ReadOnly || d.Mountpoint != node.Mountpoint {
			s.files.rebuild(s.fixture)
		}
		s.datasets.setDataset(node, d)
		return s.datasets.newEvents("changed", node)
	})
}

// DestroyDataset removes a dataset with its descendants and files, and sends a removed event for each
// dataset, descendants first. It panics if the dataset does not exist.
func (n *NAS) DestroyDataset(name string) {
	n.mutateAndPublish(func(s *storage) (events []event) {
		tree, parent := s.datasets, path.Dir(name)
		root := tree.mustFind(name)
		for _, node := range slices.Backward(tree.listDescendants([]*datasetNode{root}, name)) {
			delete(tree.byName, node.Name)
			delete(tree.children, node.Name)
			events = append(events, tree.newEvents("removed", node)...)
		}
		tree.children[parent] = slices.DeleteFunc(tree.children[parent], func(node *datasetNode) bool { return node == root })
		s.fixture.Datasets = slices.DeleteFunc(s.fixture.Datasets, func(d Dataset) bool { return isWithin(d.Name, name) })
		if root.hasDirectory() {
			s.removeFile(root.mountpoint())
		}
		return events
	})
}

func isWithin(name, ancestor string) bool {
	rest, ok := strings.CutPrefix(name, ancestor)
	return ok && (rest == "" || rest[0] == '/')
}

func (t *datasetTree) mustFind(name string) *datasetNode {
	node := t.byName[name]
	if node == nil {
		panic(fmt.Sprintf("fakenas: dataset %q does not exist", name))
	}
	return node
}

// newEvents returns the event for node, or none for a hidden dataset.
func (t *datasetTree) newEvents(change string, node *datasetNode) []event {
	if isSystemDataset(node.Name) {
		return nil
	}
	encoder := datasetEncoder{tree: t}
	if change != "removed" {
		encoder.appendDataset(node)
	}
	return []event{{change, DatasetQuery, node.Name, encoder.text}}
}
