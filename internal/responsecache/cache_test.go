package responsecache

import (
	"bytes"
	"context"
	"io"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"
)

const (
	maxBodyBytes    = 4 << 20
	maxSendingBytes = 12 << 20
)

type fakeClient struct {
	name      string
	isAborted atomic.Bool
}

func (c *fakeClient) ShareKey() string { return c.name }
func (c *fakeClient) Abort()           { c.isAborted.Store(true) }

type fakeFreshness struct{ isStale atomic.Bool }

func (f *fakeFreshness) IsFresh(time.Time, bool) bool { return !f.isStale.Load() }
func (f *fakeFreshness) StartedAt() time.Time         { return time.Now().Add(-7 * time.Second) }
func (f *fakeFreshness) MarkRead()                    {}

func runWithCache(t *testing.T, test func(*testing.T, *Cache)) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Config{MaxBytes: func() int { return 64 << 20 }, MaxBodyBytes: maxBodyBytes, MaxSendingBytes: maxSendingBytes, SweepInterval: time.Second, IdleTimeout: time.Hour})
		defer c.Close()
		test(t, c)
	})
}

func newTestRequest(client *fakeClient, target string, headers ...string) *Request {
	r := httptest.NewRequest("GET", target, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return new(NewRequest(r, client, "scope", nil))
}

// chunkedText writes in pieces, as a query result does.
type chunkedText string

func (text chunkedText) WriteTo(w io.Writer) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{strings.NewReader(string(text))}, make([]byte, 64<<10))
}

func newTestContent(body string) *Content {
	return &Content{Freshness: &fakeFreshness{}, Run: func(context.Context) (io.WriterTo, int, error) { return chunkedText(body), 3, nil }}
}

func render(ctx context.Context, c *Cache, request *Request, content *Content) (*Response, error) {
	return c.Render(ctx, request, func(context.Context) (*Content, error) { return content, nil })
}

func send(response *Response) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	response.Send(recorder)
	return recorder
}

func TestKeyHasMethodPathQueryEncodingScopeAndBody(t *testing.T) {
	keys := map[any]bool{}
	for _, parts := range [][5]string{
		{"GET", "/a", "", "s", ""}, {"POST", "/a", "", "s", ""}, {"GET", "/b", "", "s", ""}, {"GET", "/a?x", "", "s", ""},
		{"GET", "/a", "gzip", "s", ""}, {"GET", "/a", "", "t", ""}, {"GET", "/a", "", "s", "{}"},
	} {
		r := httptest.NewRequest(parts[0], parts[1], nil)
		r.Header.Set("Accept-Encoding", parts[2])
		keys[NewRequest(r, nil, parts[3], []byte(parts[4])).key] = true
	}
	require.Len(t, keys, 7)
}

func TestResponseIsCachedUntilItsDataIsStale(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache) {
		client, content := &fakeClient{name: "a"}, newTestContent("[1]")
		response, err := render(t.Context(), c, newTestRequest(client, "/a"), content)
		require.NoError(t, err)
		first := send(response)
		require.Equal(t, []string{"[1]", "7", "3", "truenas-facade; fwd=miss"},
			[]string{first.Body.String(), first.Header().Get("Age"), first.Header().Get("X-Total-Count"), first.Header().Get("Cache-Status")})

		hit, ok := c.Lookup(newTestRequest(client, "/a", "If-None-Match", first.Header().Get("ETag")))
		require.True(t, ok)
		require.Equal(t, 304, send(&hit).Code)
		content.Freshness.(*fakeFreshness).isStale.Store(true)
		_, ok = c.Lookup(newTestRequest(client, "/a"))
		require.False(t, ok)
	})
}

func TestBodiesOfEverySizeArriveWholeWithOneETag(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache) {
		for _, size := range []int{1, minCompressedBytes, chunkBytes, chunkBytes + 1, maxBodyBytes, maxBodyBytes + 1} {
			body, etags := strings.Repeat("0123456789", size/10+1)[:size], map[string]bool{}
			for _, coding := range []string{"identity", "gzip"} {
				content := newTestContent(body)
				response, err := render(t.Context(), c, newTestRequest(&fakeClient{}, "/", "Accept-Encoding", coding), content)
				require.NoError(t, err)
				recorder := send(response)
				received := recorder.Body.Bytes()
				if recorder.Header().Get("Content-Encoding") == "gzip" {
					reader, err := gzip.NewReader(recorder.Body)
					require.NoError(t, err)
					received, err = io.ReadAll(reader)
					require.NoError(t, err)
				}
				require.True(t, bytes.Equal([]byte(body), received), "%d bytes as %s", size, coding)
				etags[recorder.Header().Get("ETag")] = true
				content.Freshness.(*fakeFreshness).isStale.Store(true)
			}
			require.Len(t, etags, 1)
		}
	})
}

