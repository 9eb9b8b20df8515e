package api_test

import (
	"context"
	"io"
	"log"
	"testing"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/server"
)

// baseURL is a facade in front of the sample NAS, for the examples.
var baseURL string

func TestMain(m *testing.M) {
	baseURL = startFacade(context.Background(), fakenas.Sample())
	m.Run()
}

// startFacade serves every route from a simulated NAS until ctx ends, and returns the API's base URL.
func startFacade(ctx context.Context, fixture fakenas.Fixture) string {
	release, _ := fakenas.FindRelease("27")
	nas := fakenas.New(release, fixture, false)
	if err := nas.Start(); err != nil {
		log.Fatal(err)
	}
	listening := make(chan string)
	facade := app.App{Settings: app.NewSettings(), AccessLog: io.Discard, Log: io.Discard, OnListening: func(url, _ string) { listening <- url }}
	facade.ListenAddr, facade.URL, facade.Token, facade.Insecure = "127.0.0.1:0", nas.URL(), fakenas.Key, true
	facade.Allow.Routes, facade.MinLatency = resource.ListRoutes(false), 0
	go func() {
		defer nas.Stop()
		if err := facade.Run(ctx); err != nil {
			log.Fatal(err)
		}
	}()
	return <-listening + server.BasePath
}
