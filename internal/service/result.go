package service

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

const queryTimeout = 5 * time.Second

// ErrQueryTimeout is an error of Evaluate.
var ErrQueryTimeout = errors.New("query timeout: the filters took over " + queryTimeout.String() + "; use simpler ones")

// Result is a request's data and its query. Evaluation is a step of its own, so that identical requests
// can share one evaluation of one Version.
type Result struct {
	*resource.View

	query   *query.Query
	store   *resource.Store
	release func()
}

// Close ends the request's admission. The result and its bodies stay usable.
func (r *Result) Close() { r.release() }

// Body is an evaluated query. One goroutine may use it at a time.
type Body struct {
	io.WriterTo
	Total int // the matches before paging
}

// Evaluate applies the client's scope, and then its query.
func (r *Result) Evaluate(ctx context.Context) (*Body, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queryTimeout, ErrQueryTimeout)
	defer cancel()
	table := r.NewTable()
	matches, err := r.query.Run(ctx, table)
	if err != nil {
		return nil, err
	}
	return &Body{WriterTo: r.Encode(table, matches), Total: matches.Total}, nil
}

// NewRepeater returns a function that repeats the request on the cached data of a fixed resource, or
// returns nil if that would need a load. It does not keep r's data in memory, and is no reader.
func (r *Result) NewRepeater() func() *Result {
	parsed, plan, store := r.query, r.Plan, r.store
	return func() *Result {
		view := store.Peek(plan)
		if view == nil {
			return nil
		}
		return &Result{View: view, query: parsed, store: store, release: func() {}}
	}
}
