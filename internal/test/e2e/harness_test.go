// Package e2e tests the facade's promises through its real HTTP server, in front of the simulator.
package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	facadespec "github.com/truenas-facade/truenas-facade"
	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/server"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

func TestMain(m *testing.M) {
	// Flags on the command line still override these. Most tests wait, so many can run at once.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true", "test.parallel": "6"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

// tester is a *testing.T or a *rapid.T.
type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// findRelease also takes "future", the name of fakenas.FutureRelease.
func findRelease(name string) fakenas.Release {
	if name == fakenas.FutureRelease.Name {
		return fakenas.FutureRelease
	}
	r, _ := fakenas.FindRelease(name)
	return r
}

func startNAS(t tester, releaseName string, fixture fakenas.Fixture) *fakenas.NAS {
	return startSimulator(t, fakenas.New(findRelease(releaseName), fixture, false))
}

func startSimulator(t tester, nas *fakenas.NAS) *fakenas.NAS {
	require.NoError(t, nas.Start())
	t.Cleanup(nas.Stop)
	return nas
}

// forReleases runs a test in parallel against a sample NAS of each release.
func forReleases(t *testing.T, names []string, test func(*testing.T, *fakenas.NAS, fakenas.Release)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startNAS(t, name, fakenas.Sample()), findRelease(name))
		})
	}
}

var (
	allReleases   = []string{"13", "22.12", "24.04", "24.10", "25.04", "25.10", "26", "27", "28"}
	bothProtocols = []string{"24.10", "27"}
	rpcReleases   = []string{"25.04", "25.10", "26", "27", "28"}
)

type option func(*app.Settings)

// cacheAll makes every upstream response count as slow, so that it is cached for the whole test.
func cacheAll(s *app.Settings) { s.MinLatency = 0 }

// cacheNothing makes every request call the NAS.
func cacheNothing(s *app.Settings) { s.MaxAge = 0 }

func withMetrics(s *app.Settings) { s.MetricsAddr = "127.0.0.1:0" }

func settingsFor(nas *fakenas.NAS, options ...option) app.Settings {
	s := app.NewSettings()
	s.ListenAddr, s.URL, s.Token, s.LogLevel = "127.0.0.1:0", nas.URL(), fakenas.Key, "debug"
	if strings.HasPrefix(s.URL, "https") {
		s.Fingerprint = truenas.Fingerprint(nas.Certificate())
	}
	for _, apply := range options {
		apply(&s)
	}
	return s
}

type facade struct {
	t                tester
	url, metricsAddr string
	log, accessLog   *logBuffer
	client           *http.Client
	headers          []string // sent with every request
	stop             func()
}

func startFacade(t tester, nas *fakenas.NAS, options ...option) *facade {
	return startFacadeWith(t, settingsFor(nas, options...))
}

func startFacadeWith(t tester, settings app.Settings) *facade {
	t.Helper()
	f := &facade{t: t, log: &logBuffer{}, accessLog: &logBuffer{}}
	f.client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64}}
	ctx, cancel := context.WithCancel(context.Background())
	listening, done := make(chan struct{}), make(chan error, 1)
	go func() {
		done <- app.App{Settings: settings, Log: f.log, AccessLog: f.accessLog, OnListening: func(url, metricsAddr string) {
			f.url, f.metricsAddr = url, metricsAddr
			close(listening)
		}}.Run(ctx)
	}()
	f.stop = sync.OnceFunc(func() {
		f.client.CloseIdleConnections()
		cancel()
		require.NoError(t, <-done)
		// Whatever a test has done, none of this may have been logged.
		require.NotContains(t, f.log.String()+f.accessLog.String(), fakenas.Key)
		require.NotContains(t, f.log.String(), "secret locals")
	})
	select {
	case <-listening:
		t.Cleanup(f.stop)
	case err := <-done:
		require.NoError(t, err)
	}
	return f
}

// with returns a client that sends these names and values as headers.
func (f facade) with(headers ...string) *facade {
	f.headers = append(headers, f.headers...)
	return &f
}

// scraper returns a client of the metrics listener.
func (f facade) scraper() *facade {
	f.url = "http://" + f.metricsAddr
	return &f
}

func (f *facade) as(token string) *facade { return f.with("Authorization", "Bearer "+token) }

