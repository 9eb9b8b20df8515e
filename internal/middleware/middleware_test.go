package middleware

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	chimiddleware "github.com/go-chi/chi/v5/middleware"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/truenas-facade/truenas-facade/internal/accesslog"
	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/spec"
)

func getOperation(t testing.TB, operationID string) *spec.Operation {
	contract, err := spec.Load()
	require.NoError(t, err)
	return contract.Operations[operationID]
}

// serveThrough returns the response of handler behind stages.
func serveThrough(r *http.Request, handler http.HandlerFunc, stages ...func(http.Handler) http.Handler) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	chi.Chain(stages...).Handler(handler).ServeHTTP(recorder, r)
	return recorder
}

func newObserveStage() (stage func(http.Handler) http.Handler, accessLog *bytes.Buffer, log *observer.ObservedLogs) {
	core, log := observer.New(zap.ErrorLevel)
	accessLog = &bytes.Buffer{}
	return Observe(&accesslog.Recorder{Output: accessLog, RedactKey: func(text string) string { return text }, Log: zap.New(core)}), accessLog, log
}

func TestPanicIsLoggedAndIs500(t *testing.T) {
	observe, accessLog, log := newObserveStage()
	response := serveThrough(httptest.NewRequest("GET", "/", nil), func(http.ResponseWriter, *http.Request) { panic("secret") }, observe)
	require.Equal(t, 500, response.Code)
	require.JSONEq(t, `{"errno":5,"message":"the facade failed; see its log"}`, response.Body.String())
	require.Contains(t, accessLog.String(), `"GET / HTTP/1.1" 500 `)
	require.Contains(t, log.All()[0].ContextMap()["error"], "panic: secret")
}

func TestPanicAfterTheFirstByteAbortsTheResponse(t *testing.T) {
	observe, accessLog, _ := newObserveStage()
	require.PanicsWithError(t, http.ErrAbortHandler.Error(), func() {
		serveThrough(httptest.NewRequest("GET", "/", nil), func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte("["))
			panic("bug")
		}, observe)
	})
	require.Contains(t, accessLog.String(), `" 500 1 `)
}

func TestStagesWorkWithMiddlewareThatWrapsTheWriter(t *testing.T) {
	observe, accessLog, _ := newObserveStage()
	authenticate := Authenticate(Authenticator{Authenticate: func(context.Context, string) (*authn.Client, error) {
		return &authn.Client{Name: "team"}, nil
	}}, nil)
	r := httptest.NewRequest("POST", "/", strings.NewReader("{}"))
	r.Header.Set("Accept-Encoding", "gzip")
	response := serveThrough(r, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, GetClient(r.Context()).Name)
	}, observe, chimiddleware.Compress(5), AllowHosts(Hosts{}), authenticate, ReadBody)
	require.Equal(t, "gzip", response.Header().Get("Content-Encoding"))
	require.Contains(t, accessLog.String(), "192.0.2.1 - team [")
}

func TestIdentifyTriesAuthorizationAndThenTheTokenHeader(t *testing.T) {
	authenticator := Authenticator{TokenHeader: "X-Token", Authenticate: func(_ context.Context, token string) (*authn.Client, error) {
		if !strings.HasPrefix(token, "tok") {
			return nil, authn.ErrUnauthenticated
		}
		return &authn.Client{Name: token}, nil
	}}
	for headers, expected := range map[[2]string]string{
		{}: "", {"bearer  tok "}: "tok", {"Basic dXNlcjp0b2sK"}: "tok", {"basic OnRvaw=="}: "tok", {"Basic tok"}: "", {"Token tok"}: "",
		{"", "tok2"}: "tok2", {"", "Bearer tok2"}: "tok2", {"Bearer tok", "tok2"}: "tok", {"Bearer other", "tok2"}: "tok2",
	} {
		r := httptest.NewRequest("GET", "/", nil)
		r.Header.Set("Authorization", headers[0])
		r.Header.Set("X-Token", headers[1])
		_, token, err := authenticator.Identify(r)
		require.Equal(t, []any{expected, expected == ""}, []any{token, err != nil}, headers)
	}
}

func TestReadBodyLimitsDeclaredAndChunkedBodies(t *testing.T) {
	for size, expected := range map[int]int{maxBodyBytes: 200, maxBodyBytes + 1: 413} {
		text := strings.Repeat(" ", size)
		for _, body := range []io.Reader{strings.NewReader(text), io.MultiReader(strings.NewReader(text))} {
			response := serveThrough(httptest.NewRequest("POST", "/", body), func(_ http.ResponseWriter, r *http.Request) {
				require.Len(t, getValue[requestBody](r.Context()), size)
			}, ReadBody)
			require.Equal(t, expected, response.Code)
		}
	}
}

func TestValidateBodyNormalizesSpellings(t *testing.T) {
	operation := getOperation(t, "listDirectory")
	body, err := validateBody([]byte("{ \"path\": \"/mnt\",\r\n\"filters\": [], \"query_options\": null }"), operation)
	require.NoError(t, err)
	require.JSONEq(t, `{"path":"/mnt","query-filters":[],"query-options":null}`, string(body))

	for text, expected := range map[string]string{
		`{"path":"/mnt","filters":[],"query-filters":[]}`: "both", `{"path":"/mnt/gr\udcfcn"}`: "not UTF-8", "{\"path\":\"/\xfc\"}": "not UTF-8", `[1]`: "object", ``: "not JSON",
	} {
		_, err := validateBody([]byte(text), operation)
		require.ErrorContains(t, err, expected, text)
	}
}

func TestHostAllowlist(t *testing.T) {
	loopback, public := Hosts{IsLoopback: true}, Hosts{Names: []string{"a.example"}}
	for host, expected := range map[string][2]bool{
		"LocalHost.:80": {true, true}, "[::1]:80": {true, true}, "192.0.2.1": {false, true}, "A.example:1": {false, true}, "b.example": {false, false},
	} {
		require.Equal(t, expected, [2]bool{loopback.isAllowed(host), public.isAllowed(host)}, host)
	}
	require.True(t, Hosts{}.isAllowed("b.example"))
}

func TestEachParameterValueHasOneParser(t *testing.T) {
	for text, expected := range map[string][2]string{
		"locked=TRUE%0D%0A&name__neq=a":            {"locked=true", "name__neq=a"},
		"id=a&id=b":                                {"id=a", "id=b"},
		"locked=Null&used.parsed__gt=1.5&limit=":   {"limit=", "locked=null&used.parsed__gt=1.5"},
		"sort=a&sort=b&select=c&select=d":          {"sort=a%2Cb", "select=c%2Cd"},
		`extra.properties=["a","b"]`:               {"extra.properties=a%2Cb", ""},
		`extra.properties=null&extra.flat="False"`: {"extra.flat=false", ""},
	} {
		parameters, err := url.ParseQuery(text)
		require.NoError(t, err)
		declared, undeclared := splitParameters(parameters, getOperation(t, "listDatasets"))
		require.Equal(t, expected, [2]string{declared.Encode(), undeclared.Encode()}, text)
	}
	_, undeclared := splitParameters(url.Values{"sort": {"a", "b"}, "fields": {"c", "d"}}, getOperation(t, "listDirectory"))
	require.Equal(t, url.Values{"sort": {"a,b"}, "fields": {"c,d"}}, undeclared)
	declared, undeclared := splitParameters(url.Values{"_": {"1"}, "name": {"a"}}, getOperation(t, "getDataset"))
	require.Empty(t, declared)
	require.Empty(t, undeclared)
}
