package truenas

import (
	"compress/gzip"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// interceptREST handles every REST call with handler.
func (n *fakeNAS) interceptREST(handler http.HandlerFunc) {
	n.update(func() {
		n.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if strings.HasPrefix(r.URL.Path, restBasePath) {
				handler(w, r)
				return true
			}
			return false
		}
	})
}

func TestRequestKeyIsTheRESTRequest(t *testing.T) {
	stat := &Method{HTTPMethod: "POST", Path: "/filesystem/stat"}
	for expected, r := range map[string]Request{
		`GET /pool `:      poolRequest,
		`GET /core/ping `: {Method: &Method{HTTPMethod: "GET", Path: "/core/ping"}},
		`GET /pool {"query-filters":[],"query-options":{"a":1,"b":2}}`: {Method: poolQuery, Params: []any{[]any(nil), map[string]int{"b": 2, "a": 1}}},
		`POST /filesystem/listdir {"path":"/mnt"}`:                     newListdirRequest("/mnt"),
		`POST /filesystem/stat "/mnt"`:                                 {Method: stat, Params: []any{"/mnt"}},
		`POST /filesystem/stat ["\xe9"]`:                               {Method: stat, Params: []any{"\xe9"}},
	} {
		require.Equal(t, expected, r.Key())
	}
}

func TestRESTSwitchesToUnderscoreKeysOnce(t *testing.T) {
	runWithNAS(t, REST, func(t *testing.T, n *fakeNAS) {
		var requestCount atomic.Int32
		n.interceptREST(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == restBasePath+listdir.Path {
				requestCount.Add(1)
			}
			if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "query-") {
				http.Error(w, `{"message": "The following attributes are not expected: query-filters, query-options"}`, 400)
				return
			}
			_, _ = io.WriteString(w, "[]")
		})
		for range 3 {
			require.Nil(t, n.call(Request{Method: listdir, Params: []any{"/mnt", [][]string{{"type", "=", "DIRECTORY"}}, map[string]any{}}}))
		}
		require.EqualValues(t, 4, requestCount.Load())
	})
}

func TestResetRESTConnectionIsRetriedOnce(t *testing.T) {
	for _, path := range []string{"/api/versions", restBasePath + poolQuery.Path} {
		for _, isMidBody := range []bool{false, true} {
			for _, resetCount := range []int32{1, 100} {
				runWithNAS(t, REST, func(t *testing.T, n *fakeNAS) {
					var requestCount atomic.Int32
					n.update(func() {
						n.intercept = func(w http.ResponseWriter, r *http.Request) bool {
							w.Header().Set("Connection", "close") // net/http itself retries on a reused connection
							if r.URL.Path != path || requestCount.Add(1) > resetCount {
								return false
							}
							if isMidBody {
								_, _ = io.WriteString(w, "[")
								w.(http.Flusher).Flush()
							}
							panic(http.ErrAbortHandler)
						}
					})
					err := n.call(poolRequest)
					require.Equal(t, resetCount == 1, err == nil, "path=%s isMidBody=%v err=%v", path, isMidBody, err)
					require.Equal(t, resetCount == 1, n.client.Health() == nil)
					require.EqualValues(t, 2, requestCount.Load())
				})
			}
		}
	}
}

func TestRESTLimitCountsDecompressedBytes(t *testing.T) {
	runWithNAS(t, REST, func(t *testing.T, n *fakeNAS) {
		n.interceptREST(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			writer := gzip.NewWriter(w)
			fmt.Fprintf(writer, "[%100000s]", "")
			writer.Close()
		})
		require.Nil(t, n.call(newSizedRequest(0, 100_002)))
		requireKind(t, TooLarge, n.call(newSizedRequest(0, 100_001)))
	})
}

