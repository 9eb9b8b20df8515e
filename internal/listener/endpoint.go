// Package listener serves HTTP/1.1 with a limit on the number of connections.
package listener

import (
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
)

const (
	// MaxConnections also bounds the requests in progress and their headers' memory, since HTTP/2 is off.
	MaxConnections = 1152
	// MaxHeaderBytes has room for a JWT of 200 groups, and the copies of it that oauth2-proxy forwards.
	MaxHeaderBytes = 128 << 10
	// WriteTimeout is the time that a client has to read a response, or each MiB of a large one.
	WriteTimeout = 30 * time.Second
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
	if tlsConfig != nil {
		socket = tls.NewListener(socket, tlsConfig)
	}
	table := newConnectionTable(MaxConnections, log)
	server := &http.Server{
		ReadHeaderTimeout:            10 * time.Second,
		ReadTimeout:                  20 * time.Second,
		WriteTimeout:                 WriteTimeout,
		IdleTimeout:                  75 * time.Second, // longer than that of most proxies, so that they close first
		MaxHeaderBytes:               MaxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     zap.NewStdLog(log),
		ConnContext:                  table.addConnection,
		ConnState:                    table.updateState,
	}
	server.RegisterOnShutdown(table.stop)
	return &Endpoint{Listener: socket, Server: server}, nil
}

// RenewWriteDeadline gives the client WriteTimeout from now. A handler that has waited calls it before it writes.
func RenewWriteDeadline(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(WriteTimeout)) // if it fails, so does the next write
}
