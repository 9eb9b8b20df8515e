package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

const socketsFlag = "--listen.jsonrpc"

// socket is a JSON-RPC client of a facade or of the NAS.
type socket struct{ *websocket.Conn }

// dialSocket connects from 127.0.0.(1+addressIndex), since sockets without a login are limited by address.
// It connects to the NAS over TLS, without which TrueNAS revokes the key.
func (b *benchmarkTarget) dialSocket(ctx context.Context, addressIndex int) (socket, error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(1+addressIndex))}}
	transport := &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}
	origin := b.nas.URL()
	if b.name == directCall {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AddCert(b.nas.Certificate())
	} else {
		origin = "http://" + b.address
	}
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}
	conn, _, err := websocket.Dial(ctx, origin+"/api/current", options) //nolint:bodyclose // Dial closes it
	if err != nil {
		return socket{}, err
	}
	conn.SetReadLimit(-1)
	addCleanup(func() { _ = conn.CloseNow() }) // it may be closed already
	return socket{conn}, nil
}

// logIn returns a new socket of the client.
func (b *benchmarkTarget) logIn(clientIndex, addressIndex int) socket {
	s := must(b.dialSocket(context.Background(), addressIndex))
	if result := s.call("auth.login_with_api_key", fmt.Sprintf("[%q]", b.tokens[clientIndex])); string(result) != "true" {
		panic(fmt.Errorf("the login of client %d at %s returned %s", clientIndex, b.name, result))
	}
	return s
}

func formatCall(method, params string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

// sendCall returns the response, undecoded. The socket must have no event pending.
func (s socket) sendCall(method, params string) []byte {
	check(s.Write(context.Background(), websocket.MessageText, formatCall(method, params)))
	return s.readMessage()
}

// call is sendCall for a call that must succeed. It returns the result.
func (s socket) call(method, params string) jsontext.Value {
	var envelope struct {
		Result jsontext.Value `json:"result"`
	}
	message := s.sendCall(method, params)
	check(json.Unmarshal(message, &envelope))
	if envelope.Result == nil {
		panic(fmt.Errorf("%s with params=%.200s returned %.500s", method, params, message))
	}
	return envelope.Result
}

func (s socket) subscribeToDatasets() { s.call("core.subscribe", `["pool.dataset.query"]`) }

func (s socket) readMessage() []byte {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, message, err := s.Read(ctx)
	check(err)
	return message
}
