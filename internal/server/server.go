// Package server is the facade's HTTP front end: the router, and the generated strict interface.
package server

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"
	chimiddleware "github.com/go-chi/chi/v5/middleware"
	"github.com/go-chi/cors"

	facade "github.com/truenas-facade/truenas-facade"
	"github.com/truenas-facade/truenas-facade/api/apiserver"
	"github.com/truenas-facade/truenas-facade/internal/accesslog"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/responsecache"
	"github.com/truenas-facade/truenas-facade/internal/service"
	"github.com/truenas-facade/truenas-facade/internal/spec"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
	"github.com/truenas-facade/truenas-facade/internal/ui"
)

// The base paths of the API.
const (
	BasePath       = "/truenas/api/v2.0"
	NativeBasePath = "/api/v2.0" // TrueNAS's own, for clients that take only a host
)

const datasetIDPath = "/pool/dataset/id/"

// Config has the server's dependencies.
type Config struct {
	Spec          *spec.Spec
	Instance      *policy.Scope
	Authenticator middleware.Authenticator
	RequiresToken bool // a clients file is in use
	Service       *service.Service
	Responses     *responsecache.Cache
	Health        func() *truenas.Error
	Recorder      *accesslog.Recorder

	Hosts          middleware.Hosts
	TrustedProxies []string // CIDRs
	CORSOrigins    []string
	RedirectsRoot  bool // "/" leads to the picker page
}

// New returns the router. Every route of the facade, and the order of the stages, is here.
func New(config Config) chi.Router {
	routes := indexRoutes(config.Spec)
	tokenHeaders := []string{"Authorization"}
	if name := config.Authenticator.TokenHeader; name != "" {
		tokenHeaders = append(tokenHeaders, name)
	}
	vary := []string{"Accept-Encoding, " + strings.Join(tokenHeaders, ", ")}
	errNotExposed := fmt.Errorf("%w; the facade serves %s under %s (--allow.routes)",
		service.ErrRouteNotExposed, strings.Join(listRoutes(config.Instance), ", "), BasePath)

	router := chi.NewRouter()
	if len(config.TrustedProxies) > 0 {
		router.Use(chimiddleware.ClientIPFromXFF(config.TrustedProxies...))
	}
	router.Use(
		middleware.Observe(config.Recorder),
		middleware.AllowHosts(config.Hosts),
		middleware.NormalizePath(BasePath+datasetIDPath, NativeBasePath+datasetIDPath),
		chimiddleware.GetHead,
	)
	if len(config.CORSOrigins) > 0 { // the library takes an empty list to mean every origin
		router.Use(cors.Handler(cors.Options{
			AllowedOrigins: config.CORSOrigins,
			AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost},
			AllowedHeaders: append([]string{"Content-Type", "Cache-Control", "If-None-Match"}, tokenHeaders...),
			ExposedHeaders: []string{"ETag", "Age", "Cache-Status", "X-Total-Count", "Retry-After"},
			MaxAge:         600,
		}))
	}
	rejectRoute := func(w http.ResponseWriter, r *http.Request) { middleware.WriteError(w, r, errNotExposed) }
	router.NotFound(rejectRoute)
	router.MethodNotAllowed(rejectRoute)

	// The generated routes are registered on api alone, so no handler can be reached without these stages.
	authenticated := router.With(middleware.Authenticate(config.Authenticator, routes))
	api := authenticated.With(
		middleware.AuthorizeRoute(config.Service, routes, errNotExposed),
		middleware.ReadBody,
		middleware.ServeFromCache(config.Responses, routes, vary),
		middleware.NormalizeInput(routes),
	)
	writeBindingError := func(w http.ResponseWriter, r *http.Request, err error) {
		middleware.WriteError(w, r, describeBindingError(routes[r.Pattern].Operation, err))
	}
	strict := apiserver.NewStrictHandlerWithOptions(&handlers{config.Service, config.Responses, vary}, nil,
		apiserver.StrictHTTPServerOptions{RequestErrorHandlerFunc: writeBindingError, ResponseErrorHandlerFunc: middleware.WriteError})
	for _, basePath := range []string{BasePath, NativeBasePath} {
		apiserver.HandlerWithOptions(strict, apiserver.ChiServerOptions{BaseURL: basePath, BaseRouter: api, ErrorHandlerFunc: writeBindingError})
	}
	authenticated.Get("/truenas/whoami", newIdentityHandler(config.RequiresToken))

	// These need no token, and have no data from the NAS.
	router.Get("/healthz", serveOK)
	router.Get("/readyz", newReadinessHandler(config.Health))
	router.Get("/truenas/instance.json", newInstanceHandler(config))
	router.Get("/truenas/openapi.yaml", newTextHandler("application/yaml", facade.Spec))
	router.Get("/truenas/openapi.json", newTextHandler("application/json", config.Spec.JSON))
	ui.Register(router)
	if config.RedirectsRoot {
		router.Get("/", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", strings.TrimPrefix(ui.PagePath, "/")) // relative, so it works under a path prefix
			w.WriteHeader(http.StatusFound)
		})
	}
	return router
}

func indexRoutes(contract *spec.Spec) middleware.Routes {
	routes := middleware.Routes{}
	for _, descriptor := range resource.Registry {
		route := middleware.Route{Descriptor: descriptor, Operation: contract.Operations[descriptor.OperationID]}
		routes[BasePath+route.Operation.Path] = route
		routes[NativeBasePath+route.Operation.Path] = route
	}
	return routes
}
