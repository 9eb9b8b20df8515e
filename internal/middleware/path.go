package middleware

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
)

// NormalizePath routes a path as if it had no trailing slash. After one of idPrefixes, the rest is one
// dataset id, whether or not its slashes are encoded: nginx decodes them, and some clients never encode
// them. chi's StripSlashes would decode the path first.
func NormalizePath(idPrefixes ...string) func(http.Handler) http.Handler {
	return newStage(func(r *http.Request) (*http.Request, error) {
		for _, prefix := range idPrefixes {
			if id, ok := strings.CutPrefix(r.URL.Path, prefix); ok && id != "" {
				r = r.Clone(r.Context())
				r.URL.RawPath = prefix + url.PathEscape(id)
			}
		}
		if path, ok := strings.CutSuffix(cmp.Or(r.URL.RawPath, r.URL.Path), "/"); ok && path != "" {
			chi.RouteContext(r.Context()).RoutePath = path
		}
		return r, nil
	})
}
