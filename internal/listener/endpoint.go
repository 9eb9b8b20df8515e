// Package listener accepts HTTP/1.1 connections, bounds their number and memory, and divides them
// fairly among client addresses.
package listener

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
)

const (
	// With HTTP/1.1 alone, the number of connections also bounds the number of requests.
	maxConnections = 2048
	// maxLargeConnections of them may have sent a request that costs more than smallRequestBytes.
	maxLargeConnections = 256
)

// Endpoint is a listener and the server for it. Set Server.Handler, then call Server.Serve(endpoint).
type Endpoint struct {
	net.Listener
	Server *http.Server
}

// Listen opens a TCP listener on addr. A nil tlsConfig means plain HTTP.
func Listen(addr string, tlsConfig *tls.Config, log *zap.Logger) (*Endpoint, error) {
	socket, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Endpoint{
		Listener: &fairListener{
			Listener:         socket,
			tlsConfig:        tlsConfig,
			connections:      newConnTable("connections", maxConnections, log),
			largeConnections: newConnTable("connections with large requests", maxLargeConnections, log),
		},
		Server: &http.Server{
			ReadHeaderTimeout:            10 * time.Second,
			ReadTimeout:                  20 * time.Second,
			IdleTimeout:                  75 * time.Second, // longer than that of most proxies, so that they close first
			MaxHeaderBytes:               32 << 10,
			DisableGeneralOptionsHandler: true,
			ErrorLog:                     zap.NewStdLog(log),
			ConnState:                    func(c net.Conn, state http.ConnState) { c.(serverConn).updateState(state) },
			ConnContext:                  func(ctx context.Context, c net.Conn) context.Context { return c.(serverConn).attachTo(ctx) },
		},
	}, nil
}

// serverConn is a *conn or a *tlsConn.
type serverConn interface {
	updateState(http.ConnState)
	attachTo(context.Context) context.Context
}

// fairListener admits a connection past the limit by evicting another.
type fairListener struct {
	net.Listener
	tlsConfig        *tls.Config
	connections      *connTable
	largeConnections *connTable
}

func (l *fairListener) Accept() (net.Conn, error) {
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := newConn(socket.(*net.TCPConn), l)
		if !l.connections.add(c) {
			continue
		}
		if l.tlsConfig != nil {
			return newTLSConn(c, l.tlsConfig), nil
		}
		return c, nil
	}
}
