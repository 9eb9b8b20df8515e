package middleware

import (
	"net/http"

	"github.com/truenas-facade/truenas-facade/internal/responsecache"
)

// ServeFromCache returns a cached response. It precedes binding, which costs many times as much as a hit.
func ServeFromCache(responses *responsecache.Cache) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			state := getState(w)
			state.CacheRequest = responsecache.NewRequest(r, state, state.Scope.ID(), state.body)
			if response, ok := responses.Lookup(&state.CacheRequest); ok {
				state.IsHit = true
				response.Send(w)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}
