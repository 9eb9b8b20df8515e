package middleware

import (
	"context"
	"net/http"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/authn"
)

// Authenticator maps a token, which may be empty, to a client.
type Authenticator func(ctx context.Context, token string) (*authn.Client, error)

// Authenticate identifies the route and the client. routes is keyed by chi pattern.
func Authenticate(authenticate Authenticator, routes map[string]*Route, writeError ErrorWriter) func(http.Handler) http.Handler {
	return newGuard(writeError, func(state *State, r *http.Request) (err error) {
		state.Route = routes[r.Pattern]
		// A half-close ends the request's context, and the authenticator has timeouts of its own.
		state.client, err = authenticate(context.WithoutCancel(r.Context()), parseToken(r))
		return err
	})
}

// parseToken returns a Bearer token, or the password of Basic authentication.
func parseToken(r *http.Request) string {
	values := r.Header["Authorization"]
	if len(values) == 0 {
		return ""
	}
	scheme, token, _ := strings.Cut(values[0], " ")
	if !strings.EqualFold(scheme, "Bearer") {
		_, token, _ = r.BasicAuth()
	}
	return strings.TrimSpace(token)
}
