package main

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// tree is a size and shape of the dataset tree.
type tree struct {
	datasetCount, fanOut int
	shape                string // empty for four levels, the shape that fakenas.CalibratedLatency was measured on
}

var (
	smallTree       = tree{21, 3, ""}
	mediumTree      = tree{2000, 13, ""}
	largeTree       = tree{20000, 27, ""}
	mediumTreeForms = []tree{{2000, 45, "wide"}, {2000, 3, "deep"}}
	largeTreeForms  = []tree{{20000, 141, "wide"}, {20000, 4, "deep"}}
)

func (t tree) String() string {
	return strings.TrimSpace(formatCount(t.datasetCount) + " datasets " + t.shape)
}

// listTreeParts returns a part for each tree, named like hits/2000-deep.
func listTreeParts(prefix string, trees []tree, measure func(*table, tree)) (parts []part) {
	for _, t := range trees {
		name := strings.TrimSuffix(fmt.Sprintf("%s/%d-%s", prefix, t.datasetCount, t.shape), "-")
		parts = append(parts, part{name, func(output *table) { measure(output, t) }})
	}
	return parts
}

// scaleInput returns the count, or a tiny one with -smoke.
func scaleInput(count int) int { return selectByMode(min(count, 40), count, count) }

func (t tree) newFixture() fakenas.Fixture {
	return fakenas.Generate(scaleInput(t.datasetCount), t.fanOut, 1)
}

// upstream is a running NAS. The peers reach it over plain HTTP, since Varnish has no TLS; the facade uses TLS.
type upstream struct {
	*fakenas.NAS
	release      fakenas.Release
	plainAddress string
}

// startNAS starts the one release that has both REST and JSON-RPC.
func startNAS(fixture fakenas.Fixture) *upstream { return startRelease("25.10", fixture) }

// startRelease starts a NAS with the calibrated latency.
func startRelease(name string, fixture fakenas.Fixture) *upstream {
	release, _ := fakenas.FindRelease(name)
	nas := fakenas.New(release, fixture, false)
	nas.Change(func(s *fakenas.State) { s.FullAdmin, s.Latency = true, fakenas.CalibratedLatency(release) })
	check(nas.Start())
	plain := httptest.NewServer(nas)
	addCleanup(func() {
		nas.Stop()
		plain.CloseClientConnections()
		plain.Close()
	})
	return &upstream{nas, release, plain.Listener.Addr().String()}
}

// getSetupLatency shortens the dataset queries of setup, which are not timed, to just over --cache.min-latency.
func getSetupLatency() fakenas.Latency {
	return fakenas.Latency{Walk: selectByMode(0, 600*time.Millisecond, 600*time.Millisecond)}
}

// runSetup runs setup with getSetupLatency.
func (u *upstream) runSetup(setup func()) {
	u.SetLatency(getSetupLatency())
	setup()
	u.SetLatency(fakenas.CalibratedLatency(u.release))
}

func (u *upstream) countCalls(method string) int { return u.CallLog().Count[method] }

// newDirectTarget calls the NAS with no proxy.
func (u *upstream) newDirectTarget() *benchmarkTarget {
	baseURL := "http://" + u.plainAddress + "/api/v2.0/"
	return &benchmarkTarget{name: directCall, baseURL: baseURL, tokens: []string{fakenas.Key}, nas: u}
}

// timeTreeQuery returns the milliseconds that the NAS takes for the facade's dataset query.
func (u *upstream) timeTreeQuery() float64 { return u.newDirectTarget().requireOK(datasetTree).waitMs }
