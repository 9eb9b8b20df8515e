package policy

import (
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// Visibility is how much of a pool or dataset a scope sees.
type Visibility uint8

// The visibilities.
const (
	Hidden   Visibility = iota
	Ancestor            // outside the scope, but above one of its roots
	Visible
)

// ClassifyDataset returns the visibility of a dataset, or of a pool by its root dataset.
func (s *Scope) ClassifyDataset(name string) Visibility {
	switch {
	case s.containsDataset(name):
		return Visible
	case s.datasets.isAncestorOfRoot(name):
		return Ancestor
	default:
		return Hidden
	}
}

// FilterPools returns the pools that hold any of the scope's datasets. A pool that is only partly in
// scope shows its health and space, but not its devices or their activity.
func (s *Scope) FilterPools(pools []*jsonvalue.Value) (visible []*jsonvalue.Value) {
	for _, pool := range pools {
		switch s.ClassifyDataset(pool.Get("name").Text()) {
		case Visible:
			visible = append(visible, pool)
		case Ancestor:
			visible = append(visible, pool.Only("id", "name", "status", "healthy", "warning", "size", "allocated", "free"))
		}
	}
	return visible
}

// RedactDatasetField returns a field of the named dataset as the scope sees it, or nil.
// visibility is ClassifyDataset(dataset). Children are datasets, and are classified by themselves.
func (s *Scope) RedactDatasetField(dataset string, visibility Visibility, field *jsonvalue.Value) *jsonvalue.Value {
	switch {
	case field == nil || visibility == Hidden:
		return nil
	case visibility == Ancestor:
		return s.redactAncestorField(dataset, field)
	}
	switch field.Name() {
	case "comments":
		return s.redactUserProperty(dataset, field)
	case "user_properties":
		return field.Edit(func(property *jsonvalue.Value) *jsonvalue.Value { return s.redactUserProperty(dataset, property) })
	case "encryption_root":
		return s.redactReference(field)
	case "origin":
		return s.redactSource(s.redactOrigin(field))
	default:
		return s.redactSource(field)
	}
}

// redactAncestorField keeps what a dataset picker needs to reach the scope. A pool's root also keeps
// its space in full: dashboards read it there, and the pool list shows pool-wide space anyway.
func (s *Scope) redactAncestorField(dataset string, field *jsonvalue.Value) *jsonvalue.Value {
	switch name := field.Name(); {
	case name == "id" || name == "name" || name == "pool" || name == "encrypted":
		return field
	case (name == "used" || name == "available") && !strings.Contains(dataset, "/"):
		return s.redactSource(field)
	case name == "available":
		return field.Only("value")
	case name == "readonly":
		return field.Only("parsed")
	default:
		return nil
	}
}

func (s *Scope) redactUserProperty(dataset string, property *jsonvalue.Value) *jsonvalue.Value {
	if !s.allowsProperty(dataset, property.Name()) {
		return nil
	}
	return s.redactSource(property)
}

// redactSource nulls the dataset that a property is inherited from, if that is out of scope.
func (s *Scope) redactSource(property *jsonvalue.Value) *jsonvalue.Value {
	if s.datasets == nil {
		return property
	}
	source := property.GetNonNull("source_info")
	if redacted := s.redactReference(source); redacted != source {
		return property.With(redacted)
	}
	return property
}

// redactReference nulls the name of a dataset that is out of scope.
func (s *Scope) redactReference(name *jsonvalue.Value) *jsonvalue.Value {
	if name.Kind() <= jsonvalue.Null || s.containsDataset(name.Text()) {
		return name
	}
	return name.AsNull()
}

// redactOrigin makes a clone of a snapshot that is out of scope look like any other dataset.
func (s *Scope) redactOrigin(origin *jsonvalue.Value) *jsonvalue.Value {
	if s.datasets == nil {
		return origin
	}
	if dataset, _, _ := strings.Cut(origin.Get("rawvalue").Text(), "@"); s.containsDataset(dataset) {
		return origin
	}
	return origin.Edit(func(part *jsonvalue.Value) *jsonvalue.Value {
		if part.Name() == "source" || part.Text() == "" {
			return part
		}
		return jsonvalue.NewString(part.Name(), "")
	})
}

// RedactsField reports whether a path of dataset fields leads to a user property that the scope
// sees on no dataset.
func (s *Scope) RedactsField(path []string) bool {
	for len(path) > 2 && path[0] == "children" {
		path = path[2:]
	}
	return path[0] == "comments" && !s.allowsProperty("", "comments") ||
		path[0] == "user_properties" && len(path) > 1 && !s.allowsProperty("", path[1])
}
