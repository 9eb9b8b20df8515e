package query

import (
	"errors"
	"fmt"
	"slices"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

type selection struct {
	path  path
	alias string // if set, the value's name at the top level
}

// parseSelections replaces the selection by list and, unless that is empty, the required fields.
func (p *parser) parseSelections(list *jsonvalue.Value, required []string) error {
	items := splitItems(list)
	if len(items) == 0 {
		return nil
	}
	if len(items) > maxSelections {
		return fmt.Errorf("a query may select at most %d fields", maxSelections)
	}
	p.query.selections = nil
	p.query.selectedFields = append([]string{}, required...) // not nil, even if every item is omitted
	for _, name := range required {
		p.query.selections = append(p.query.selections, selection{path: path{name}})
	}
	for _, item := range items {
		name, alias := item.Text(), ""
		if pair := item.Parts(); item.Kind() == jsonvalue.Array && len(pair) == 2 && pair[1].Kind() == jsonvalue.String {
			name, alias = pair[0].Text(), pair[1].Text()
		} else if item.Kind() != jsonvalue.String {
			return errors.New("each item of select must be a field or [field, alias]")
		}
		if err := p.addSelection(name, alias); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) addSelection(name, alias string) error {
	field, err := p.resolveField(name)
	switch {
	case errors.Is(err, errUnknownField) && p.query.OmitsUnknownSelections:
		return nil
	case err != nil:
		return err
	case field.crossesList:
		return fmt.Errorf("cannot select %q: select does not reach into a list", name)
	case len(alias) > maxFieldBytes:
		return fmt.Errorf("an alias is over %d bytes", maxFieldBytes)
	}
	// Aliases of one large field would multiply the size of the response.
	for _, earlier := range p.query.selections {
		if slices.Equal(earlier.path, field.path) && earlier.alias != alias && field.schema.Container != jsonvalue.Missing {
			return fmt.Errorf("%q is selected under two names", name)
		}
	}
	p.query.selections = append(p.query.selections, selection{field.path, alias})
	p.query.selectedFields = append(p.query.selectedFields, field.path[0])
	return nil
}

// project returns the selected fields of a record. Missing ones are omitted.
func project(record *jsonvalue.Value, selections []selection) *jsonvalue.Value {
	members := make([]*jsonvalue.Value, 0, len(selections))
	for _, s := range selections {
		member := record.Get(s.path[0])
		value := s.path[1:].find(member)
		if value == nil {
			continue
		}
		if s.alias != "" {
			member = value.WithName(s.alias)
		}
		index := slices.IndexFunc(members, func(m *jsonvalue.Value) bool { return m.Name() == member.Name() })
		if index < 0 {
			index, members = len(members), append(members, nil)
		}
		if s.alias == "" {
			member = copyPath(members[index], member, s.path[1:])
		}
		members[index] = member
	}
	return jsonvalue.NewObject("", members)
}

// copyPath returns destination, which may be nil, with what source has at the path.
func copyPath(destination, source *jsonvalue.Value, p path) *jsonvalue.Value {
	if len(p) == 0 || source.Kind() != jsonvalue.Object {
		return source
	}
	if destination.Kind() != jsonvalue.Object {
		destination = jsonvalue.NewObject(source.Name(), nil)
	}
	return destination.With(copyPath(destination.Get(p[0]), source.Get(p[0]), p[1:]))
}
