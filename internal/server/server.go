// Package server is the facade's HTTP interface: the router, the generated strict interface, and the
// mapping of errors to generated responses.
package server

import (
	"io"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/cors"
	"go.uber.org/zap"

	facade "github.com/truenas-facade/truenas-facade"
	"github.com/truenas-facade/truenas-facade/api/apiserver"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/responsecache"
	"github.com/truenas-facade/truenas-facade/internal/spec"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
	"github.com/truenas-facade/truenas-facade/internal/ui"
)

// The base paths of the API.
const (
	BasePath       = "/truenas/api/v2.0"
	NativeBasePath = "/api/v2.0" // TrueNAS's own, for clients that take only a host
)

// Config has the server's dependencies.
type Config struct {
	Spec         *spec.Spec
	Instance     *policy.Scope
	Authenticate middleware.Authenticator
	Store        *resource.Store
	Responses    *responsecache.Cache
	Health       func() *truenas.Error

	Hosts         middleware.Hosts
	CORSOrigins   []string
	RedirectsRoot bool // "/" leads to the picker page

	Log       *zap.Logger
	AccessLog io.Writer
	RedactKey func(string) string
	OnRequest middleware.RequestObserver // may be nil
}

// New returns the handler. Every route of the facade, and the order of the stages, is here.
func New(config Config) http.Handler {
	h := &handlers{store: config.Store, responses: config.Responses, errors: newErrorMapper(config.Instance, config.Log)}
	writeError := h.errors.writeError

	router := chi.NewRouter()
	router.Use(
		middleware.Observe(&middleware.AccessLog{Output: config.AccessLog, RedactKey: config.RedactKey}, config.OnRequest),
		middleware.AllowHosts(config.Hosts, writeError),
		middleware.StripTrailingSlash,
	)
	if len(config.CORSOrigins) > 0 { // the library takes an empty list to mean every origin
		router.Use(cors.Handler(cors.Options{
			AllowedOrigins: config.CORSOrigins,
			AllowedMethods: []string{http.MethodGet, http.MethodPost},
			AllowedHeaders: []string{"Authorization", "Content-Type", "Cache-Control", "If-None-Match"},
			ExposedHeaders: []string{"ETag", "Age", "Cache-Status", "X-Total-Count", "Retry-After"},
			MaxAge:         600,
		}))
	}
	rejectRoute := func(w http.ResponseWriter, _ *http.Request) { writeError(w, middleware.ErrRouteNotExposed) }
	router.NotFound(rejectRoute)
	router.MethodNotAllowed(rejectRoute)

	// The generated routes are registered on api alone, so no handler can be reached without these stages.
	api := router.With(
		middleware.Authenticate(config.Authenticate, indexRoutes(config.Spec), writeError),
		middleware.AuthorizeRoute(config.Instance, writeError),
		middleware.ReadBody(writeError),
		middleware.ServeFromCache(config.Responses),
		middleware.AdmitToQueue(writeError),
		middleware.NormalizeParameters(writeError),
		middleware.ValidateBody(writeError),
	)
	writeBindingError := func(w http.ResponseWriter, r *http.Request, err error) { writeError(w, describeBindingError(r, err)) }
	strict := apiserver.NewStrictHandlerWithOptions(h, nil, apiserver.StrictHTTPServerOptions{
		RequestErrorHandlerFunc:  writeBindingError,
		ResponseErrorHandlerFunc: func(http.ResponseWriter, *http.Request, error) {}, // a write failed, so the client has gone
	})
	for _, basePath := range []string{BasePath, NativeBasePath} {
		apiserver.HandlerWithOptions(strict, apiserver.ChiServerOptions{BaseURL: basePath, BaseRouter: api, ErrorHandlerFunc: writeBindingError})
	}

	serveOK := newTextHandler("application/json", []byte(`{"status":"ok"}`))
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		router.Method(method, "/healthz", serveOK)
		router.MethodFunc(method, "/readyz", func(w http.ResponseWriter, r *http.Request) {
			if err := config.Health(); err != nil {
				writeError(w, notReadyError(err.Message))
				return
			}
			serveOK(w, r)
		})
	}
	router.Get("/truenas/openapi.yaml", newTextHandler("application/yaml", facade.Spec))
	router.Get("/truenas/openapi.json", newTextHandler("application/json", config.Spec.JSON))
	ui.Register(router)
	if config.RedirectsRoot {
		router.Method(http.MethodGet, "/", http.RedirectHandler(ui.PagePath, http.StatusFound))
	}
	return router
}

// indexRoutes keys the registry by chi pattern. An operation without a descriptor is thus denied.
func indexRoutes(contract *spec.Spec) map[string]*middleware.Route {
	routes := map[string]*middleware.Route{}
	for _, descriptor := range resource.Registry {
		route := &middleware.Route{Name: descriptor.Route, Operation: contract.Operations[descriptor.OperationID]}
		routes[BasePath+route.Operation.Path], routes[NativeBasePath+route.Operation.Path] = route, route
	}
	return routes
}

func newTextHandler(contentType string, text []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Cache-Control", "no-cache")
		_, _ = w.Write(text) // fails only if the client has gone
	}
}
