package truenas

import (
	"context"
	"crypto/tls"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

const (
	testKey     = "1-secret"
	testTimeout = time.Minute
)

var (
	queryParamNames = []string{"query-filters", "query-options"}
	poolQuery       = &Method{Name: "pool.query", HTTPMethod: "GET", Path: "/pool", Role: "POOL_READ", ParamNames: queryParamNames}
	datasetQuery    = &Method{Name: "pool.dataset.query", HTTPMethod: "GET", Path: "/pool/dataset", Role: "DATASET_READ", ParamNames: queryParamNames}
	listdir         = &Method{
		Name: "filesystem.listdir", HTTPMethod: "POST", Path: "/filesystem/listdir", Role: "FILESYSTEM_ATTRS_READ",
		ParamNames: append([]string{"path"}, queryParamNames...), Isolated: true,
	}
	poolRequest    = Request{Method: poolQuery, Params: []any{[]any{}, map[string]any{}}}
	datasetRequest = Request{Method: datasetQuery, Params: poolRequest.Params}
)

func newListdirRequest(path string) Request {
	return Request{Method: listdir, Params: []any{path, []any{}, map[string]any{}}}
}

func newBulkRequest(path string) Request {
	r := newListdirRequest(path)
	r.IsBulk = true
	return r
}

// fakeNAS is a scriptable NAS on an in-memory network, with the client under test. Listing
// /hang never returns, and listing /size/N returns a string of N bytes.
type fakeNAS struct {
	t      *testing.T
	client *Client
	logs   *observer.ObservedLogs

	mu              sync.Mutex
	protocol        Protocol
	apiVersions     string
	key             string
	secondKey       string                   // also valid, if it is not empty
	denied          []string                 // methods and collections
	delays          map[string]time.Duration // by method
	isMute          bool                     // sends no pongs, on new connections too
	onSubscribe     func(*fakeSession)       // runs after the response to core.subscribe
	intercept       func(http.ResponseWriter, *http.Request) (isHandled bool)
	sessions        []*fakeSession
	calls           []string
	events          []Event // guarded by client.events.mu
	keyRefusedCount int
}

type fakeSession struct {
	conn       *websocket.Conn
	slots      chan struct{}
	denied     []string // fixed at login
	subscribed []string
	isExpired  bool
	isSilent   bool // sends nothing, as if the network dropped its packets
}

func runWithNAS(t *testing.T, protocol Protocol, test func(*testing.T, *fakeNAS), options ...func(*Config)) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		n := &fakeNAS{t: t, logs: logs, protocol: protocol, apiVersions: `["v25.04.0"]`, key: testKey, delays: map[string]time.Duration{}}
		network := httptest.NewTestServer(t, n).Client().Transport.(*http.Transport)
		key, err := NewKey(testKey)
		require.NoError(t, err)
		config := Config{
			URL: &url.URL{Scheme: "https", Host: "nas.test"}, Key: key, API: Auto, TLS: &tls.Config{InsecureSkipVerify: true},
			Timeout: testTimeout, MaxResponseBytes: 4 << 20, Log: zap.New(core), ProbeRequests: []Request{poolRequest},
			OnKeyRefused: func() { n.update(func() { n.keyRefusedCount++ }) },
			dialContext: func(ctx context.Context, protocol, address string) (net.Conn, error) {
				conn, err := network.DialTLSContext(ctx, protocol, address)
				return conn.(*tls.Conn).NetConn(), err
			},
		}
		for _, option := range options {
			option(&config)
		}
		n.client = New(config)
		defer n.client.Close()
		n.client.Subscribe(datasetQuery.Name, datasetQuery.Role, func(event Event) { n.events = append(n.events, event) })
		test(t, n)
	})
}

// withRarePings makes hours of fake time cheap.
func withRarePings(config *Config) { config.PingInterval = time.Hour }

