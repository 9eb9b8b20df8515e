package middleware

import (
	"errors"
	"net/http"

	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/service"
)

// AuthorizeRoute applies the service's authorization before the body is read, and before the response
// cache, whose hits do not reach the service. errNotExposed is the error for a route that is off.
func AuthorizeRoute(s *service.Service, routes Routes, errNotExposed error) func(http.Handler) http.Handler {
	return newStage(func(r *http.Request) (*http.Request, error) {
		id := getValue[*identity](r.Context())
		_, err := s.Authorize(id.client, routes[r.Pattern].Descriptor)
		switch {
		case errors.Is(err, service.ErrRouteNotExposed):
			return nil, errNotExposed
		case errors.Is(err, authn.ErrUnauthenticated) && id.hasToken: // it was rejected, so the client is anonymous
			return nil, authn.ErrInvalidToken
		default:
			return r, err
		}
	})
}
