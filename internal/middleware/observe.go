package middleware

import (
	"net/http"
	"time"
)

// RequestObserver receives each finished request. route is empty outside the API.
type RequestObserver func(route string, status int, isHit bool, duration time.Duration)

// Observe is the first stage: it creates the State, and reports the finished request to the access
// log and to observer, which may be nil.
func Observe(log *AccessLog, observer RequestObserver) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			state := &State{ResponseWriter: w, request: r, startedAt: time.Now()}
			next.ServeHTTP(state, r)
			log.writeLine(state)
			if observer != nil {
				route := ""
				if state.Route != nil {
					route = state.Route.Name
				}
				observer(route, state.status, state.IsHit, time.Since(state.startedAt))
			}
		})
	}
}
