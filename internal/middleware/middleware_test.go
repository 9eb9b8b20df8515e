package middleware

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/spec"
)

func getOperation(t testing.TB, operationID string) *spec.Operation {
	contract, err := spec.Load()
	require.NoError(t, err)
	return contract.Operations[operationID]
}

// runStage returns the stage's error, or nil if it called the next one.
func runStage(newStage func(ErrorWriter) func(http.Handler) http.Handler, state *State, r *http.Request) error {
	err := errors.New("the stage neither failed nor continued")
	state.ResponseWriter, state.request = httptest.NewRecorder(), r
	next := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { err = nil })
	newStage(func(_ http.ResponseWriter, cause error) { err = cause })(next).ServeHTTP(state, r)
	return err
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

func TestAuthenticateTakesBearerTokenOrBasicPassword(t *testing.T) {
	for header, expected := range map[string]string{"": "", "bearer  tok ": "tok", "Basic dXNlcjp0b2sK": "tok", "basic OnRvaw==": "tok", "Basic tok": "", "Token tok": ""} {
		r := httptest.NewRequest("GET", "/", nil)
		r.Header.Set("Authorization", header)
		err := runStage(func(writeError ErrorWriter) func(http.Handler) http.Handler {
			return Authenticate(func(_ context.Context, token string) (*authn.Client, error) {
				require.Equal(t, expected, token, header)
				return nil, authn.ErrUnauthenticated
			}, nil, writeError)
		}, &State{}, r)
		require.ErrorIs(t, err, authn.ErrUnauthenticated)
	}
}

func TestAuthorizeRouteDeniesUnlessGranted(t *testing.T) {
	instance, err := policy.NewInstanceScope(policy.Grant{Routes: []string{"a", "b"}}, []string{"a", "b", "c"}, []string{"a"})
	require.NoError(t, err)
	scope, err := instance.Narrow(policy.Grant{})
	require.NoError(t, err)
	for _, c := range []struct {
		route    *Route
		client   string
		expected error
	}{
		{&Route{Name: "a"}, "named", nil}, {&Route{Name: "b"}, "named", ErrRouteNotGranted}, {&Route{Name: "b"}, "", authn.ErrUnauthenticated},
		{&Route{Name: "c"}, "named", ErrRouteNotExposed}, {nil, "named", ErrRouteNotExposed},
	} {
		stage := func(writeError ErrorWriter) func(http.Handler) http.Handler {
			return AuthorizeRoute(instance, writeError)
		}
		require.Equal(t, c.expected, runStage(stage, &State{Route: c.route, client: &authn.Client{Name: c.client, Scope: scope}}, httptest.NewRequest("GET", "/", nil)))
	}
}

func TestReadBodyLimitsDeclaredAndChunkedBodies(t *testing.T) {
	for size, expected := range map[int]error{maxBodyBytes: nil, maxBodyBytes + 1: ErrBodyTooLarge} {
		text := strings.Repeat(" ", size)
		for _, body := range []io.Reader{strings.NewReader(text), io.MultiReader(strings.NewReader(text))} {
			require.Equal(t, expected, runStage(ReadBody, &State{}, httptest.NewRequest("POST", "/", body)))
		}
	}
}

func TestQueueRejectsClientPastItsShare(t *testing.T) {
	var errs []error
	var stage http.Handler
	depth := 0
	sendRequest := func(client string) {
		r := httptest.NewRequest("GET", "/", nil)
		stage.ServeHTTP(&State{request: r, client: &authn.Client{ShareKey: client}}, r)
	}
	// Each admitted request sends the next one, so all are in progress at once.
	stage = AdmitToQueue(func(_ http.ResponseWriter, err error) {
		if errs = append(errs, err); len(errs) == 1 {
			sendRequest("b")
		}
	})(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		GetState(r.Context()).ParseSlot.Release()
		if depth++; GetState(r.Context()).ShareKey() == "a" {
			sendRequest("a")
		}
	}))
	sendRequest("a")
	require.Equal(t, []error{fairshare.ErrOverShare}, errs)
	require.Equal(t, maxQueuedRequests*3/4+1, depth)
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

func TestValidateBodyNormalizesSpellings(t *testing.T) {
	route := &Route{Operation: getOperation(t, "listDirectory")}
	r := httptest.NewRequest("POST", "/", nil)
	require.NoError(t, runStage(ValidateBody, &State{Route: route, body: []byte("\ufeff{ \"path\": \"/mnt\",\r\n\"filters\": [], \"query_options\": null }\n")}, r))
	body, err := io.ReadAll(r.Body)
	require.NoError(t, err)
	require.JSONEq(t, `{"path":"/mnt","query-filters":[],"query-options":null}`, string(body))

	for text, expected := range map[string]string{
		`{"path":"/mnt","filters":[],"query-filters":[]}`: "both", `{"path":"/mnt/gr\udcfcn"}`: "not UTF-8", "{\"path\":\"/\xfc\"}": "not UTF-8", `[1]`: "object", ``: "not JSON",
	} {
		require.ErrorContains(t, runStage(ValidateBody, &State{Route: route, body: []byte(text)}, r), expected, text)
	}
}

// FuzzAccessLogField checks that no text ends its field, and compares hideCredentials with a regular expression.
func FuzzAccessLogField(f *testing.F) {
	for _, seed := range []string{"/?auth_token=a&b=token= c", "AUTH_TOKEN%3Dabc", "%74o%256ben=x", "a\"\n\xff", "tnf_ABCDEFGHIJKLMNOPQRSTUVWXYZ", "tok%65n=", "%25"} {
		f.Add(seed)
	}
	var markers []string
	for _, marker := range []string{"token=", "tnf_"} {
		pattern := ""
		for _, lower := range strings.Split(marker, "") {
			upper := strings.ToUpper(lower)
			pattern += fmt.Sprintf("(?:[%s%s]|%%(?:25)*(?i:%x|%x))", lower, upper, lower, upper)
		}
		markers = append(markers, pattern)
	}
	reference := regexp.MustCompile("(" + strings.Join(markers, "|") + ")[^& ]*")
	log := &AccessLog{RedactKey: func(text string) string { return text }}
	f.Fuzz(func(t *testing.T, text string) {
		require.Regexp(t, `^([ !#-\[\]-~]|\\["\\]|\\x[0-9a-f]{2})*$`, string(log.appendField(nil, text)))
		require.Equal(t, reference.ReplaceAllString(text, "${1}[hidden]"), hideCredentials(text))
	})
}
