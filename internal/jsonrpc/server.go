// Package jsonrpc is the facade's JSON-RPC front end: TrueNAS's WebSocket API, reduced to reading. All
// data comes from service.Query, and no client's message reaches the NAS.
package jsonrpc

import (
	"context"
	"encoding/json/v2"
	"net/http"
	"strings"
	"sync"

	"github.com/coder/websocket"
	"github.com/go-chi/chi/v5"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/accesslog"
	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/responsecache"
	"github.com/truenas-facade/truenas-facade/internal/service"
	"github.com/truenas-facade/truenas-facade/internal/spec"
)

// apiVersions are those of TrueNAS 27.0. Each serves the shapes of openapi.yaml, whatever the NAS's release.
var apiVersions = []string{
	"v25.04.0", "v25.04.1", "v25.04.2",
	"v25.10.0", "v25.10.1", "v25.10.2", "v25.10.3", "v25.10.4", "v25.10.5",
	"v27.0.0",
}

// Config has the front end's dependencies.
type Config struct {
	Spec          *spec.Spec
	Service       *service.Service
	Responses     *responsecache.Cache
	Authenticator middleware.Authenticator
	Clients       *authn.File // nil if there is none, and any login succeeds
	Origins       []string    // --cors.origins
	Recorder      *accesslog.Recorder
	Log           *zap.Logger
}

// Server is safe for concurrent use.
type Server struct {
	config        Config
	acceptOptions websocket.AcceptOptions
	feeds         *feedSet

	sockets, anonymousSockets, calls *fairshare.Limiter

	mu         sync.Mutex // orders the start of a session and Close
	ctx        context.Context
	cancel     context.CancelCauseFunc
	goroutines sync.WaitGroup
}

// New returns a server, which must be closed.
func New(config Config) *Server {
	newLimiter := func(capacity, clientCapacity int) *fairshare.Limiter {
		return fairshare.New(fairshare.Config{Capacity: capacity, ClientCapacity: clientCapacity})
	}
	s := &Server{
		config:           config,
		sockets:          newLimiter(maxSockets, maxClientSockets),
		anonymousSockets: newLimiter(maxAnonymousSockets, maxClientAnonymousSockets),
		calls:            newLimiter(maxCalls, maxClientCalls),
	}
	s.feeds = &feedSet{server: s, comparisonSlots: make(chan struct{}, maxComparisons), byKey: map[feedKey]*feed{}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	for _, origin := range config.Origins {
		pattern := strings.ReplaceAll(origin, "[", `\[`) // an IPv6 address is no character class
		s.acceptOptions.OriginPatterns = append(s.acceptOptions.OriginPatterns, pattern)
	}
	return s
}

// Register adds the routes. They must be behind the Host allowlist, since an Origin that equals the Host is allowed.
func (s *Server) Register(router chi.Router) {
	for _, base := range []string{"/api/", "/truenas/api/"} {
		router.Get(base+"versions", serveVersions)
		router.Get(base+"current", s.serveUpgrade)
		for _, version := range apiVersions {
			router.Get(base+version, s.serveUpgrade)
		}
	}
}

// Close closes every socket with code 1001, and waits for the close handshakes, which take at most 10 s.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel(websocket.CloseError{Code: websocket.StatusGoingAway, Reason: "the facade is shutting down"})
	s.mu.Unlock()
	s.goroutines.Wait()
}

func serveVersions(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, apiVersions) // fails only if the client has gone
}

// serveUpgrade returns after the handshake, so the access log has the upgrade before the calls.
func (s *Server) serveUpgrade(w http.ResponseWriter, r *http.Request) {
	// A credential that is not valid counts as none: a proxy may have set it, and the client can still log in.
	_, token, _ := s.config.Authenticator.Identify(r)
	initial, err := s.authenticate(r.Context(), token)
	if err != nil { // it may be valid, so the anonymous scope would be a wrong result
		middleware.WriteError(w, r, err)
		return
	}
	if initial == nil {
		initial = s.getAnonymousIdentity(r.Context())
	}
	middleware.GetRecord(r.Context()).Client = initial.client
	from := peer{address: middleware.GetAddress(r)}
	if len(r.UserAgent()) <= maxUserAgentBytes { // a truncated one could end in a part of a credential
		from.userAgent = r.UserAgent()
	}
	releaseSocket, ok := s.acquireSocket(initial, from.address)
	if !ok {
		middleware.WriteError(w, r, errTooManySockets)
		return
	}
	conn, err := websocket.Accept(w, r, &s.acceptOptions) // it checks Origin, and writes its own errors
	if err != nil {
		releaseSocket()
		return
	}

	started := newSession(s, conn, from, initial, releaseSocket)
	s.mu.Lock()
	isClosed := s.ctx.Err() != nil
	if !isClosed {
		s.goroutines.Go(started.run)
	}
	s.mu.Unlock()
	if isClosed {
		started.run() // it only sends the close code
	}
}

// recoverPanic must be deferred. It confines a panic to the sockets that it concerns, as net/http does for a request.
func (s *Server) recoverPanic(closeSockets func(websocket.StatusCode, string)) {
	if cause := recover(); cause != nil {
		s.config.Log.Error("a JSON-RPC socket failed; please report this", zap.Any("panic", cause), zap.Stack("stack"))
		closeSockets(websocket.StatusInternalError, "the facade failed; see its log")
	}
}
