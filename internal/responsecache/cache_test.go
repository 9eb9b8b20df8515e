package responsecache

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/service"
	"github.com/truenas-facade/truenas-facade/internal/spec"
	"github.com/truenas-facade/truenas-facade/internal/test/stub"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const (
	buildTime    = 60 * time.Millisecond
	maxBodyBytes = 3 << 20
	idleTimeout  = 15 * time.Minute
)

// fixture serves the dataset list, whose one dataset has a field of textBytes. Each build takes buildTime.
type fixture struct {
	*testing.T
	*Cache
	nas        *stub.NAS
	service    *service.Service
	scope      *policy.Scope
	operation  *resource.Descriptor
	buildCount atomic.Int64
}

func runFixture(t *testing.T, textBytes int, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		contract, err := spec.Load()
		require.NoError(t, err)
		f := &fixture{T: t, operation: new(*resource.Datasets)}
		f.scope, err = resource.NewInstanceScope(policy.Grant{})
		require.NoError(t, err)
		f.operation.NewPlan = func(request *resource.Request) (*resource.Plan, error) {
			plan, err := resource.Datasets.NewPlan(request)
			filter := plan.Filter
			plan.Filter = func(snapshots []*resource.Snapshot) query.Table {
				f.buildCount.Add(1)
				time.Sleep(buildTime)
				return filter(snapshots)
			}
			return plan, err
		}
		tree := fmt.Sprintf(`[{"name":"tank","mountpoint":%q,"children":[]}]`, strings.Repeat("x", textBytes))
		f.nas = stub.NewNAS(func(truenas.Request) stub.Response { return stub.Response{JSON: tree, Duration: time.Second} })
		config := resource.Config{
			Spec: contract, Instance: f.scope, Log: zap.NewNop(), CacheBytes: 64 << 20, Timeout: time.Minute,
			Policy: mirror.Policy{MaxAge: 2 * time.Minute, MinLatency: time.Second},
		}
		store := resource.NewStore(config, f.nas)
		defer store.Close()
		f.service = service.New(config, store)
		f.Cache = New(Config{
			MaxBytes: func() int { return 64 << 20 }, MaxBodyBytes: maxBodyBytes, MaxSendingBytes: 8 << 20,
			IdleTimeout: idleTimeout, Changed: store.Changed,
		})
		defer f.Close()
		test(f)
	})
}

func (f *fixture) createDataset(name string) {
	payload := fmt.Appendf(nil, `{"name":%q,"children":[]}`, name)
	f.nas.Publish("pool.dataset.query", truenas.Event{Type: truenas.Added, ID: name, Fields: payload})
}

// prepare returns the response without sending it. headers are names and values.
func (f *fixture) prepare(address, target string, headers ...string) (*Response, error) {
	r := httptest.NewRequest("GET", target, nil)
	for index := 0; index < len(headers); index += 2 {
		r.Header.Add(headers[index], headers[index+1])
	}
	client := service.Client{Client: &authn.Client{Scope: f.scope}, Address: address}
	request := NewRequest(r, client, f.scope, nil)
	if response, ok := f.Lookup(&request); ok {
		return &response, nil
	}
	return f.Render(f.Context(), &request, func(ctx context.Context) (*service.Result, error) {
		return f.service.Query(ctx, client, f.operation, service.Input{Freshness: request.Freshness})
	})
}

func (f *fixture) get(headers ...string) *httptest.ResponseRecorder {
	response, err := f.prepare("a", "/", headers...)
	require.NoError(f, err)
	recorder := httptest.NewRecorder()
	response.Send(recorder, nil)
	return recorder
}

func TestKeyHasScopeEncodingURIAndBody(t *testing.T) {
	instance, err := resource.NewInstanceScope(policy.Grant{})
	require.NoError(t, err)
	narrowed, err := instance.Narrow(policy.Grant{Datasets: []string{"tank"}})
	require.NoError(t, err)
	keys := map[variant]bool{NewCallRequest("/a", service.Client{}, instance).variant: true}
	for _, scope := range []*policy.Scope{instance, narrowed} {
		for _, acceptEncoding := range []string{"", "gzip", "gzip, identity;q=0", "zstd"} {
			for _, parts := range [][2]string{{"/a", ""}, {"/a?b", ""}, {"/a", "?b"}} {
				r := httptest.NewRequest("GET", parts[0], nil)
				r.Header.Set("Accept-Encoding", acceptEncoding)
				keys[variant{key: NewRequest(r, service.Client{}, scope, []byte(parts[1])).key}] = true
			}
		}
	}
	require.Len(t, keys, 1+2*4*3)
}