func runWithBothProtocols(t *testing.T, test func(*testing.T, *fakeNAS), options ...func(*Config)) {
	for _, protocol := range []Protocol{REST, JSONRPC} {
		t.Run(string(protocol), func(t *testing.T) { runWithNAS(t, protocol, test, options...) })
	}
}

func (n *fakeNAS) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

func (n *fakeNAS) countCalls(method string) (count int) {
	synctest.Wait()
	n.update(func() {
		for _, name := range n.calls {
			if name == method {
				count++
			}
		}
	})
	return count
}

func (n *fakeNAS) countLogins() int { return n.countCalls("auth.login_with_api_key") }

func (n *fakeNAS) countSessions() (count int) {
	synctest.Wait()
	n.update(func() { count = len(n.sessions) })
	return count
}

// takeEvents returns the events that the client has delivered since the last call.
func (n *fakeNAS) takeEvents() []Event {
	synctest.Wait()
	n.client.events.mu.Lock()
	defer n.client.events.mu.Unlock()
	events := n.events
	n.events = nil
	return events
}

func (n *fakeNAS) sendEvent(id string) {
	n.sendNotification("collection_update", fmt.Sprintf(`{"msg": "removed", "collection": "pool.dataset.query", "id": %q}`, id))
}

// sendNotification sends to the sessions that have subscribed to the datasets.
func (n *fakeNAS) sendNotification(method, params string) {
	n.update(func() {
		for _, s := range n.sessions {
			if slices.Contains(s.subscribed, datasetQuery.Name) {
				s.write(`{"jsonrpc": "2.0", "method": %q, "params": %s}`, method, params)
			}
		}
	})
}

func (n *fakeNAS) dropConnections() {
	n.update(func() {
		for _, s := range n.sessions {
			_ = s.conn.CloseNow()
		}
	})
}

func (n *fakeNAS) silenceSessions() {
	n.update(func() {
		for _, s := range n.sessions {
			s.isSilent = true
		}
	})
}

func (n *fakeNAS) callWithTimeout(r Request, timeout time.Duration) (result string, failure *Error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_, err := n.client.Call(ctx, r, func(decoder *jsontext.Decoder) error {
		value, err := decoder.ReadValue()
		result = string(value)
		return err
	})
	if errors.Is(err, context.Canceled) { // the test has ended
		return "", errClosed
	}
	if err != nil {
		return "", err.(*Error) //nolint:errorlint // Call does not wrap
	}
	return result, nil
}

func (n *fakeNAS) call(r Request) *Error {
	_, err := n.callWithTimeout(r, testTimeout)
	return err
}

// startCall returns after r has reached the NAS or a queue.
func (n *fakeNAS) startCall(r Request, timeout time.Duration) <-chan *Error {
	done := make(chan *Error, 1)
	go func() {
		_, err := n.callWithTimeout(r, timeout)
		done <- err
	}()
	synctest.Wait()
	return done
}

func requireKind(t *testing.T, expected ErrorKind, err *Error) {
	t.Helper()
	require.NotNil(t, err)
	require.Equal(t, expected, err.Kind, err.Error())
}

// runMethod returns false if ctx ends first.
func (n *fakeNAS) runMethod(ctx context.Context, method, path string) (result string, ok bool) {
	var delay time.Duration
	n.update(func() { delay = n.delays[method] })
	if path == "/hang" {
		delay = 1000 * time.Hour
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return "", false
	}
	var size int
	if _, err := fmt.Sscanf(path, "/size/%d", &size); err == nil {
		return `"` + strings.Repeat("x", size-2) + `"`, true
	}
	return "[]", true
}

// isValidKey needs mu.
func (n *fakeNAS) isValidKey(key string) bool {
	return key != "" && (key == n.key || key == n.secondKey)
}

