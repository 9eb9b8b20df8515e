// Package middleware has the stages of the HTTP request path, one per file. Each is ordinary chi
// middleware, which passes what it has learned in the context. Package server puts them in order.
package middleware

import (
	"context"
	"net/http"

	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/spec"
)

// Route is an API route.
type Route struct {
	*resource.Descriptor
	Operation *spec.Operation
}

// Routes is keyed by chi pattern. A pattern without an entry is denied.
type Routes map[string]Route

// contextKey is the key of the context's one value of type T.
type contextKey[T any] struct{}

func withValue[T any](r *http.Request, value T) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), contextKey[T]{}, value))
}

// getValue returns the zero value if no stage has set one.
func getValue[T any](ctx context.Context) T {
	value, _ := ctx.Value(contextKey[T]{}).(T)
	return value
}

// newStage returns middleware that continues with the request that process returns, unless that fails.
func newStage(process func(*http.Request) (*http.Request, error)) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			processed, err := process(r)
			if err != nil {
				WriteError(w, r, err)
				return
			}
			next.ServeHTTP(w, processed)
		})
	}
}
