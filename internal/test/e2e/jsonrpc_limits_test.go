package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

func TestJSONRPCMessageLimits(t *testing.T) {
	t.Parallel()
	f, _ := startJSONRPCFacade(t, startNAS(t, "27", fakenas.Sample()))
	s := f.openSocket()
	const ping = `{"jsonrpc":"2.0","id":1,"method":"core.ping"}`
	s.sendText(ping + strings.Repeat(" ", 65536-len(ping)))
	s.readResponse().requireJSON(`"pong"`)
	s.sendText(ping + strings.Repeat(" ", 65537-len(ping)))
	s.requireClose(websocket.StatusMessageTooBig, "read limited")

	s = f.openSocket()
	require.NoError(t, s.conn.Write(context.Background(), websocket.MessageBinary, []byte(ping)))
	s.requireClose(websocket.StatusUnsupportedData, "text")
}

func TestJSONRPCCallLimitHitsOnlyTheExcessCall(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	releaseCalls := blockCalls(t, nas, isDatasetCall)
	f, _ := startJSONRPCFacade(t, nas)
	s := f.logIn("media")
	for range 20 {
		s.send("pool.dataset.query", ``)
	}
	s.call("pool.query", ``).requireError(-32000, 0, "Maximum number of concurrent calls (20)")
	s.call("core.ping", ``).requireJSON(`"pong"`)
	require.Equal(t, []string{"tank"}, f.logIn("media").call("pool.query", ``).names())

	// A client that stays at the limit is never over it.
	releaseCalls()
	for range 200 {
		require.Equal(t, mediaDatasets, s.readResponse().names())
		s.send("pool.dataset.query", ``)
	}
}

func TestJSONRPCLargeCallsCountMoreTowardTheClientLimit(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	releaseCalls := blockCalls(t, nas, isDatasetCall)
	f, _ := startJSONRPCFacade(t, nas)
	s := f.logIn("media")
	for range 16 { // each counts 32 times
		s.send("pool.dataset.query", strings.Repeat(" ", 62<<10))
	}
	s.call("pool.query", ``).requireError(-32000, 0, "limit=512 for one client")
	f.logIn("pools").call("pool.query", ``).requireResult()
	releaseCalls()
	for range 16 {
		require.Equal(t, mediaDatasets, s.readResponse().names())
	}
	s.call("pool.query", ``).requireResult()
}

func TestJSONRPCSubscriptionLimit(t *testing.T) {
	t.Parallel()
	f, _ := startJSONRPCFacade(t, startNAS(t, "27", fakenas.Sample()))
	s, id := f.logIn("media"), ""
	for range 100 {
		id = s.subscribe("pool.query")
	}
	s.call("core.subscribe", `"alert.list"`).requireError(-32001, 16, "limit=100")
	s.call("core.unsubscribe", jsonText(id)).requireJSON("null")
	s.subscribe("alert.list")
}

func TestJSONRPCSocketLimits(t *testing.T) {
	t.Parallel()
	content := "anonymous: {routes: [pool]}\nclients:\n" + mediaEntry + poolsEntry // so no socket has a login timeout
	f := startFacade(t, startNAS(t, "27", fakenas.Sample()), enableJSONRPC, clientsFile(writeFile(t, content)))
	var last *socket
	for range 256 {
		last = f.logIn("media")
	}
	_, status := f.as("media").upgrade("/api/current")
	require.Equal(t, 429, status)
	excess := f.openSocket()
	excess.send("auth.login_with_api_key", `"media"`)
	excess.requireClose(websocket.StatusTryAgainLater, "too many sockets")
	last.call("auth.login_with_api_key", `"media"`).requireJSON("true")

	require.NoError(t, last.conn.Close(websocket.StatusNormalClosure, ""))
	waitUntil(t, "the closed socket no longer counts", func() bool {
		_, status := f.as("media").upgrade("/api/current")
		return status == 101
	})

	// Sockets without a login displace neither a client's socket nor an HTTP request.
	for range 224 {
		f.openSocket()
	}
	_, status = f.upgrade("/api/current")
	require.Equal(t, 429, status)
	f.as("pools").openSocket().call("pool.query", ``).requireResult()
	f.as("media").get("pool").requireOK()
}

// Homepage opens a socket for each call.
func TestJSONRPCClosedSocketsDoNotCount(t *testing.T) {
	t.Parallel()
	f, _ := startJSONRPCFacade(t, startNAS(t, "27", fakenas.Sample()))
	for range 300 {
		s := f.logIn("pools")
		s.call("pool.query", ``).requireResult()
		require.NoError(t, s.conn.Close(websocket.StatusNormalClosure, ""))
	}
}

func TestJSONRPCLargeResultsArriveWhole(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "27", fakenas.Generate(300, 4, 1)), enableJSONRPC, cacheAll)
	expected := f.get("pool/dataset").requireOK().body
	require.Greater(t, len(expected), 1<<20)
	s := f.openSocket()
	for i := range 4 {
		s.sendText(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"pool.dataset.query"}`, i))
	}
	var ids []string
	for range 4 {
		m := s.readResponse()
		require.True(t, expected == m.requireResult().body)
		ids = append(ids, string(m.ID))
	}
	require.ElementsMatch(t, []string{"0", "1", "2", "3"}, ids)
}

func TestJSONRPCShutdownClosesSocketsCleanly(t *testing.T) {
	t.Parallel()
	f, _ := startJSONRPCFacade(t, startNAS(t, "27", fakenas.Sample()))
	sockets := []*socket{f.logIn("media"), f.openSocket()}
	sockets[0].subscribe("pool.dataset.query")
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		f.stop()
	}()
	for _, s := range sockets {
		s.requireClose(websocket.StatusGoingAway, "shutting down")
	}
	<-stopped
}