func (n *fakeNAS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	protocol, apiVersions, denied, intercept := n.protocol, n.apiVersions, n.denied, n.intercept
	isAuthenticated := n.isValidKey(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	n.mu.Unlock()
	switch {
	case intercept != nil && intercept(w, r):
	case r.URL.Path == "/api/versions" && protocol == REST:
		http.Redirect(w, r, "/ui/", http.StatusFound)
	case r.URL.Path == "/api/versions":
		_, _ = io.WriteString(w, apiVersions)
	case r.URL.Path == "/api/current":
		n.serveWebSocket(w, r)
	case protocol == JSONRPC:
		http.NotFound(w, r)
	case !isAuthenticated:
		http.Error(w, "Invalid API key", http.StatusUnauthorized)
	default:
		methods := []*Method{poolQuery, datasetQuery, listdir}
		method := methods[slices.IndexFunc(methods, func(m *Method) bool { return restBasePath+m.Path == r.URL.Path })].Name
		var body struct {
			Path string `json:"path"`
		}
		_ = json.UnmarshalRead(r.Body, &body)
		n.update(func() { n.calls = append(n.calls, method) })
		if slices.Contains(denied, method) {
			w.WriteHeader(http.StatusForbidden)
		} else if result, ok := n.runMethod(r.Context(), method, body.Path); ok {
			_, _ = io.WriteString(w, result)
		}
	}
}

func (s *fakeSession) write(format string, args ...any) {
	_ = s.conn.Write(context.Background(), websocket.MessageText, fmt.Appendf(nil, format, args...))
}

func (n *fakeNAS) serveWebSocket(w http.ResponseWriter, r *http.Request) {
	s := &fakeSession{slots: make(chan struct{}, maxConcurrentCalls)}
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{OnPingReceived: func(context.Context, []byte) (sendPong bool) {
		n.update(func() { sendPong = !n.isMute && !s.isSilent })
		return sendPong
	}})
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // the session has ended
	s.conn = conn
	n.update(func() { n.sessions, s.denied = append(n.sessions, s), n.denied })
	defer n.update(func() {
		n.sessions = slices.DeleteFunc(n.sessions, func(other *fakeSession) bool { return other == s })
	})
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for {
		_, data, err := conn.Read(ctx)
		if err != nil {
			return
		}
		go n.serveCall(ctx, s, data)
	}
}

func (n *fakeNAS) serveCall(ctx context.Context, s *fakeSession, data []byte) {
	var request struct {
		ID     int    `json:"id"`
		Method string `json:"method"`
		Params []any  `json:"params"`
	}
	_ = json.Unmarshal(data, &request)
	param, _ := append(request.Params, nil)[0].(string)
	n.update(func() { n.calls = append(n.calls, request.Method) })
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return
	}
	result, ok := n.runMethod(ctx, request.Method, param)
	if !ok {
		return
	}
	n.mu.Lock()
	reason, onSubscribe := "", n.onSubscribe
	switch {
	case s.isSilent:
		n.mu.Unlock()
		return
	case s.isExpired:
		reason = "[EACCES] Session is expired"
	case slices.Contains(s.denied, request.Method), slices.Contains(s.denied, param):
		reason = "[EACCES] Not authorized"
	case request.Method == "auth.login_with_api_key":
		result = fmt.Sprint(n.isValidKey(param))
	case request.Method == "auth.me":
		result = fmt.Sprintf(`{"privilege": {"roles": {"$set": ["ALL_EXCEPT %s"]}}}`, s.denied)
	case request.Method == "core.subscribe":
		s.subscribed = append(s.subscribed, param)
	}
	n.mu.Unlock()
	if reason != "" {
		s.write(`{"jsonrpc": "2.0", "error": {"code": -32001, "data": {"error": 13, "reason": %q}}, "id": %d}`, reason, request.ID)
		return
	}
	s.write(`{"jsonrpc": "2.0", "result": %s, "id": %d}`, result, request.ID)
	if request.Method == "core.subscribe" && onSubscribe != nil {
		onSubscribe(s)
	}
}
