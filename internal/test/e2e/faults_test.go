package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

type request struct{ method, path, body string }

// faultRequests has one request for each default route. The facade remembers a listing that hung or
// was too large, so each listing names another of faultDirectoryCount directories.
var faultRequests = []func(sequence int) request{
	func(int) request { return request{"GET", "pool", ""} },
	func(int) request { return request{"GET", "pool/dataset?pool=fast", ""} },
	func(sequence int) request {
		return request{"POST", listdirPath + "?select=name", pathBody(fmt.Sprint("/mnt/tank/", sequence%faultDirectoryCount))}
	},
}

const faultDirectoryCount = 50

type faultScenario struct {
	begin, end    func(*fakenas.NAS) error
	isBeforeStart bool
}

func newStateChange(change func(*fakenas.State)) func(*fakenas.NAS) error {
	return func(nas *fakenas.NAS) error {
		nas.Change(change)
		return nil
	}
}

// TestMain checks that no scenario leaks a goroutine.
func TestFaultsGiveACorrectResponseOrA5xxAndRecover(t *testing.T) {
	t.Parallel()
	stopNAS := func(nas *fakenas.NAS) error {
		nas.Stop()
		return nil
	}
	scenarios := map[string]faultScenario{
		"is down at start": {stopNAS, (*fakenas.NAS).Start, true},
		"restarts":         {stopNAS, (*fakenas.NAS).Start, false},
		"revokes the key": {begin: func(nas *fakenas.NAS) error {
			nas.Change(func(s *fakenas.State) { s.Key = "" })
			nas.ExpireLogins()
			return nil
		}, end: newStateChange(func(s *fakenas.State) { s.Key = fakenas.Key })},
	}
	for _, fault := range []fakenas.Fault{fakenas.Hang, fakenas.Truncate, fakenas.HTML, fakenas.Endless, fakenas.Crash} {
		scenarios[string(fault)] = faultScenario{
			begin: newStateChange(func(s *fakenas.State) { s.Fault = fault }), end: newStateChange(func(s *fakenas.State) { s.Fault = "" }),
		}
	}
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) { runFaultScenario(t, nas, scenario) })
		})
	}
}

func runFaultScenario(t *testing.T, nas *fakenas.NAS, scenario faultScenario) {
	for index := range faultDirectoryCount {
		addFiles(nas, fakenas.File{Path: fmt.Sprintf("/mnt/tank/%d/file", index), Type: fakenas.Regular})
	}
	healthy := startFacade(t, nas)
	var expected []string
	for _, newRequest := range faultRequests {
		r := newRequest(0)
		expected = append(expected, healthy.do(r.method, r.path, r.body).requireOK().body)
	}
	healthy.stop()
	if scenario.isBeforeStart {
		require.NoError(t, scenario.begin(nas))
	}
	f := startFacade(t, nas, withFastAuthRetry, func(s *app.Settings) { s.MaxAge, s.Timeout, s.MaxReply = 100*time.Millisecond, time.Second, "200KiB" })
	if !scenario.isBeforeStart {
		f.waitForStatus("pool", 200)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	load, ctx := errgroup.WithContext(ctx)
	var lastStatus [3]atomic.Int32
	for worker := range 6 {
		load.Go(func() error {
			route, limiter := worker%len(faultRequests), rate.NewLimiter(30, 1)
			for sequence := 0; limiter.Wait(ctx) == nil; sequence++ {
				r := faultRequests[route](sequence)
				actual, err := f.send(ctx, r.method, r.path, r.body)
				isErrorResponse := (actual.status >= 502 && actual.status <= 504 || actual.status == 422 && r.method == "POST") &&
					strings.HasPrefix(actual.body, `{"errno":`) && !strings.Contains(actual.body, "secret")
				switch {
				case err != nil:
					return err
				case !isErrorResponse && (actual.status != 200 || actual.body != expected[route]):
					return fmt.Errorf("%s returned %d: %.200s", r.path, actual.status, actual.body)
				}
				lastStatus[route].Store(int32(actual.status))
			}
			return ctx.Err()
		})
	}
	allRoutesMatch := func(match func(status int32) bool) func() bool {
		return func() bool {
			return ctx.Err() != nil || match(lastStatus[0].Load()) && match(lastStatus[1].Load()) && match(lastStatus[2].Load())
		}
	}
	if !scenario.isBeforeStart {
		require.NoError(t, scenario.begin(nas))
	}
	waitUntil(t, "every route fails", allRoutesMatch(func(status int32) bool { return status >= 400 }))
	f.get("/healthz").requireOK()
	require.NoError(t, scenario.end(nas))
	waitUntil(t, "every route succeeds", allRoutesMatch(func(status int32) bool { return status == 200 }))
	f.waitForStatus("/readyz", 200)
	cancel()
	require.ErrorIs(t, load.Wait(), context.Canceled)
}

func TestErrorsAreTheSameOverBothProtocols(t *testing.T) {
	t.Parallel()
	for _, change := range []func(*fakenas.State){
		func(s *fakenas.State) { s.Fault = fakenas.Crash },
		func(s *fakenas.State) { s.Fault = fakenas.HTML },
		func(s *fakenas.State) { s.Fault = fakenas.Starting },
		func(s *fakenas.State) { s.Key = "" },
		func(s *fakenas.State) { s.Denied = []string{fakenas.PoolQuery} },
	} {
		var responses []response
		for _, name := range bothProtocols {
			nas := startNAS(t, name, fakenas.Sample())
			nas.Change(change)
			responses = append(responses, startFacade(t, nas).get("pool"))
		}
		responses[0].requireError(502, "")
		require.Equal(t, []any{responses[0].status, responses[0].body}, []any{responses[1].status, responses[1].body})
	}
}

func TestResponsesUpToTheLimitAreServed(t *testing.T) {
	t.Parallel()
	for _, name := range bothProtocols {
		nas := startNAS(t, name, fakenas.Generate(600, 10, 1)) // over 2 MB
		startFacade(t, nas).get("pool/dataset?count=true").requireJSON("600")
		loginCount := len(nas.CallLog().Logins)

		f := startFacade(t, nas, cacheNothing, func(s *app.Settings) { s.MaxReply = "1MiB" })
		f.get("pool/dataset").requireError(502, "1.0 MiB (--truenas.max-reply)")
		f.get("pool").requireOK()
		require.Len(t, nas.CallLog().Logins, 2*loginCount, "an oversized response does not end the connection")
	}
}