func TestParseCacheControl(t *testing.T) {
	for text, expected := range map[string]mirror.Freshness{
		"":                            {},
		"No-Cache":                    {HasMaxAge: true},
		"max-age=30":                  {HasMaxAge: true, MaxAge: 30 * time.Second},
		"max-age=05, x=\"no-cache\"":  {HasMaxAge: true, MaxAge: 5 * time.Second},
		"max-age=x":                   {HasMaxAge: true},
		"max-age=30\nno-cache":        {HasMaxAge: true},
		"max-stale":                   {MaxStale: mirror.Unlimited},
		"max-stale=\"7\", max-age=9":  {MaxStale: 7 * time.Second, HasMaxAge: true, MaxAge: 9 * time.Second},
		"max-stale=99999999999999999": {MaxStale: (1<<31 - 1) * time.Second},
	} {
		require.Equal(t, expected, parseCacheControl(strings.Split(text, "\n")), text)
	}
}

func TestNegotiateEncoding(t *testing.T) {
	for text, expected := range map[string]string{
		"": "identity", "br": "identity", "br\ngzip": "gzip", "gzip\nzstd": "zstd", "*": "gzip", "identity;q=0, *": "gzip",
		"gzip;q=0, *": "zstd", "*;q=0": "identity", "*;q=0.1, identity": "identity", "gzip;q=0.5, *": "zstd", "X-GZIP": "gzip",
	} {
		chosen, _ := negotiateEncoding(strings.Split(text, "\n"))
		require.Equal(t, expected, chosen.name, text)
	}
}

func FuzzRequestHeaders(f *testing.F) {
	f.Add("max-stale=5, no-cache", "gzip;q=NaN, *;q=-1")
	f.Fuzz(func(t *testing.T, cacheControl, acceptEncoding string) {
		freshness := parseCacheControl([]string{cacheControl})
		require.GreaterOrEqual(t, min(freshness.MaxAge, freshness.MaxStale), time.Duration(0))
		chosen, _ := negotiateEncoding([]string{acceptEncoding})
		isOffered := strings.Contains(strings.ToLower(acceptEncoding), chosen.name) || strings.Contains(acceptEncoding, "*")
		require.True(t, chosen == identityEncoding || isOffered)
	})
}

func TestSmallBodyIsCompressedOnlyIfIdentityIsRefused(t *testing.T) {
	runFixture(t, 1, func(f *fixture) {
		require.Empty(f, f.get("Accept-Encoding", "gzip").Header().Get("Content-Encoding"))
		require.Equal(f, "gzip", f.get("Accept-Encoding", "identity;q=0, *").Header().Get("Content-Encoding"))
	})
}

func TestBurstAroundAnEventHasOneBuildForEachVersion(t *testing.T) {
	runFixture(t, 1, func(f *fixture) {
		f.get("Accept-Encoding", "zstd") // loads the tree
		f.buildCount.Store(0)
		var requests sync.WaitGroup
		for index := range 200 {
			if index == 100 {
				synctest.Sleep(45 * time.Millisecond)
				f.createDataset("tank/new")
			}
			requests.Go(func() { require.Equal(f, index >= 100, strings.Contains(f.get().Body.String(), "tank/new")) })
		}
		requests.Wait()
		require.Contains(f, f.get().Body.String(), "tank/new")
		require.EqualValues(f, 2, f.buildCount.Load())
	})
}

func TestBodiesOfEverySizeArriveWholeWithOneETag(t *testing.T) {
	for _, textBytes := range []int{300, chunkBytes + 1, maxBodyBytes + 1} {
		runFixture(t, textBytes, func(f *fixture) {
			plain, compressed := f.get(), f.get("Accept-Encoding", "gzip")
			require.Equal(f, fmt.Sprint(plain.Body.Len()), plain.Header().Get("Content-Length"))
			require.Greater(f, plain.Body.Len(), textBytes)
			reader, err := gzip.NewReader(compressed.Body)
			require.NoError(f, err)
			text, err := io.ReadAll(reader)
			require.NoError(f, err)
			require.True(f, plain.Body.String() == string(text))
			require.Equal(f, http.StatusNotModified, f.get("If-None-Match", compressed.Header().Get("ETag")).Code)
		})
	}
}

