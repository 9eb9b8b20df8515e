package middleware

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/service"
)

// Authenticator identifies the client of a request.
type Authenticator struct {
	// Authenticate maps a token, which may be empty, to a client.
	Authenticate func(ctx context.Context, token string) (*authn.Client, error)
	// TokenHeader is a further header that may carry the token, in canonical form. It may be empty.
	TokenHeader string
}

// Identify tries the Authorization header, and then TokenHeader: a proxy may set either for its own login.
// It returns the token that it used last. The client may be set together with an error.
func (a Authenticator) Identify(r *http.Request) (client *authn.Client, token string, err error) {
	token = parseAuthorization(r)
	client, err = a.Authenticate(r.Context(), token)
	furtherToken := trimBearerScheme(getHeader(r, a.TokenHeader))
	isAnonymous := errors.Is(err, authn.ErrUnauthenticated) || err == nil && client.Name == ""
	if furtherToken != "" && isAnonymous {
		token = furtherToken
		client, err = a.Authenticate(r.Context(), token)
	}
	return client, token, err
}

// identity is the result of Authenticate.
type identity struct {
	client   service.Client
	hasToken bool
}

// GetClient returns the client of a request that has passed Authenticate.
func GetClient(ctx context.Context) service.Client { return getValue[*identity](ctx).client }

// Authenticate passes the client in the context.
func Authenticate(authenticator Authenticator, routes Routes) func(http.Handler) http.Handler {
	return newStage(func(r *http.Request) (*http.Request, error) {
		record := GetRecord(r.Context())
		if route, ok := routes[r.Pattern]; ok {
			record.Route = route.Route
		}
		client, token, err := authenticator.Identify(r)
		record.Client = client
		if err != nil {
			return nil, err
		}
		return withValue(r, &identity{service.Client{Client: client, Address: GetAddress(r)}, token != ""}), nil
	})
}

// parseAuthorization returns a Bearer token, or the password of Basic authentication.
func parseAuthorization(r *http.Request) string {
	scheme, token, _ := strings.Cut(getHeader(r, "Authorization"), " ")
	if scheme != "" && !strings.EqualFold(scheme, "Bearer") {
		_, token, _ = r.BasicAuth()
	}
	return strings.TrimSpace(token)
}

func trimBearerScheme(value string) string {
	if scheme, token, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return value
}
