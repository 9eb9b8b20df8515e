package middleware

import (
	"errors"
	"net/http"

	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// The errors of AuthorizeRoute.
var (
	ErrRouteNotExposed = errors.New("this route is not exposed")
	ErrRouteNotGranted = errors.New("this route is outside the client's scope")
)

// AuthorizeRoute denies a route unless both the instance and the client have it, and sets the scope.
func AuthorizeRoute(instance *policy.Scope, writeError ErrorWriter) func(http.Handler) http.Handler {
	return newGuard(writeError, func(state *State, _ *http.Request) error {
		if state.Route == nil || instance.ForRoute(state.Route.Name) == nil {
			return ErrRouteNotExposed
		}
		switch state.Scope = state.client.Scope.ForRoute(state.Route.Name); {
		case state.Scope != nil:
			return nil
		case state.client.Name == "":
			return authn.ErrUnauthenticated
		default:
			return ErrRouteNotGranted
		}
	})
}
