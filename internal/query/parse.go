package query

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// Input is a request's query. Any part may be nil.
type Input struct {
	Body       *jsonvalue.Value // an object with query-filters and query-options
	Bound      *jsonvalue.Value // an object of the parameters that the spec declares, already typed
	Undeclared url.Values       // every other parameter, such as a dynamic field__op filter
	Get        bool             // an item route: the first match, as with get=true

	// OmitsUnknownSelections leaves an unknown or redacted field out of select, as TrueNAS does,
	// instead of rejecting it. In a filter or a sort key it is an error either way.
	OmitsUnknownSelections bool
}

// Parse compiles a query. A parameter overrides the same option in the body. The errors name the
// cause, and are for the client.
func Parse(input Input, fields Fields) (*Query, error) {
	q := &Query{
		Extra:                  map[string]*jsonvalue.Value{},
		OmitsUnknownSelections: input.OmitsUnknownSelections,
		requiredTexts:          map[string]string{},
		get:                    input.Get,
	}
	p := parser{query: q, fields: fields}
	if err := p.parseBody(input.Body); err != nil {
		return nil, err
	}
	for _, parameter := range input.Bound.Parts() {
		if err := p.parseParameter(parameter.Name(), parameter); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(input.Undeclared)) {
		for _, text := range input.Undeclared[name] {
			if err := p.parseParameter(name, jsonvalue.NewString(name, text)); err != nil {
				return nil, err
			}
		}
	}
	if q.get && (q.offset > 0 || q.limit > 1) {
		return nil, errors.New("get gives one result, so it takes no offset and no limit above 1")
	}
	return q, nil
}

type parser struct {
	query                      *Query
	fields                     Fields
	conditionCount, regexSteps int
	regexRunes, orDepth        int
}

func (p *parser) resolveField(name string) (resolvedField, error) {
	field, err := p.fields.resolve(name)
	p.query.mentioned = append(p.query.mentioned, field.path)
	return field, err
}

// parseOption sets one of the options that parameters and bodies have in common.
func (p *parser) parseOption(name string, value *jsonvalue.Value) (known bool, err error) {
	switch name {
	case "count":
		p.query.count, err = ParseBool(name, value)
	case "get":
		p.query.get, err = ParseBool(name, value)
	case "offset":
		p.query.offset, err = parseCount(name, value)
	case "limit":
		if p.query.limit, err = parseCount(name, value); p.query.limit > maxLimit {
			err = fmt.Errorf("limit may be at most %d; 0 means all", maxLimit)
		}
	case "select":
		err = p.parseSelections(value, nil)
	case "fields":
		err = p.parseSelections(value, p.fields.Schema.Required)
	default:
		return false, nil
	}
	return true, err
}

// parseCount reads a non-negative integer in any notation, such as 10, 10.0 or 1e1.
func parseCount(name string, value *jsonvalue.Value) (int, error) {
	count, err := strconv.ParseFloat(value.Text(), 64)
	if err != nil || count < 0 || math.Mod(count, 1) != 0 {
		return 0, fmt.Errorf("%s must be a non-negative integer, not %.300q", name, value.Text())
	}
	return int(min(count, math.MaxInt32)), nil // no table has more rows
}

// ParseBool reads an option that is true or false, in any letter case, or 1 or 0.
func ParseBool(name string, value *jsonvalue.Value) (bool, error) {
	enabled, err := strconv.ParseBool(strings.ToLower(value.Text()))
	if err != nil {
		return false, fmt.Errorf("%s must be true or false, not %q", name, value.Text())
	}
	return enabled, nil
}

// ParseNames reads an option that is a list of names, or comma-separated names.
func ParseNames(value *jsonvalue.Value) (names []string) {
	for _, item := range splitItems(value) {
		names = append(names, item.Text())
	}
	return names
}

// splitItems trims each string item, and drops it if it is empty.
func splitItems(value *jsonvalue.Value) []*jsonvalue.Value {
	items := value.Parts()
	if value.Kind() != jsonvalue.Array {
		items = nil
		for name := range strings.SplitSeq(value.Text(), ",") {
			items = append(items, jsonvalue.NewString("", name))
		}
	}
	return jsonvalue.NewArray("", items).Edit(func(item *jsonvalue.Value) *jsonvalue.Value {
		if item.Kind() != jsonvalue.String {
			return item
		}
		if name := strings.TrimSpace(item.Text()); name != "" {
			return jsonvalue.NewString("", name)
		}
		return nil
	}).Parts()
}

var operatorNames = map[string]string{"": "=", "eq": "=", "neq": "!=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<=", "regex": "~"}

func (p *parser) parseParameter(name string, value *jsonvalue.Value) error {
	if known, err := p.parseOption(name, value); known {
		return err
	}
	if extra, ok := strings.CutPrefix(name, "extra."); ok {
		p.query.Extra[extra] = value
		return nil
	}
	if name == "sort" {
		return p.parseSortKeys(ParseNames(value))
	}
	field, operator, _ := strings.Cut(name, "__")
	right, err := parseOperand(operator, value)
	if err != nil {
		return fmt.Errorf("filter %.300q: %w", name, err)
	}
	filter, err := p.compileCondition(name, field, cmp.Or(operatorNames[operator], operator), right)
	p.query.filters = append(p.query.filters, filter)
	return err
}

// parseOperand reads the value of a filter in a query string.
func parseOperand(operator string, value *jsonvalue.Value) (operand, error) {
	switch baseOperator := strings.TrimPrefix(operator, "C"); {
	case value.Kind() != jsonvalue.String:
		return newTypedOperand(value), nil
	case baseOperator == "in" || baseOperator == "nin":
		return parseListOperand(value.Text())
	default:
		return newTextOperand(value.Text()), nil
	}
}
