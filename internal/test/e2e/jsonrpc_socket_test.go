package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

// socketTimeout ends the wait for a message that must arrive. It is no measure of speed.
const socketTimeout = 60 * time.Second

func enableJSONRPC(s *app.Settings) { s.JSONRPC, s.Allow.Routes = true, resource.ListRoutes(false) }

// socket is a JSON-RPC client of the facade. It reads only when a test waits for a message.
type socket struct {
	t             tester
	conn          *websocket.Conn
	notifications []rpcMessage // that arrived before a response
}

type rpcMessage struct {
	t    tester
	text string

	ID, Result, Params json.RawMessage
	Method             string
	Error              *struct {
		Code    int
		Message string
		Data    struct {
			Error           int
			Errname, Reason string
		}
	}
}

// upgrade returns the status of the upgrade request, and a socket if that is 101.
func (f *facade) upgrade(path string) (*socket, int) {
	f.t.Helper()
	header := http.Header{}
	for i := 0; i < len(f.headers); i += 2 {
		header.Set(f.headers[i], f.headers[i+1])
	}
	options := &websocket.DialOptions{HTTPClient: f.client, HTTPHeader: header, Host: header.Get("Host")}
	conn, received, err := websocket.Dial(context.Background(), f.url+path, options) //nolint:bodyclose // Dial closes it
	require.NotNil(f.t, received, err)
	if err != nil {
		return nil, received.StatusCode
	}
	conn.SetReadLimit(-1)
	f.t.Cleanup(func() { _ = conn.CloseNow() })
	return &socket{t: f.t, conn: conn}, received.StatusCode
}

func (f *facade) openSocket() *socket {
	f.t.Helper()
	s, status := f.upgrade("/api/current")
	require.Equal(f.t, http.StatusSwitchingProtocols, status)
	return s
}

func (f *facade) logIn(token string) *socket {
	f.t.Helper()
	s := f.openSocket()
	s.call("auth.login_with_api_key", jsonText(token)).requireJSON("true")
	return s
}

func (s *socket) sendText(text string) {
	s.t.Helper()
	require.NoError(s.t, s.conn.Write(context.Background(), websocket.MessageText, []byte(text)))
}

// send takes the JSON of the parameters without their brackets. Every request has the id 0.
func (s *socket) send(method, params string) {
	s.t.Helper()
	s.sendText(`{"jsonrpc":"2.0","id":0,"method":` + jsonText(method) + `,"params":[` + params + `]}`)
}

func (s *socket) readMessage() (rpcMessage, error) {
	ctx, cancel := context.WithTimeout(context.Background(), socketTimeout)
	defer cancel()
	_, text, err := s.conn.Read(ctx)
	if err != nil {
		return rpcMessage{}, err
	}
	m := rpcMessage{t: s.t, text: string(text)}
	return m, json.Unmarshal(text, &m)
}

func (s *socket) readResponse() rpcMessage {
	s.t.Helper()
	for {
		m, err := s.readMessage()
		require.NoError(s.t, err)
		if m.Method == "" {
			return m
		}
		s.notifications = append(s.notifications, m)
	}
}

func (s *socket) call(method, params string) rpcMessage {
	s.t.Helper()
	s.send(method, params)
	return s.readResponse()
}

func (s *socket) subscribe(collection string) (id string) {
	s.t.Helper()
	return decode[string](s.t, s.call("core.subscribe", jsonText(collection)).requireResult().body)
}

func (s *socket) readNotification() (m rpcMessage) {
	s.t.Helper()
	if len(s.notifications) > 0 {
		m, s.notifications = s.notifications[0], s.notifications[1:]
		return m
	}
	m, err := s.readMessage()
	require.NoError(s.t, err)
	require.NotEmpty(s.t, m.Method, m.text)
	return m
}

type rpcEvent struct {
	Msg, Collection string
	ID              any
	Fields          object
}

func (s *socket) readEvent() rpcEvent {
	s.t.Helper()
	m := s.readNotification()
	require.Equal(s.t, "collection_update", m.Method, m.text)
	return decode[rpcEvent](s.t, string(m.Params))
}

// requireEvent checks the next notification, so it also proves that no other one preceded it.
func (s *socket) requireEvent(change string, id any) (fields object) {
	s.t.Helper()
	e := s.readEvent()
	require.Equal(s.t, change+" "+jsonText(id), e.Msg+" "+jsonText(e.ID))
	return e.Fields
}

// requireClose checks that the next frame closes the socket.
func (s *socket) requireClose(code websocket.StatusCode, substring string) {
	s.t.Helper()
	m, err := s.readMessage()
	closed, ok := errors.AsType[websocket.CloseError](err)
	require.True(s.t, ok, "message %.300s, error %v", m.text, err)
	require.Equal(s.t, code, closed.Code, closed.Reason)
	require.Contains(s.t, closed.Reason, substring)
}

// requireResult returns the result as if it were an HTTP response, for that type's assertions.
func (m rpcMessage) requireResult() response {
	m.t.Helper()
	require.Nil(m.t, m.Error, m.text)
	return response{t: m.t, status: http.StatusOK, body: string(m.Result)}
}

func (m rpcMessage) requireJSON(result string) {
	m.t.Helper()
	m.requireResult().requireJSON(result)
}

func (m rpcMessage) names() []string {
	m.t.Helper()
	return m.requireResult().names()
}

func (m rpcMessage) requireError(code, errno int, substring string) {
	m.t.Helper()
	require.NotNil(m.t, m.Error, "%.300s", m.text)
	require.Equal(m.t, []int{code, errno}, []int{m.Error.Code, m.Error.Data.Error}, m.text)
	require.Contains(m.t, m.Error.Message+" "+m.Error.Data.Reason, substring)
}

func (m rpcMessage) requireNotAuthorized() {
	m.t.Helper()
	m.requireError(-32001, 13, "[EACCES] Not authorized")
}

func (m rpcMessage) requireNotAuthenticated() {
	m.t.Helper()
	m.requireError(-32001, 207, "[ENOTAUTHENTICATED] Not authenticated")
}
