package e2e

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// sendAsync starts a request. The result waits for its response.
func (f *facade) sendAsync(method, path, body string) func() response {
	var a response
	var call errgroup.Group
	call.Go(func() (err error) {
		a, err = f.send(context.Background(), method, path, body)
		return err
	})
	return func() response {
		require.NoError(f.t, call.Wait())
		return a
	}
}

func TestConcurrentColdRequestsShareOneUpstreamCall(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		nas.SetLatency(fakenas.Latency{Fixed: time.Second})
		f := startFacade(t, nas)
		var waits []func() response
		for i := range 200 {
			waits = append(waits, f.sendAsync("GET", fmt.Sprintf("pool/dataset?select=name&limit=%d", 21+i%50), ""))
		}
		for _, wait := range waits {
			require.Len(t, wait().list(), 21)
		}
		require.Equal(t, 1, countDatasetCalls(nas))
		for _, call := range nas.CallLog().Calls {
			if isDatasetCall(call) {
				require.Equal(t, false, call.Options.Extra["flat"])
			}
		}
	})
}

func TestFixedResourceLoadContinuesAfterClientDisconnects(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, cacheAll)
		waitUntil(t, "the tree is fetched with no client", func() bool { return countDatasetCalls(nas) == 1 })
		const path = "pool/dataset?extra.snapshots_count=true"
		releaseCalls := blockCalls(t, nas, isDatasetCall)
		ctx, disconnect := context.WithCancel(context.Background())
		var client errgroup.Group
		client.Go(func() error {
			_, err := f.send(ctx, "GET", path, "")
			return err
		})
		waitUntil(t, "the NAS is called", func() bool { return countDatasetCalls(nas) == 2 })
		disconnect()
		require.ErrorIs(t, client.Wait(), context.Canceled)
		waitUntil(t, "the facade has noticed", func() bool { return strings.Contains(f.accessLog.String(), " 499 ") })
		releaseCalls()
		f.get(path).requireOK()
		require.Equal(t, 2, countDatasetCalls(nas))
	})
}

func TestResponsesHaveCacheHeaders(t *testing.T) {
	t.Parallel()
	startedAt := time.Now()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), cacheAll)
	first, second := f.listdir("/mnt/tank").requireOK(), f.listdir("/mnt/tank").requireOK()
	require.Equal(t, "truenas-facade; fwd=miss", first.header.Get("Cache-Status"))
	for name, expected := range map[string]string{
		"Cache-Status": "truenas-facade; hit", "Cache-Control": "private, no-cache", "Content-Type": "application/json",
		"Vary": "Accept-Encoding, Authorization", "ETag": first.header.Get("ETag"), "X-Total-Count": "5",
	} {
		require.Equal(t, expected, second.header.Get(name), name)
	}
	etag := f.get("pool").header.Get("ETag")
	for _, ifNoneMatch := range []string{etag, `"other", ` + etag, strings.TrimPrefix(etag, "W/"), "*"} {
		a := f.with("If-None-Match", ifNoneMatch).get("pool")
		require.Equal(t, []any{304, "", etag}, []any{a.status, a.body, a.header.Get("ETag")})
	}
	f.with("If-None-Match", etag).get("pool?limit=1").requireOK()

	age := func(path string) int { return decode[int](t, f.get(path).header.Get("Age")) }
	waitUntil(t, "the age counts up", func() bool { return age("pool") >= 1 })
	revalidating, revalidatedAt := f.with("Cache-Control", "No-Cache"), time.Time{}
	waitUntil(t, "no-cache refetches", func() bool {
		revalidatedAt = time.Now()
		return revalidating.get("pool").header.Get("Cache-Status") == "truenas-facade; fwd=request"
	})
	require.GreaterOrEqual(t, time.Since(startedAt), time.Second, "not while the entry is recent")
	require.LessOrEqual(t, float64(age("pool?limit=1")), time.Since(revalidatedAt).Seconds(), "responses from the replaced entry are dropped")
}

func (a response) decompressed() string {
	var reader io.Reader = strings.NewReader(a.body)
	switch a.header.Get("Content-Encoding") {
	case "gzip":
		unzipped, err := gzip.NewReader(reader)
		require.NoError(a.t, err)
		reader = unzipped
	case "zstd":
		decoder, err := zstd.NewReader(reader)
		require.NoError(a.t, err)
		defer decoder.Close()
		reader = decoder
	}
	text, err := io.ReadAll(reader)
	require.NoError(a.t, err)
	return string(text)
}

func TestCompressionIsNegotiated(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()))
	plain := f.get("pool/dataset").requireOK()
	for accept, expected := range map[string]string{
		"gzip": "gzip", "GZip;Q=0.5": "gzip", "gzip, deflate, br, zstd": "zstd", "zstd,gzip": "zstd", "zstd;q=0.1, gzip": "gzip", "identity, gzip": "gzip",
		"br": "", "gzip;q=0": "", "zstd; q=0.0, identity": "", "identity, gzip;q=0.5": "",
	} {
		a := f.with("Accept-Encoding", accept).get("pool/dataset").requireOK()
		require.Equal(t, expected, a.header.Get("Content-Encoding"), accept)
		require.Equal(t, plain.body, a.decompressed(), accept)
	}
}

func TestExpiredEntryIsNotServedWhenUpstreamIsDown(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, cacheAll, func(s *app.Settings) { s.MaxAge = 500 * time.Millisecond })
		f.get("pool").requireOK()
		nas.Stop()
		f.waitForStatus("pool", 502)
		f.get("pool").requireError(502, "TrueNAS")
	})
}

func TestLargeResponsesAndScansDoNotEvictTree(t *testing.T) {
	t.Parallel()
	fixture := fakenas.Generate(100, 2, 1)
	for i := range 3000 {
		fixture.Files = append(fixture.Files, fakenas.File{Path: fmt.Sprintf("/mnt/tank/scan/%d/%d", i%60, i), Type: fakenas.Regular})
	}
	expected := startFacade(t, startNAS(t, "26", fixture)).get("pool/dataset").requireOK()
	nas := startNAS(t, "26", fixture)
	f := startFacade(t, nas, cacheAll, func(s *app.Settings) { s.CacheSize = "300KiB" })
	for range 2 {
		for _, encoding := range []string{"identity", "gzip", "zstd"} {
			a := f.with("Accept-Encoding", encoding).get("pool/dataset").requireOK()
			require.Equal(t, expected.body, a.decompressed())
			require.Equal(t, expected.header.Get("ETag"), a.header.Get("ETag"))
		}
		for i := range 120 {
			require.Len(t, f.listdir(fmt.Sprint("/mnt/tank/scan/", i/2)).list(), 50)
		}
	}
	require.Equal(t, 1, countDatasetCalls(nas))
}

func TestTreeLargerThanCacheIsServed(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), func(s *app.Settings) { s.CacheSize = "8KiB" })
	require.Len(t, f.get("pool/dataset").list(), 21)
	f.waitForLog("raise --cache.size")
}

func TestCallSlowerThanTimeoutFillsCache(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		releaseCalls := blockCalls(t, nas, isDatasetCall)
		f := startFacade(t, nas, func(s *app.Settings) { s.Timeout = 3 * time.Second })
		f.get("pool/dataset").requireError(504, "in time")
		releaseCalls()
		served := f.get("pool/dataset").requireOK()
		require.GreaterOrEqual(t, decode[int](t, served.header.Get("Age")), 2, "the age counts from the start of the call")
		require.Equal(t, 1, countDatasetCalls(nas))
	})
}