func TestRESTErrorsAreClassified(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		kind   ErrorKind
		errno  int
		detail string
	}{
		{200, `<html>`, BadResponse, 0, "--truenas.url"},
		{200, ``, BadResponse, 0, "--truenas.url"},
		{200, `[] []`, BadResponse, 0, "data follows"},
		{400, `{"message": "path attribute expected."}`, BadResponse, 0, "path attribute"},
		{403, `<html>`, Unreachable, 0, "allowed IP addresses"},
		{422, `{"message": "Directory /[Errno 40] does not exist", "errno": 2}`, MethodError, ENOENT, "does not exist"},
		{422, `{"path": [{"message": "Not a string", "errno": 22}]}`, MethodError, EINVAL, "path: Not a string"},
		{500, `{"message": "[Errno 20] Not a directory", "traceback": "secret"}`, MethodError, ENOTDIR, "Not a directory"},
		{500, `{"message": "[Errno 62] Too many levels of symbolic links: '/a'"}`, MethodError, ELOOP, "symbolic"},
		{500, `{"message": "'utf-8' codec can't encode character '\\udce9'"}`, MethodError, EILSEQ, "codec"},
		{500, `{"message": "'utf-8' codec can't decode byte 0xe9"}`, MethodError, EILSEQ, "codec"},
		{500, `{"message": "` + strings.Repeat("x", 394) + testKey + strings.Repeat("x", 900) + `"}`, MethodError, EINVAL, "x[key]"},
		{500, "500 Internal Server Error\n\nServer got itself in trouble", KeyRefused, 0, "unknown key id"},
		{500, `<html>`, Unreachable, 0, "may be starting"},
		{504, `<html>`, Timeout, 0, "status 504"},
	} {
		runWithNAS(t, REST, func(t *testing.T, n *fakeNAS) {
			n.interceptREST(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			})
			err := n.call(newListdirRequest("/mnt"))
			requireKind(t, c.kind, err)
			require.Equal(t, c.errno, err.Errno, c.body)
			require.Contains(t, err.Detail, c.detail)
			require.NotContains(t, err.Error()+err.Reason, "secret")
			require.Less(t, len(err.Detail), 1000)
		})
	}
}

func TestProxyThatProtectsOnlyTheWebUIStillMeansREST(t *testing.T) {
	runWithNAS(t, REST, func(t *testing.T, n *fakeNAS) {
		n.update(func() {
			n.intercept = func(w http.ResponseWriter, r *http.Request) bool {
				if strings.HasPrefix(r.URL.Path, restBasePath) {
					return false
				}
				w.Header().Set("WWW-Authenticate", "Basic")
				w.WriteHeader(401)
				return true
			}
		})
		require.Nil(t, n.call(poolRequest))
	})
}

func TestCallReturnsCallbackErrorsUnchangedAndReportsMetricLabels(t *testing.T) {
	var labels []ErrorKind
	runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
		labels = nil
		require.Nil(t, n.call(poolRequest))
		ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
		for _, expected := range []error{errors.New("over budget"), NewDecodeError(errors.New("not a list"))} {
			_, err := n.client.Call(ctx, poolRequest, func(*jsontext.Decoder) error { return expected })
			require.Same(t, expected, err)
		}
		requireKind(t, TooLarge, n.call(newSizedRequest(20, 10)))
		require.Equal(t, EILSEQ, n.call(newListdirRequest("\xe9")).Errno)
		time.AfterFunc(time.Second, cancel)
		_, err := n.client.Call(ctx, newListdirRequest("/hang"), (*jsontext.Decoder).SkipValue)
		require.Equal(t, context.Canceled, err)
		require.Equal(t, []ErrorKind{"", "", "bad_reply", "bad_reply", "bad_path"}, labels)
		require.Nil(t, n.client.Health())
	}, func(config *Config) {
		config.OnCall = func(_ string, label ErrorKind, _ time.Duration) { labels = append(labels, label) }
	})
}

func TestListingThatLooksLikeARefusedKeyIsVerifiedByAProbe(t *testing.T) {
	runWithNAS(t, REST, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		n.interceptREST(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == restBasePath+listdir.Path {
				http.Error(w, "500 Internal Server Error", 500)
			} else {
				_, _ = io.WriteString(w, "[]")
			}
		})
		requireKind(t, KeyRefused, n.call(newListdirRequest("/mnt")))
		synctest.Wait()
		require.Nil(t, n.client.Health())
		n.update(func() { require.Zero(t, n.keyRefusedCount) })

		n.update(func() { n.intercept, n.key = nil, "2-other" })
		requireKind(t, KeyRefused, n.call(newListdirRequest("/mnt")))
		synctest.Wait()
		requireKind(t, KeyRefused, n.client.Health())
	})
}
