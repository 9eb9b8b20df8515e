package server

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/truenas-facade/truenas-facade/api/apiserver"
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/responsecache"
)

type handlers struct {
	store     *resource.Store
	responses *responsecache.Cache
	errors    *errorMapper
}

// boundRequest is what the generated server has bound.
type boundRequest struct {
	params, body any // generated structs; body may be nil
	target       *string
}

// encodedResponse is a success response. Its body stays pre-encoded: for 2,000 datasets, generated
// models take twenty times the memory and over a hundred times as long to encode.
type encodedResponse struct{ *responsecache.Response }

func (r encodedResponse) send(w http.ResponseWriter) error {
	r.Send(w)
	return nil
}

// errorResponse is the underlying type of each operation's generated default response.
type errorResponse = struct {
	Body       apiserver.Error
	Headers    apiserver.FailureResponseHeaders
	StatusCode int
}

// respond returns an operation's Response: the encoded one, or else its generated Failure.
//
//nolint:unparam // the results are those of the generated interface
func respond[Response any, Failure ~errorResponse](ctx context.Context, h *handlers, descriptor *resource.Descriptor, request boundRequest) (Response, error) {
	response, err := h.render(ctx, descriptor, request)
	if err != nil {
		return any(Failure(h.errors.mapError(err))).(Response), nil
	}
	return any(encodedResponse{response}).(Response), nil
}

// render is the path of a cache miss: parse the query, load the upstream response, then apply the
// scope and the query, encode and store.
func (h *handlers) render(ctx context.Context, descriptor *resource.Descriptor, request boundRequest) (*responsecache.Response, error) {
	state := middleware.GetState(ctx)
	q, err := parseQuery(state, descriptor, request)
	state.ParseSlot.Release()
	if err != nil {
		return nil, middleware.BadRequestError{Err: err}
	}
	plan, err := descriptor.Prepare(&resource.Request{Scope: state.Scope, Query: q, Schema: state.Route.Operation.Record(), Target: request.target})
	if err != nil {
		return nil, middleware.BadRequestError{Err: err}
	}
	response, err := h.responses.Render(ctx, &state.CacheRequest, func(ctx context.Context) (*responsecache.Content, error) {
		view, err := h.store.Load(ctx, plan, state.ShareKey(), state.CacheRequest.Revalidate)
		return h.newContent(plan, q, view), err
	})
	state.IsHit = err == nil && response.IsHit
	return response, err
}

func parseQuery(state *middleware.State, descriptor *resource.Descriptor, request boundRequest) (*query.Query, error) {
	operation, scope := state.Route.Operation, state.Scope
	input := query.Input{Bound: toJSONValue(request.params), Undeclared: state.Undeclared, Body: state.QueryBody, Get: !operation.IsList()}
	if request.body != nil {
		input.Body = toJSONValue(request.body)
	}
	fields := query.Fields{Schema: operation.Record()}
	if descriptor.IsRedacted != nil {
		fields.IsRedacted = func(path []string) bool { return descriptor.IsRedacted(scope, path) }
	}
	return query.Parse(input, fields)
}

// toJSONValue lists a generated struct's given members under their wire names. It uses encoding/json,
// since version 2 would also omit a parameter that is given as an empty string.
func toJSONValue(generated any) *jsonvalue.Value {
	text, _ := json.Marshal(generated) // it was decoded from text, so it encodes
	return jsonvalue.FromJSON("", string(text))
}

// newContent returns nil for a nil view.
func (h *handlers) newContent(plan *resource.Plan, q *query.Query, view *resource.View) *responsecache.Content {
	if view == nil {
		return nil
	}
	content := &responsecache.Content{
		Freshness: view.Freshness, IsHit: view.IsHit, Owner: view.Owner, Bytes: view.Bytes, IsEvictable: view.IsListing,
		Run: func(ctx context.Context) (io.WriterTo, int, error) {
			result, err := q.Run(ctx, view.NewTable())
			if err != nil {
				return nil, 0, err
			}
			return result, result.Total, nil
		},
	}
	if view.IsWarm {
		content.Lookup = func() *responsecache.Content { return h.newContent(plan, q, h.store.Lookup(plan)) }
	}
	return content
}
