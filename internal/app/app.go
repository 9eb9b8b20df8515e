// Package app validates the configuration, constructs the dependencies in order, and runs the listeners.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/sync/errgroup"

	"github.com/truenas-facade/truenas-facade/internal/accesslog"
	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/jsonrpc"
	"github.com/truenas-facade/truenas-facade/internal/listener"
	"github.com/truenas-facade/truenas-facade/internal/metrics"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/responsecache"
	"github.com/truenas-facade/truenas-facade/internal/server"
	"github.com/truenas-facade/truenas-facade/internal/service"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// drainTimeout is under the 30 s after which Kubernetes kills a pod.
const drainTimeout = 25 * time.Second

// App is one run of the facade.
type App struct {
	Settings
	AccessLog, Log io.Writer
	Reloads        <-chan os.Signal                 // each rereads the key file and the clients file; may be nil
	RedirectsRoot  bool                             // for the demo
	OnListening    func(apiURL, metricsAddr string) // may be nil
}

// Run serves until ctx ends, and then drains. It fails early only for an invalid setting.
func (a App) Run(ctx context.Context) error {
	config, err := a.Validate(a.Log)
	if err != nil {
		return err
	}
	api, err := listener.Listen(a.ListenAddr, config.listenerTLS, config.Log)
	if err != nil {
		return fmt.Errorf("--listen.addr: %w", err)
	}
	defer api.Close()
	endpoints, metricsAddr := []*listener.Endpoint{api}, ""
	accessLog := &zapcore.BufferedWriteSyncer{WS: zapcore.AddSync(a.AccessLog), Size: 64 << 10, FlushInterval: 200 * time.Millisecond}
	defer accessLog.Stop() //nolint:errcheck // it flushes; syncing a terminal always fails
	recorder := &accesslog.Recorder{
		Output: accessLog, Format: config.accessFormat, RedactKey: config.Upstream.Key.Redact, TokenHeader: config.tokenHeader, Log: config.Log,
	}
	registry := metrics.New()
	if a.MetricsAddr != "" {
		scrapes, err := listener.Listen(a.MetricsAddr, nil, config.Log)
		if err != nil {
			return fmt.Errorf("--metrics.addr: %w", err)
		}
		recorder.OnRequest, config.Upstream.OnCall = registry.ObserveRequest, registry.ObserveCall
		scrapes.Server.Handler = registry.Handler()
		endpoints, metricsAddr = append(endpoints, scrapes), scrapes.Addr().String()
	}

	var store *resource.Store
	config.Upstream.OnKeyRefused = func() { store.InvalidateAll() }
	nas := truenas.New(config.Upstream)
	store = resource.NewStore(config.Store, nas)
	defer store.Close()
	defer nas.Close() // first, since it ends the calls that hang
	responses := responsecache.New(newResponseCacheConfig(config.Store, store))
	defer responses.Close()
	registry.RegisterGauges(metrics.Gauges{
		CacheBytes:      func() int { return store.Bytes() + responses.Bytes() },
		IsReady:         func() bool { return nas.Health() == nil },
		IsClientsFileOK: func() bool { return config.Clients == nil || config.Clients.ReloadOK() },
		IsKeyFileOK:     nas.IsKeyFileOK,
	})
	serverConfig := server.Config{
		Spec: config.Store.Spec, Instance: config.Store.Instance, Service: service.New(config.Store, store), Responses: responses,
		Authenticator: config.newAuthenticator(), RequiresToken: config.Clients != nil, Health: nas.Health, Recorder: recorder,
		Hosts:          middleware.Hosts{IsLoopback: api.Addr().(*net.TCPAddr).IP.IsLoopback(), Names: config.hostNames},
		TrustedProxies: config.trustedProxies, CORSOrigins: config.corsOrigins, RedirectsRoot: a.RedirectsRoot,
	}
	router := server.New(serverConfig)
	if a.JSONRPC {
		sockets := jsonrpc.New(jsonrpc.Config{
			Spec: serverConfig.Spec, Service: serverConfig.Service, Responses: responses, Recorder: recorder, Log: config.Log,
			Authenticator: serverConfig.Authenticator, Clients: config.Clients, Origins: config.corsOrigins,
		})
		sockets.Register(router)
		api.Server.RegisterOnShutdown(sockets.Close) // Shutdown neither closes nor awaits a hijacked connection
		defer sockets.Close()
	}
	api.Server.Handler = router
	store.Preload()

	config.Log.Info("listening", zap.Stringer("addr", api.Addr()), zap.Stringer("truenas", config.Upstream.URL))
	if !serverConfig.Hosts.IsLoopback && config.Clients == nil {
		config.Log.Warn("whoever reaches this address may read all that --allow.* allows; --clients.file requires tokens")
	}
	if a.OnListening != nil {
		scheme := "https"
		if config.listenerTLS == nil {
			scheme = "http"
		}
		a.OnListening(scheme+"://"+api.Addr().String(), metricsAddr)
	}
	return config.serve(ctx, endpoints,
		func(ctx context.Context) { config.runScopeCheckLoop(ctx, store) },
		func(ctx context.Context) { config.runReloadLoop(ctx, a.Reloads, nas) },
	)
}

// newAuthenticator gives every client the instance's scope if there is no clients file.
func (c *Config) newAuthenticator() middleware.Authenticator {
	if c.Clients != nil {
		return middleware.Authenticator{Authenticate: c.Clients.Authenticate, TokenHeader: c.tokenHeader}
	}
	anonymous := &authn.Client{Scope: c.Store.Instance}
	authenticate := func(context.Context, string) (*authn.Client, error) { return anonymous, nil }
	return middleware.Authenticator{Authenticate: authenticate, TokenHeader: c.tokenHeader}
}

func (c *Config) runReloadLoop(ctx context.Context, reloads <-chan os.Signal, nas *truenas.Client) {
	for {
		select {
		case <-reloads:
		case <-ctx.Done():
			return
		}
		c.Log.Info("rereading the key file and the clients file")
		nas.ReloadKey()
		if c.Clients != nil {
			c.Clients.Reload()
		}
	}
}

// serve runs the endpoints and the background loops until ctx ends.
func (c *Config) serve(ctx context.Context, endpoints []*listener.Endpoint, loops ...func(context.Context)) error {
	group, ctx := errgroup.WithContext(ctx)
	if c.Clients != nil {
		loops = append(loops, c.Clients.Watch)
	}
	for _, loop := range loops {
		group.Go(func() error {
			loop(ctx)
			return nil
		})
	}
	for _, endpoint := range endpoints {
		group.Go(func() error {
			if err := endpoint.Server.Serve(endpoint); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		group.Go(func() error {
			<-ctx.Done()
			drainCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
			defer cancel()
			if endpoint.Server.Shutdown(drainCtx) != nil {
				c.Log.Warn("stopping with requests unfinished")
			}
			return endpoint.Server.Close()
		})
	}
	return group.Wait()
}