func TestStreamsHaveTheLengthOfTheirOwnVersion(t *testing.T) {
	runFixture(t, maxBodyBytes, func(f *fixture) {
		f.get()
		var requests sync.WaitGroup
		for index := range 10 {
			f.createDataset(fmt.Sprint("tank/new", index))
			requests.Go(func() {
				streamed := f.get()
				require.Equal(f, fmt.Sprint(streamed.Body.Len()), streamed.Header().Get("Content-Length"))
			})
			synctest.Sleep(buildTime / 20)
		}
		requests.Wait()
	})
}

func TestUnsentResponsesAreBoundedForEachClient(t *testing.T) {
	runFixture(t, 2<<20, func(f *fixture) {
		var unsent []*Response
		for _, target := range []string{"/1", "/1", "/1", "/2"} { // one body counts once
			response, err := f.prepare("a", target)
			require.NoError(f, err)
			unsent = append(unsent, response)
		}
		_, err := f.prepare("a", "/3")
		require.ErrorIs(f, err, fairshare.ErrTimeout)
		other, err := f.prepare("b", "/3")
		require.NoError(f, err)
		other.Close()

		time.AfterFunc(time.Second, unsent[3].Close)
		_, err = f.prepare("a", "/3")
		require.NoError(f, err)
	})
}

func TestCostlyResponseIsRebuiltUntilIdle(t *testing.T) {
	runFixture(t, minRebuiltBytes, func(f *fixture) {
		f.get()
		f.createDataset("tank/new")
		synctest.Sleep(time.Second)
		require.EqualValues(f, 2, f.buildCount.Load())
		require.Contains(f, f.get().Body.String(), "tank/new")
		require.EqualValues(f, 2, f.buildCount.Load())

		synctest.Sleep(idleTimeout + time.Minute)
		buildCount := f.buildCount.Load()
		synctest.Sleep(time.Hour)
		require.Equal(f, buildCount, f.buildCount.Load())
	})
}

func TestWaitingResponseDelaysNoOtherThatFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newMemoryBudget(8 << 20)
		release := budget.tryReserve("a", "first", 4<<20)
		require.NotNil(t, budget.tryReserve("b", "second", 3<<20))
		waited := make(chan error, 1)
		go func() { waited <- budget.waitForCapacity(t.Context(), "b", 2<<20) }()
		synctest.Wait()
		for _, client := range []string{"b", "c"} {
			budget.tryReserve(client, "small", 100<<10)()
		}
		synctest.Wait()
		require.Empty(t, waited)
		release()
		require.NoError(t, <-waited)
	})
}

func TestListingPastTheShareWaitsWithoutRepeatingItsQuery(t *testing.T) {
	runFixture(t, 0, func(f *fixture) {
		listing := fmt.Sprintf(`[{"name":"a","type":"FILE","realpath":"/mnt/a","xattrs":[%q]}]`, strings.Repeat("x", 400<<10))
		f.nas.Respond = func(truenas.Request) stub.Response { return stub.Response{JSON: listing, Duration: time.Second} }
		client := service.Client{Client: &authn.Client{Scope: f.scope}, Address: "a"}
		// What remains of the share has room for the listing, but not for a body or a stream beside it.
		require.NotNil(f, f.memory.tryReserve("a", "other", 4<<20))
		require.NotNil(f, f.memory.tryReserve("a", "further", 400<<10))
		request, queryCount := NewCallRequest("", client, f.scope), 0
		_, err := f.Render(f.Context(), &request, func(ctx context.Context) (*service.Result, error) {
			queryCount++
			require.Equal(f, 1, queryCount)
			return f.service.Query(ctx, client, resource.Directory, service.Input{Target: new("/mnt")})
		})
		require.ErrorIs(f, err, fairshare.ErrTimeout)
		require.NotZero(f, f.Bytes(), "the response was built")
	})
}
