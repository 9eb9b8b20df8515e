package fakenas

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file has the part of the query language that the facade's fixed requests, the transcripts
// and the benchmark's plain proxies use.

// compileFilters returns a predicate. Its argument returns a row's value for a field name, or nil.
func compileFilters(filters [][]any) func(getField func(string) any) bool {
	predicates := make([]func(any) bool, len(filters))
	for i, filter := range filters {
		predicates[i] = compileOperator(filter[1], filter[2])
	}
	return func(getField func(string) any) bool {
		for i, matches := range predicates {
			if !matches(getField(fmt.Sprint(filters[i][0]))) {
				return false
			}
		}
		return true
	}
}

// compileOperator compares values by their text. An unsupported operator matches nothing.
func compileOperator(operator, operand any) func(any) bool {
	text := fmt.Sprint(operand)
	switch operator {
	case "=":
		return func(value any) bool { return fmt.Sprint(value) == text }
	case "in":
		list, _ := operand.([]any)
		return func(value any) bool { return slices.Contains(list, any(fmt.Sprint(value))) }
	case "regex":
		pattern, err := regexp.Compile("^" + text)
		return func(value any) bool { return err == nil && pattern.MatchString(fmt.Sprint(value)) }
	case "gt":
		bound, _ := strconv.ParseInt(text, 10, 64)
		return func(value any) bool { number, ok := value.(int64); return ok && number > bound }
	default:
		return func(any) bool { return false }
	}
}

var filterOperators = strings.Fields("= != > >= < <= ~ in nin rin rnin ^ !^ $ !$")

// validateOperators checks the filters of a JSON-RPC call. The prefix C makes an operator ignore case.
func (r Release) validateOperators(filters [][]any) *callError {
	for _, filter := range filters {
		if operator := fmt.Sprint(filter[1]); !slices.Contains(filterOperators, strings.TrimPrefix(operator, "C")) {
			format := choose(r.isAtLeast(v28), "filter_list: unknown operator '%s'", "Invalid operation: %s")
			return newValidationError("filters", "Value error, "+fmt.Sprintf(format, operator))
		}
	}
	return nil
}

// queryList applies c's filters and options to rows.
func queryList(rows []object, c Call) result {
	matches := compileFilters(c.Filters)
	rows = slices.DeleteFunc(rows, func(row object) bool { return !matches(func(field string) any { return row[field] }) })
	return result{body: marshal(slicePage(rows, c.Options))}.applyOptions(c.Options)
}

// slicePage applies offset and limit, which count ignores.
func slicePage[Row any](rows []Row, o Options) []Row {
	if o.Count {
		return rows
	}
	if rows = rows[min(max(o.Offset, 0), len(rows)):]; o.Limit > 0 {
		rows = rows[:min(o.Limit, len(rows))]
	}
	return rows
}

// applyOptions applies select, count and get to the list in r.body.
func (r result) applyOptions(o Options) result {
	if len(o.Select) == 0 && !o.Count && !o.Get {
		return r
	}
	var rows []map[string]jsontext.Value
	must(0, json.Unmarshal(r.body, &rows, rawStrings))
	for _, row := range rows {
		maps.DeleteFunc(row, func(field string, _ jsontext.Value) bool {
			return len(o.Select) > 0 && !slices.Contains(o.Select, field)
		})
	}
	switch {
	case o.Count:
		r.body = marshal(len(rows))
	case o.Get && len(rows) == 0:
		r.err = errNoMatch
	case o.Get:
		r.body = marshal(rows[0])
	default:
		r.body = marshal(rows)
	}
	return r
}
