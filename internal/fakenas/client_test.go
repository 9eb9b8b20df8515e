package fakenas

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// absenceTimeout is how long a test waits for something that must not happen.
const absenceTimeout = 200 * time.Millisecond

// testNAS is a started simulator with an HTTP client for it.
type testNAS struct {
	*NAS
	t      *testing.T
	client *http.Client
}

func startNAS(t *testing.T, releaseName string, fixture Fixture) *testNAS {
	release, found := FindRelease(releaseName)
	require.True(t, found, releaseName)
	nas := New(release, fixture, false)
	require.NoError(t, nas.Start())
	roots := x509.NewCertPool()
	roots.AddCert(nas.Certificate())
	client := &http.Client{
		Transport:     &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(func() { client.CloseIdleConnections(); nas.Stop() })
	return &testNAS{nas, t, client}
}

var loneSurrogate = regexp.MustCompile(`\\?\\udc[89a-f][0-9a-f]`)

// decode keeps lone surrogates distinct, as the text of their escape sequences.
func decode[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	text = loneSurrogate.ReplaceAllFunc(text, func(match []byte) []byte { return append([]byte(`\\`), bytes.TrimLeft(match, `\`)...) })
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}

type restResponse struct {
	status int
	header http.Header
	body   []byte
}

func (n *testNAS) sendREST(ctx context.Context, key, method, path string, body []byte) (restResponse, error) {
	request := must(http.NewRequestWithContext(ctx, method, n.URL()+path, bytes.NewReader(body)))
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := n.client.Do(request)
	if err != nil {
		return restResponse{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return restResponse{response.StatusCode, response.Header, text}, err
}

// callREST sends the default key. A body makes the request a POST.
func (n *testNAS) callREST(route string, body any) restResponse {
	n.t.Helper()
	response, err := n.sendREST(n.t.Context(), Key, choose(body == nil, "GET", "POST"), restPrefix+route, choose(body == nil, nil, marshal(body)))
	require.NoError(n.t, err)
	return response
}

// rpcClient reads in the background, so that it responds to pings.
type rpcClient struct {
	t         *testing.T
	conn      *websocket.Conn
	responses chan []byte // closed when the connection ends
	events    chan []byte
}

func (n *testNAS) dial() *rpcClient {
	conn, _, err := websocket.Dial(n.t.Context(), n.URL()+"/api/current", &websocket.DialOptions{HTTPClient: n.client}) //nolint:bodyclose // Dial closes it
	require.NoError(n.t, err)
	conn.SetReadLimit(-1)
	c := &rpcClient{n.t, conn, make(chan []byte, 100), make(chan []byte, 100)}
	n.t.Cleanup(func() { _ = conn.CloseNow() })
	go func() {
		defer close(c.responses)
		for {
			_, message, err := conn.Read(context.Background())
			if err != nil {
				return
			}
			choose(bytes.HasPrefix(message, []byte(`{"jsonrpc":"2.0","method"`)), c.events, c.responses) <- message
		}
	}()
	return c
}

func (n *testNAS) logIn() *rpcClient {
	c := n.dial()
	require.Equal(n.t, true, c.call(LoginWithAPIKey, Key)["result"])
	return c
}

func (c *rpcClient) sendMessage(message []byte) {
	require.NoError(c.t, c.conn.Write(c.t.Context(), websocket.MessageText, message))
}

func (c *rpcClient) send(method string, params ...any) {
	c.sendMessage(marshal(object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}

func (c *rpcClient) call(method string, params ...any) object {
	c.t.Helper()
	c.send(method, params...)
	return decode[object](c.t, <-c.responses)
}

func (c *rpcClient) requireResult(method string, params ...any) any {
	c.t.Helper()
	response := c.call(method, params...)
	require.Nil(c.t, response["error"])
	return response["result"]
}

func (c *rpcClient) requireError(reason, method string, params ...any) {
	c.t.Helper()
	require.Contains(c.t, string(marshal(c.call(method, params...)["error"])), reason)
}

// drainEvents returns the events received so far. The methods that send events return after they are read.
func (c *rpcClient) drainEvents() (events []event) {
	for len(c.events) > 0 {
		var message struct {
			Params event `json:"params"`
		}
		require.NoError(c.t, json.Unmarshal(<-c.events, &message))
		events = append(events, message.Params)
	}
	return events
}

func listNames(t *testing.T, list jsontext.Value) []string {
	names := []string{}
	for _, item := range decode[[]object](t, list) {
		names = append(names, item["name"].(string))
	}
	return names
}
