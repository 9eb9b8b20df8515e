package middleware

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/service"
)

// GetInput returns the part of a request's input that the generated server does not bind.
func GetInput(ctx context.Context) service.Input { return getValue[service.Input](ctx) }

// NormalizeInput rewrites the query string and the body into the one form that the generated server
// binds, and passes all that it does not bind in the context. Each value thus has exactly one parser.
//
// It checks a body against the spec, whatever its content type. As on TrueNAS, a GET uses its body only
// if it is for a list and has no query string.
func NormalizeInput(routes Routes) func(http.Handler) http.Handler {
	return newStage(func(r *http.Request) (*http.Request, error) {
		operation := routes[r.Pattern].Operation
		body := []byte(getValue[requestBody](r.Context()))
		input := service.Input{Freshness: GetCacheRequest(r.Context()).Freshness, Bytes: len(r.RequestURI) + len(body)}
		parameters, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return nil, service.InputError{Err: fmt.Errorf("the query string is malformed: %w", err)}
		}
		body = bytes.TrimSpace(body)
		hasQueryBody := !operation.HasBoundBody && len(body) > 0 && r.URL.RawQuery == "" && operation.IsList()
		if operation.HasBoundBody || hasQueryBody {
			body, err = validateBody(body, operation)
			if err != nil {
				return nil, service.InputError{Err: err}
			}
		}

		r = r.Clone(r.Context())
		r.Header.Del("If-None-Match") // the response cache has parsed these
		r.Header.Del("Cache-Control")
		declared, undeclared := splitParameters(parameters, operation)
		r.URL.RawQuery = declared.Encode()
		input.Query.Undeclared = undeclared
		if hasQueryBody {
			input.Query.Body = jsonvalue.FromJSON("", string(body))
		}
		if operation.HasBoundBody {
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			r.Header.Set("Content-Type", "application/json")
		}
		return withValue(r, input), nil
	})
}