func TestQueryTimeout(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache) {
		content, startedAt := newTestContent(""), time.Now()
		content.Run = func(ctx context.Context) (io.WriterTo, int, error) {
			<-ctx.Done()
			return nil, 0, context.Cause(ctx)
		}
		_, err := render(t.Context(), c, newTestRequest(&fakeClient{}, "/"), content)
		require.ErrorIs(t, err, ErrQueryTimeout)
		require.Equal(t, queryTimeout, time.Since(startedAt))
	})
}

func TestRenderQueueTimesOutForBusiestClientOnly(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache) {
		busy, blocked, released := &fakeClient{name: "a"}, newTestContent(""), make(chan struct{})
		blocked.Run = func(context.Context) (io.WriterTo, int, error) {
			<-released
			return chunkedText("[]"), 0, nil
		}
		var renders sync.WaitGroup
		for _, target := range []string{"/1", "/2", "/3"} {
			renders.Go(func() { _, _ = render(t.Context(), c, newTestRequest(busy, target), blocked) })
		}
		synctest.Wait()
		startedAt := time.Now()
		_, err := render(t.Context(), c, newTestRequest(&fakeClient{name: "b"}, "/4"), newTestContent("[]"))
		require.NoError(t, err)
		require.Zero(t, time.Since(startedAt))
		_, err = render(t.Context(), c, newTestRequest(busy, "/5"), newTestContent("[]"))
		require.ErrorIs(t, err, ErrRenderQueueTimeout)
		require.Equal(t, queueTimeout, time.Since(startedAt))
		close(released)
		renders.Wait()
	})
}

func TestUnsentResponsesAreBoundedAndRevokedForAnotherClient(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache) {
		slow, body := &fakeClient{name: "a"}, strings.Repeat("x", maxBodyBytes)
		newLargeContent := func() *Content {
			content := newTestContent(body)
			content.Owner, content.Bytes = content, maxBodyBytes
			return content
		}
		var unsent []*Response
		for _, target := range []string{"/1", "/1", "/1", "/2"} { // one body counts once
			response, err := render(t.Context(), c, newTestRequest(slow, target), newLargeContent())
			require.NoError(t, err)
			unsent = append(unsent, response)
		}
		_, err := render(t.Context(), c, newTestRequest(slow, "/3"), newLargeContent())
		require.ErrorIs(t, err, ErrMemoryQueueTimeout)

		reserved, err := render(t.Context(), c, newTestRequest(&fakeClient{name: "b"}, "/4"), newLargeContent())
		require.NoError(t, err)
		require.False(t, slow.isAborted.Load(), "the reserve was enough")
		var waiting sync.WaitGroup
		waiting.Go(func() {
			_, err = render(t.Context(), c, newTestRequest(&fakeClient{name: "c"}, "/5"), newLargeContent())
		})
		synctest.Wait()
		require.True(t, slow.isAborted.Load())
		for _, response := range append(unsent, reserved) {
			send(response)
		}
		waiting.Wait()
		require.NoError(t, err)
	})
}

func TestCostlyResponseIsRebuiltUntilIdle(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache) {
		var current atomic.Pointer[Content]
		replaceContent := func() {
			next := newTestContent(strings.Repeat("x", minRebuiltBytes))
			next.Lookup = current.Load
			if previous := current.Swap(next); previous != nil {
				previous.Freshness.(*fakeFreshness).isStale.Store(true)
			}
			time.Sleep(time.Second)
		}
		replaceContent()
		request := newTestRequest(&fakeClient{}, "/")
		response, err := render(t.Context(), c, request, current.Load())
		require.NoError(t, err)
		send(response)
		replaceContent()
		replaceContent()
		_, ok := c.Lookup(request)
		require.True(t, ok)
		time.Sleep(2 * time.Hour)
		replaceContent()
		_, ok = c.Lookup(request)
		require.False(t, ok)
	})
}