type response struct {
	t      tester
	status int
	header http.Header
	body   string
}

// send takes a path under the API's base, unless it starts with a slash. Any goroutine may call it.
func (f *facade) send(ctx context.Context, method, path, body string) (response, error) {
	if !strings.HasPrefix(path, "/") {
		path = server.BasePath + "/" + path
	}
	request, err := http.NewRequestWithContext(ctx, method, f.url+path, strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	for i := 0; i < len(f.headers); i += 2 {
		request.Header.Set(f.headers[i], f.headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	received, err := f.client.Do(request)
	if err != nil {
		return response{}, err
	}
	defer received.Body.Close()
	text, err := io.ReadAll(received.Body)
	return response{f.t, received.StatusCode, received.Header, string(text)}, err
}

func (f *facade) do(method, path, body string) response {
	f.t.Helper()
	a, err := f.send(context.Background(), method, path, body)
	require.NoError(f.t, err)
	return a
}

func (f *facade) get(path string) response { return f.do("GET", path, "") }

const listdirPath = "filesystem/listdir"

func pathBody(dir string) string { return `{"path":` + jsonText(dir) + `}` }

func (f *facade) listdir(dir string) response { return f.do("POST", listdirPath, pathBody(dir)) }

func jsonText(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

type object = map[string]any

// decode keeps the digits of numbers.
func decode[T any](t tester, text string) (value T) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value), text)
	return value
}

func (a response) requireOK() response {
	a.t.Helper()
	require.Equal(a.t, http.StatusOK, a.status, a.body)
	return a
}

func (a response) list() []object {
	a.t.Helper()
	return decode[[]object](a.t, a.requireOK().body)
}

func (a response) names() []string {
	a.t.Helper()
	names := []string{}
	for _, item := range a.list() {
		names = append(names, item["name"].(string))
	}
	return names
}

func (a response) requireJSON(jsonBody string) {
	a.t.Helper()
	require.Equal(a.t, decode[any](a.t, jsonBody), decode[any](a.t, a.requireOK().body))
}

// requireError checks the status, the error's shape, and that its message holds the substring.
func (a response) requireError(status int, substring string) {
	a.t.Helper()
	require.Equal(a.t, status, a.status, a.body)
	require.Equal(a.t, "application/json", a.header.Get("Content-Type"))
	requireValid(a.t, "Error", decode[any](a.t, a.body))
	require.Contains(a.t, decode[object](a.t, a.body)["message"], substring)
}

// requireSchema checks each item against the spec.
func (a response) requireSchema(schema string) response {
	a.t.Helper()
	for _, item := range a.list() {
		requireValid(a.t, schema, item)
	}
	return a
}

var loadSpec = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData(facadespec.Spec) })

func requireValid(t tester, schema string, value any) {
	t.Helper()
	doc, err := loadSpec()
	require.NoError(t, err)
	require.NoError(t, doc.Components.Schemas[schema].Value.VisitJSON(value))
}

// waitUntil polls a condition that must become true. The timeout is no measure of speed.
func waitUntil(t tester, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(40 * time.Second); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timeout while waiting until "+description)
	}
}

func (f *facade) waitForStatus(path string, status int) {
	f.t.Helper()
	waitUntil(f.t, path+" gives "+http.StatusText(status), func() bool { return f.get(path).status == status })
}

func (f *facade) waitForLog(substring string) {
	f.t.Helper()
	waitUntil(f.t, "the log says "+substring, func() bool { return strings.Contains(f.log.String(), substring) })
}

// blockCalls makes the NAS block its responses to the calls that match, until the result is called.
func blockCalls(t tester, nas *fakenas.NAS, match func(fakenas.Call) bool) (releaseCalls func()) {
	released := make(chan struct{})
	nas.Change(func(s *fakenas.State) {
		s.OnCall = func(c fakenas.Call) {
			if match(c) {
				<-released
			}
		}
	})
	releaseCalls = sync.OnceFunc(func() { close(released) })
	t.Cleanup(releaseCalls)
	return releaseCalls
}

func isDatasetCall(c fakenas.Call) bool { return c.Method == fakenas.DatasetQuery }

func countDatasetCalls(nas *fakenas.NAS) int { return nas.CallLog().Count[fakenas.DatasetQuery] }

func writeFile(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}
