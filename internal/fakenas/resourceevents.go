package fakenas

import (
	"fmt"
	"hash/crc32"
	"maps"
	"path"
	"slices"
)

// The operations in this file are those of the zfs.resource API, which 28's web UI uses. They send no
// pool.dataset.query event, and so none at all on a release without ResourceEvents.

// CreateResource is CreateDataset through zfs.resource.create, or the cloning of a snapshot.
func (n *NAS) CreateResource(d Dataset) {
	n.mutateAndPublish(func(s *storage) []event { return s.createResource(d) })
}

// SetResource is UpdateDataset through zfs.resource.set.
func (n *NAS) SetResource(name string, update func(*Dataset)) {
	n.mutateAndPublish(func(s *storage) []event { return s.setResource(name, update) })
}

// RenameDataset moves a dataset with its descendants and files. It sends a removed and an added event, for
// this dataset only. It panics if oldName or newName's parent does not exist, or if newName exists.
func (n *NAS) RenameDataset(oldName, newName string) {
	n.mutateAndPublish(func(s *storage) []event {
		s.datasets.mustFind(path.Dir(newName))
		s.datasets.mustNotFind(newName)
		events := s.datasets.newResourceEvents("removed", s.datasets.mustFind(oldName), nil)
		var unchanged, renamed []Dataset
		for _, d := range s.fixture.Datasets {
			d.EncryptionRoot = replaceAncestor(d.EncryptionRoot, oldName, newName)
			list := choose(isWithin(d.Name, oldName), &renamed, &unchanged)
			d.Name = replaceAncestor(d.Name, oldName, newName)
			*list = append(*list, d)
		}
		s.fixture.Datasets = slices.Concat(unchanged, renamed)
		s.renameFiles("/mnt/"+oldName, "/mnt/"+newName)
		s.datasets = newDatasetTree(s.release, s.fixture.Datasets)
		s.files.rebuild(s.fixture)
		node := s.datasets.byName[newName]
		return append(events, s.datasets.newResourceEvents("added", node, node.renderResource())...)
	})
}

// createResource returns an event for each missing ancestor, and then for d.
func (s *storage) createResource(d Dataset) (events []event) {
	s.datasets.mustNotFind(d.Name)
	if parent := path.Dir(d.Name); parent != rootParent && s.datasets.byName[parent] == nil {
		events = s.createResource(Dataset{Name: parent, Available: d.Available})
	}
	d.UserProperties = maps.Clone(d.UserProperties)
	s.fixture.Datasets = append(s.fixture.Datasets, d)
	s.files.mountDataset(d)
	return append(events, s.datasets.newResourceEvents("added", s.datasets.add(d), d.renderResource())...)
}

func (s *storage) setResource(name string, update func(*Dataset)) []event {
	node := s.datasets.mustFind(name)
	previous, d := node.Dataset, node.Dataset
	d.UserProperties = maps.Clone(d.UserProperties)
	update(&d)
	if d.Name != name {
		panic(fmt.Sprintf("fakenas: update renamed dataset %q to %q", name, d.Name))
	}
	s.fixture.Datasets[slices.IndexFunc(s.fixture.Datasets, func(other Dataset) bool { return other.Name == name })] = d
	node.setDataset(d)
	if d.Locked != previous.Locked || d.ReadOnly != previous.ReadOnly || d.Mountpoint != previous.Mountpoint {
		s.files.rebuild(s.fixture)
	}
	return s.datasets.newResourceEvents("changed", node, renderResourceChange(previous, d))
}

func (t *datasetTree) newResourceEvents(change string, node *datasetNode, fields object) []event {
	if !t.release.ResourceEvents || node.isHidden() {
		return nil
	}
	return []event{{change, ResourceList, node.Name, choose(fields == nil, nil, marshal(fields))}}
}

// resourceProperty is a ZFS property as zfs.resource.list reports it without get_source.
type resourceProperty struct {
	Raw    string `json:"raw"`
	Source any    `json:"source"`
	Value  any    `json:"value"`
}

// renderResourceProperties has only the properties that a fixture can set.
func (d *Dataset) renderResourceProperties() map[string]resourceProperty {
	properties := map[string]resourceProperty{}
	for name, value := range (object{
		"quota": d.Quota, "readonly": choose(d.ReadOnly, "on", "off"), "compression": d.compression(),
		"mountpoint": d.mountpoint(),
	}) {
		properties[name] = resourceProperty{Raw: fmt.Sprint(value), Value: value}
	}
	return properties
}

func (d *Dataset) renderResource() object {
	return object{
		"name": d.Name, "pool": d.poolName(), "type": d.getField("type"), "createtxg": 1,
		"guid": crc32.ChecksumIEEE([]byte(d.Name)), "properties": d.renderResourceProperties(),
		"user_properties": nil, "children": nil,
	}
}

// renderResourceChange returns the fields of a changed event, which has only the properties that were set.
func renderResourceChange(previous, current Dataset) object {
	previousProperties, properties := previous.renderResourceProperties(), current.renderResourceProperties()
	maps.DeleteFunc(properties, func(name string, p resourceProperty) bool { return p == previousProperties[name] })
	_, hasQuota := properties["quota"] // the only one of them that is not inherited
	setsUserProperty := !maps.Equal(previous.UserProperties, current.UserProperties)
	return object{
		"properties": properties, "user_properties": choose[any](setsUserProperty, current.UserProperties, nil),
		"inherited": []string{}, "descendants_affected": setsUserProperty || len(properties) > choose(hasQuota, 1, 0),
	}
}
