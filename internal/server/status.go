package server

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/truenas-facade/truenas-facade/internal/apierror"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// These handlers describe the facade itself, and make no call to the NAS.

var serveOK = newTextHandler("application/json", []byte(`{"status":"ok"}`))

// newReadinessHandler fails while the NAS does not accept the key. With ?exclude=outage, it fails only
// for a fault of this process's own settings, so that an outage takes no replica out of service.
func newReadinessHandler(getHealth func() *truenas.Error) http.HandlerFunc {
	var wasReady atomic.Bool
	return func(w http.ResponseWriter, r *http.Request) {
		health := getHealth()
		if health == nil {
			wasReady.Store(true)
		}
		if health == nil || r.URL.Query().Get("exclude") == "outage" && (wasReady.Load() || health.IsOutage()) {
			serveOK(w, r)
			return
		}
		middleware.WriteError(w, r, &apierror.Error{Status: http.StatusServiceUnavailable, Errno: truenas.EIO, Message: health.Message, RetryAfter: 1})
	}
}

// newInstanceHandler tells the pages what they need before they have a token.
func newInstanceHandler(config Config) http.HandlerFunc {
	instance := struct {
		Routes      []string `json:"routes"`
		TokenHeader *string  `json:"token_header"`
	}{Routes: listRoutes(config.Instance)}
	if config.Authenticator.TokenHeader != "" {
		instance.TokenHeader = &config.Authenticator.TokenHeader
	}
	text, _ := json.Marshal(instance) // strings always encode
	return newTextHandler("application/json", text)
}

// newIdentityHandler tells a client who it is, and where it may list.
func newIdentityHandler(requiresToken bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		client := middleware.GetClient(r.Context())
		identity := struct {
			Client          *string  `json:"client"`
			IsTokenAccepted bool     `json:"is_token_accepted"`
			RequiresToken   bool     `json:"requires_token"`
			Routes          []string `json:"routes"`
			Paths           []string `json:"paths"`
		}{IsTokenAccepted: client.Name != "", RequiresToken: requiresToken, Routes: listRoutes(client.Scope), Paths: []string{}}
		if identity.IsTokenAccepted {
			identity.Client = &client.Name
		}
		if scope := client.Scope.ForRoute(resource.Directory.Route); scope != nil {
			identity.Paths = scope.PathRoots()
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(identity) // fails only if the client has gone
	}
}

func listRoutes(scope *policy.Scope) []string {
	return slices.DeleteFunc(resource.ListRoutes(false), func(route string) bool { return scope.ForRoute(route) == nil })
}

func newTextHandler(contentType string, text []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Cache-Control", "no-cache")
		_, _ = w.Write(text) // fails only if the client has gone
	}
}
