package middleware

import (
	"context"
	"net/http"

	"github.com/truenas-facade/truenas-facade/internal/responsecache"
)

// GetCacheRequest returns the key and directives of a request that has missed the response cache.
func GetCacheRequest(ctx context.Context) *responsecache.Request {
	return getValue[*responsecache.Request](ctx)
}

// ServeFromCache returns a cached response. It precedes binding, which costs many times as much as a
// hit, and must follow AuthorizeRoute.
func ServeFromCache(responses *responsecache.Cache, routes Routes, vary []string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			client := GetClient(r.Context())
			scope := client.Scope.ForRoute(routes[r.Pattern].Route)
			request := responsecache.NewRequest(r, client, scope, getValue[requestBody](r.Context()))
			if response, ok := responses.Lookup(&request); ok {
				GetRecord(r.Context()).IsHit = true
				response.Send(w, vary)
				return
			}
			next.ServeHTTP(w, withValue(r, &request))
		})
	}
}
