package jsonrpc

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/accesslog"
	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

// testSocket is a client of a server without a service, on an in-memory network. It must be in a synctest bubble.
type testSocket struct {
	t           *testing.T
	conn        *websocket.Conn
	clientsPath string
}

func formatClients(extraLines string) string {
	return fmt.Sprintf("clients:\n  - name: a\n    token_sha256: %x\n%s", sha256.Sum256([]byte("token")), extraLines)
}

func openTestSocket(t *testing.T, clientsContent string) *testSocket {
	path := filepath.Join(t.TempDir(), "clients.yaml")
	require.NoError(t, os.WriteFile(path, []byte(clientsContent), 0o600))
	instance, err := resource.NewInstanceScope(policy.Grant{})
	require.NoError(t, err)
	clients, err := authn.Open(path, instance, zap.NewNop())
	require.NoError(t, err)
	go clients.Watch(t.Context())

	server := New(Config{
		Authenticator: middleware.Authenticator{Authenticate: clients.Authenticate}, Clients: clients, Log: zap.NewNop(),
		Recorder: &accesslog.Recorder{Output: io.Discard, RedactKey: strings.Clone},
	})
	t.Cleanup(server.Close)
	router := chi.NewRouter()
	server.Register(router)
	options := &websocket.DialOptions{HTTPClient: httptest.NewTestServer(t, router).Client()}
	conn, _, err := websocket.Dial(t.Context(), "ws://example.com/api/current", options) //nolint:bodyclose // Dial closes it
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	return &testSocket{t, conn, path}
}

func (s *testSocket) requireResult(method, params, expected string) {
	s.t.Helper()
	request := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":[%s]}`, method, params)
	require.NoError(s.t, s.conn.Write(context.Background(), websocket.MessageText, []byte(request)))
	_, response, err := s.conn.Read(context.Background())
	require.NoError(s.t, err)
	require.Equal(s.t, `{"jsonrpc":"2.0","result":`+expected+`,"id":1}`, string(response))
}

// waitForClose returns how long the server took to close the socket with code 1008.
func (s *testSocket) waitForClose(reason string) time.Duration {
	s.t.Helper()
	startedAt := time.Now()
	_, _, err := s.conn.Read(context.Background())
	closed, _ := errors.AsType[websocket.CloseError](err)
	require.Equal(s.t, websocket.StatusPolicyViolation, closed.Code, err)
	require.Contains(s.t, closed.Reason, reason)
	return time.Since(startedAt)
}

func TestCallsDoNotExtendTheLoginTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openTestSocket(t, formatClients(""))
		time.Sleep(loginTimeout - time.Second)
		s.requireResult("core.ping", ``, `"pong"`)
		s.requireResult("auth.login_with_api_key", `"wrong"`, `false`)
		require.Equal(t, time.Second, s.waitForClose("no login within 30s"))
	})
}

func TestLoginTimeoutAppliesOnlyWithoutScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		anonymous := openTestSocket(t, "anonymous: {routes: [pool]}\n"+formatClients(""))
		s := openTestSocket(t, formatClients(""))
		s.requireResult("auth.login_with_api_key", `"token"`, `true`)
		time.Sleep(2 * loginTimeout)
		anonymous.requireResult("core.ping", ``, `"pong"`)
		s.requireResult("auth.logout", ``, `true`)
		require.Equal(t, loginTimeout, s.waitForClose("no login"))
	})
}

func TestRevocationTakesEffectWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openTestSocket(t, formatClients(""))
		s.requireResult("auth.login_with_api_key", `"token"`, `true`)
		require.NoError(t, os.WriteFile(s.clientsPath, []byte("clients: []\n"), 0o600))
		require.Less(t, s.waitForClose("revoked"), time.Second)
	})
}

func TestSocketClosesWhenItsTokenExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openTestSocket(t, formatClients("    expires: "+time.Now().Add(time.Minute).Format(time.RFC3339)+"\n"))
		s.requireResult("auth.login_with_api_key", `"token"`, `true`)
		require.Equal(t, time.Minute, s.waitForClose("expired"))
	})
}
