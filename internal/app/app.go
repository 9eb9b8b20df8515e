// Package app validates the configuration, constructs the dependencies in order, and runs the listeners.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/sync/errgroup"

	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/listener"
	"github.com/truenas-facade/truenas-facade/internal/metrics"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/responsecache"
	"github.com/truenas-facade/truenas-facade/internal/server"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// drainTimeout is under the 30 s after which Kubernetes kills a pod.
const drainTimeout = 25 * time.Second

// App is one run of the facade.
type App struct {
	Settings
	AccessLog, Log io.Writer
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
	serverConfig := server.Config{
		Spec: config.Store.Spec, Instance: config.Store.Instance, Authenticate: config.newAuthenticator(),
		Hosts:       middleware.Hosts{IsLoopback: api.Addr().(*net.TCPAddr).IP.IsLoopback(), Names: config.hostNames},
		CORSOrigins: config.corsOrigins, RedirectsRoot: a.RedirectsRoot, Log: config.Log, RedactKey: config.Upstream.Key.Redact,
	}
	registry := metrics.New()
	if a.MetricsAddr != "" {
		scrapes, err := listener.Listen(a.MetricsAddr, nil, config.Log)
		if err != nil {
			return fmt.Errorf("--metrics.addr: %w", err)
		}
		serverConfig.OnRequest, config.Upstream.OnCall = registry.ObserveRequest, registry.ObserveCall
		scrapes.Server.Handler, scrapes.Server.WriteTimeout = registry.Handler(), 30*time.Second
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
	})
	accessLog := &zapcore.BufferedWriteSyncer{WS: zapcore.AddSync(a.AccessLog), Size: 64 << 10, FlushInterval: 200 * time.Millisecond}
	defer accessLog.Stop() //nolint:errcheck // it flushes; syncing a terminal always fails
	serverConfig.Store, serverConfig.Responses, serverConfig.Health, serverConfig.AccessLog = store, responses, nas.Health, accessLog
	api.Server.Handler = server.New(serverConfig)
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
	return config.serve(ctx, endpoints, store)
}

// newAuthenticator gives every client the instance's scope if there is no clients file.
func (c *Config) newAuthenticator() middleware.Authenticator {
	if c.Clients != nil {
		return c.Clients.Authenticate
	}
	anonymous := &authn.Client{Scope: c.Store.Instance}
	return func(context.Context, string) (*authn.Client, error) { return anonymous, nil }
}

func (c *Config) serve(ctx context.Context, endpoints []*listener.Endpoint, store *resource.Store) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		c.runScopeCheckLoop(ctx, store)
		return nil
	})
	if c.Clients != nil {
		group.Go(func() error {
			c.Clients.Watch(ctx)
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
