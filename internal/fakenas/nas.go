// Package fakenas is the simulated NAS of the demo, the tests and the benchmark. It follows transcripts
// of TrueNAS's middleware, and its source where they have no case. It shares no code with the facade's client.
package fakenas

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// NAS is a running simulator. Its methods are safe for concurrent use, also from State.OnCall.
type NAS struct {
	tlsConfig *tls.Config // nil for plain HTTP
	storage   *storage

	// eventMu is held from a mutation until its events are written, so that both have the same order.
	eventMu       sync.Mutex
	delayedEvents *[]event // collects the events while DelayEvents runs; guarded by eventMu

	stallCount atomic.Int64 // calls of StallConnections

	mu           sync.Mutex // acquired before storage.mu
	addr         string
	state        State // without Fixture, which storage owns
	callLog      CallLog
	inFlight     int
	eventLoop    eventLoop
	rateLimitLog map[string][]time.Time // by method
	sessions     map[*session]bool
	connections  map[net.Conn]bool // those that are not WebSockets
	pending      pendingFaults
	stop         func() // nil while the NAS is down
	portHolder   [2]net.Conn
}

// New returns a NAS that is down until Start. It has a self-signed certificate, unless plain is true.
func New(release Release, fixture Fixture, plain bool) *NAS {
	n := &NAS{
		addr: "127.0.0.1:0", state: State{Release: release, Key: Key}, storage: newStorage(release, fixture),
		callLog: CallLog{Count: map[string]int{}}, rateLimitLog: map[string][]time.Time{},
		sessions: map[*session]bool{}, connections: map[net.Conn]bool{},
	}
	if !plain {
		n.tlsConfig = &tls.Config{Certificates: []tls.Certificate{SelfSigned()}}
	}
	return n
}

// Start listens on loopback. After Stop, it uses the same port as before.
func (n *NAS) Start() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	listener, err := net.Listen("tcp", n.addr)
	if err != nil {
		return err
	}
	if n.addr = listener.Addr().String(); n.portHolder[0] == nil {
		if err := n.holdPort(listener); err != nil {
			_ = listener.Close()
			return err
		}
	}
	listener = stallableListener{listener, n}
	if n.tlsConfig != nil {
		listener = tls.NewListener(listener, n.tlsConfig)
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: n, BaseContext: func(net.Listener) context.Context { return ctx }, ConnState: n.trackConnection,
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // returns after server.Close
	n.stop = func() {
		_ = server.Close()
		cancel()
		serving.Wait()
	}
	return nil
}

// holdPort keeps a connection to listener for as long as n exists. The kernel then assigns the port to no
// other listener while the NAS is down, so clients get ECONNREFUSED and do not reach another test's server.
func (n *NAS) holdPort(listener net.Listener) (err error) {
	if n.portHolder[0], err = net.Dial("tcp", n.addr); err == nil {
		n.portHolder[1], err = listener.Accept()
	}
	return err
}

// Stop closes the listener and every connection, without a close handshake.
func (n *NAS) Stop() {
	n.mu.Lock()
	stop := n.stop
	n.stop = nil
	n.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// URL is the NAS's base URL. It is valid after the first Start.
func (n *NAS) URL() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.tlsConfig == nil {
		return "http://" + n.addr
	}
	return "https://" + n.addr
}
