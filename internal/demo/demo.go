// Package demo runs the real facade in front of a simulated NAS, with a picker page.
package demo

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/server"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// DefaultRelease is the current TrueNAS release.
const DefaultRelease = "27"

// Releases lists the names that Run takes.
func Releases() string {
	var names []string
	for _, r := range fakenas.Releases {
		names = append(names, r.Name)
	}
	return strings.Join(names, ", ")
}

// Run serves until ctx ends. The settings that say how to reach a NAS are replaced; the others hold.
func Run(ctx context.Context, facade app.App, releaseName string, out io.Writer) error {
	name := strings.TrimLeft(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(releaseName)), "core"), " -")
	if name == "" {
		name = "13"
	}
	release, ok := fakenas.FindRelease(name)
	if !ok {
		return fmt.Errorf("--release must be one of %s", Releases())
	}
	nas := fakenas.New(release, newFixture(), false)
	nas.SetLatency(fakenas.Latency{Fixed: 40 * time.Millisecond, PerDataset: 100 * time.Millisecond})
	if err := nas.Start(); err != nil {
		return err
	}
	defer nas.Stop()

	facade.URL, facade.Token, facade.Fingerprint = nas.URL(), fakenas.Key, truenas.Fingerprint(nas.Certificate())
	facade.TokenFile, facade.User, facade.CAFile = "", "", ""
	facade.RedirectsRoot = true
	facade.OnListening = func(url, _ string) {
		fmt.Fprintf(out, welcome, release.Name, url, url+server.BasePath, nas.URL(), fakenas.Key, facade.Fingerprint)
	}
	return facade.Run(ctx)
}

// newFixture is the sample NAS with one dataset near its quota, so that the quota alert and recipe find one.
func newFixture() fakenas.Fixture {
	const availableBytes = 100 << 30
	fixture := fakenas.Sample()
	index := slices.IndexFunc(fixture.Datasets, func(d fakenas.Dataset) bool { return d.Name == "fast/scratch" })
	scratch := &fixture.Datasets[index]
	scratch.Quota, scratch.Available = scratch.Used+availableBytes, availableBytes
	return fixture
}

const welcome = `
The facade is serving a simulated TrueNAS %[1]s.

  Picker    %[2]s/truenas/ui/
  API docs  %[2]s/truenas/docs

  curl '%[3]s/pool?select=name,status,free'
  curl '%[3]s/pool/dataset?pool=tank&select=name,used.value&sort=-used.parsed'
  curl '%[3]s/filesystem/listdir' -d '{"path":"/mnt/tank"}'

To see what a first connection looks like:

  truenas-facade check --truenas.url=%[4]s --truenas.token=%[5]s --tls.fingerprint=%[6]s

`
