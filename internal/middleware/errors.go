package middleware

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"github.com/truenas-facade/truenas-facade/api/apiserver"
	"github.com/truenas-facade/truenas-facade/internal/apierror"
	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/listener"
)

// WriteError writes every error response of the facade.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	GetRecord(r.Context()).Err = err
	described := apierror.Describe(err)
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if described.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(described.RetryAfter))
	}
	switch { // never Basic, for which a browser would open a dialog
	case errors.Is(err, authn.ErrInvalidToken):
		header.Set("WWW-Authenticate", `Bearer error="invalid_token"`)
	case described.Status == http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	}
	listener.RenewWriteDeadline(w)
	w.WriteHeader(described.Status)
	body := apiserver.Error{Errno: described.Errno, Message: described.Message, AllowedPaths: described.AllowedPaths}
	_ = json.NewEncoder(w).Encode(body) // it escapes HTML, since some clients show the body in a page
}
