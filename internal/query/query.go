// Package query is TrueNAS's filter language, evaluated over a Table. It behaves as 25.10 does,
// apart from the differences in docs/api.md, and knows nothing of HTTP or the NAS.
package query

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// Limits on one query. They keep its cost proportional to the number of records.
const (
	maxConditions = 64
	maxDepth      = 3 // of OR within OR, as on TrueNAS
	maxListItems  = 1000
	maxValueBytes = 4096
	maxFieldBytes = 256
	maxRegexSteps = 1000  // compiled instructions of all regular expressions together
	maxRegexRunes = 20000 // bounds of all their character ranges
	maxSortKeys   = 8
	maxSelections = 64
	maxLimit      = 10000 // as on TrueNAS
)

// ErrNoMatch is the result of `get` on an empty list.
var ErrNoMatch = errors.New("nothing matches the query")

// Query is a parsed query. It is immutable.
type Query struct {
	// Extra holds the extra options by name. The resource defines their meaning.
	Extra map[string]*jsonvalue.Value
	// OmitsUnknownSelections is the Input's option. A resource applies it to the extras that name fields.
	OmitsUnknownSelections bool

	filters        conjunction
	order          []sortKey // the first dominates
	selections     []selection
	selectedFields []string // the top-level fields of selections; nil if records are returned whole
	limit, offset  int
	count, get     bool
	mentioned      []path
	requiredTexts  map[string]string // by field, from the = filters outside any OR
}

// HasFilters reports whether the query has any filter.
func (q *Query) HasFilters() bool { return len(q.filters) > 0 }

// HasOnlyFilters reports whether the query has no selection, sort key, paging, count, get or extra.
// It need not have a filter.
func (q *Query) HasOnlyFilters() bool {
	isPaged := q.limit > 0 || q.offset > 0
	return q.selectedFields == nil && len(q.order) == 0 && !isPaged && !q.count && !q.get && len(q.Extra) == 0
}

// Mentions reports whether a filter, sort key or selection names the field, at any depth.
func (q *Query) Mentions(field string) bool {
	return slices.ContainsFunc(q.mentioned, func(p path) bool { return slices.Contains(p, field) })
}

// FindRequiredText returns a text that a top-level field equals in every match, or "".
func (q *Query) FindRequiredText(field string) string { return q.requiredTexts[field] }

// evaluation is one run of a query's filters.
type evaluation struct {
	ctx   context.Context
	table Table
}

// Result is the matches of a query. Records are projected only while they are written.
type Result struct {
	Total int // matches before paging

	query *Query
	table Table
	rows  []int32
}

// Run filters, sorts and pages the table. If ctx ends first, the error is its cause.
func (q *Query) Run(ctx context.Context, table Table) (*Result, error) {
	var rows []int32
	run := &evaluation{ctx, table}
	for row := 0; row < table.Len() && ctx.Err() == nil; row++ {
		if q.filters.matches(run, row) {
			rows = append(rows, int32(row))
		}
	}
	// One stable sort per key, the dominant key last, holds only one key's values at a time.
	for _, key := range slices.Backward(q.order) {
		if !q.count && ctx.Err() == nil {
			key.sortRows(table, rows)
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	total := len(rows)
	if q.get && !q.count && total == 0 {
		return nil, ErrNoMatch
	}
	if rows = rows[min(q.offset, total):]; q.limit > 0 {
		rows = rows[:min(q.limit, len(rows))]
	}
	return &Result{total, q, table, rows}, nil
}

// Rows yields the Table index of each match on the requested page, in the result's order.
func (r *Result) Rows() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, row := range r.rows {
			if !yield(int(row)) {
				return
			}
		}
	}
}

// WriteTo writes the result as compact JSON. It may be called repeatedly.
func (r *Result) WriteTo(w io.Writer) (int64, error) {
	switch {
	case r.query.count:
		return jsonvalue.FromJSON("", strconv.Itoa(r.Total)).WriteTo(w)
	case r.query.get:
		return r.projectRow(r.rows[0]).WriteTo(w)
	}
	return jsonvalue.WriteArray(w, func(yield func(*jsonvalue.Value) bool) {
		for _, row := range r.rows {
			if !yield(r.projectRow(row)) {
				return
			}
		}
	})
}

func (r *Result) projectRow(row int32) *jsonvalue.Value {
	record := r.table.Record(int(row), r.query.selectedFields)
	if r.query.selectedFields == nil {
		return record
	}
	return project(record, r.query.selections)
}
