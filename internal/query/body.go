package query

import (
	"errors"
	"fmt"
	"slices"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

func (p *parser) parseBody(body *jsonvalue.Value) (err error) {
	if p.query.filters, err = p.compileFilters(body.Get("query-filters").Parts()); err != nil {
		return err
	}
	for _, option := range body.Get("query-options").Parts() {
		if err := p.parseBodyOption(option); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) compileFilters(list []*jsonvalue.Value) (filters conjunction, err error) {
	for _, item := range list {
		var filter predicate
		switch parts := item.Parts(); {
		case item.Kind() == jsonvalue.Array && len(parts) == 3 && parts[0].Kind() == jsonvalue.String && parts[1].Kind() == jsonvalue.String:
			filter, err = p.compileCondition(parts[0].Text(), parts[0].Text(), parts[1].Text(), newTypedOperand(parts[2]))
		case item.Kind() == jsonvalue.Array && len(parts) == 2 && parts[0].Text() == "OR" && parts[1].Kind() == jsonvalue.Array:
			filter, err = p.compileDisjunction(parts[1].Parts())
		default:
			err = errors.New(`a filter must be [field, operator, value] or ["OR", [filter, ...]]`)
		}
		if err != nil {
			return nil, err
		}
		filters = append(filters, filter)
	}
	return filters, nil
}

// compileDisjunction compiles OR. Each branch is one filter, or a list of filters that must all match.
func (p *parser) compileDisjunction(branches []*jsonvalue.Value) (predicate, error) {
	if len(branches) == 0 {
		return nil, errors.New("OR needs at least one branch")
	}
	if p.orDepth == maxDepth {
		return nil, fmt.Errorf("OR may be nested at most %d deep", maxDepth)
	}
	p.orDepth++
	defer func() { p.orDepth-- }()
	var alternatives []conjunction
	for _, branch := range branches {
		list := branch.Parts()
		if len(list) == 0 || list[0].Kind() != jsonvalue.Array {
			list = []*jsonvalue.Value{branch}
		}
		filters, err := p.compileFilters(list)
		if err != nil {
			return nil, err
		}
		alternatives = append(alternatives, filters)
	}
	return func(run *evaluation, row int) bool {
		return slices.ContainsFunc(alternatives, func(filters conjunction) bool { return filters.matches(run, row) })
	}, nil
}

// parseBodyOption reads one option. Schema validation has already rejected unknown ones.
func (p *parser) parseBodyOption(option *jsonvalue.Value) error {
	switch option.Name() {
	case "order_by":
		keys := ParseNames(option)
		slices.Reverse(keys) // TrueNAS sorts by each key in turn, so its last dominates
		return p.parseSortKeys(keys)
	case "extra":
		for _, extra := range option.Parts() {
			p.query.Extra[extra.Name()] = extra
		}
	}
	_, err := p.parseOption(option.Name(), option)
	return err
}
