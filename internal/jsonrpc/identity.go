package jsonrpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/truenas-facade/truenas-facade/internal/apierror"
	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/service"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// identity is who a socket acts as. It is immutable.
type identity struct {
	token  string        // empty before a login, and without a clients file
	client *authn.Client // nil before a login, unless there is an anonymous scope
}

// getName is empty for an anonymous client.
func (i *identity) getName() string {
	if i.client == nil {
		return ""
	}
	return i.client.Name
}

func (i *identity) toClient(address string) service.Client {
	return service.Client{Client: cmp.Or(i.client, &authn.Client{}), Address: address}
}

// getScope returns the scope on route, or nil if the route is denied.
func (i *identity) getScope(route string) *policy.Scope {
	if i.client == nil {
		return nil
	}
	return i.client.Scope.ForRoute(route)
}

// hasScope reports whether the identity sees on route what scope sees.
func (i *identity) hasScope(route string, scope *policy.Scope) bool {
	current := i.getScope(route)
	return current != nil && current.ID() == scope.ID()
}

// getAnonymousIdentity returns the identity of a socket before a login.
func (s *Server) getAnonymousIdentity(ctx context.Context) *identity {
	client, _ := s.config.Authenticator.Authenticate(ctx, "") // nil if a clients file has no anonymous entry
	return &identity{client: client}
}

// authenticate returns the identity of token, or nil if token is not valid. Unlike an HTTP request,
// a login does not fall back to the anonymous scope.
func (s *Server) authenticate(ctx context.Context, token string) (*identity, error) {
	if s.config.Clients == nil {
		return s.getAnonymousIdentity(ctx), nil
	}
	token = strings.Clone(strings.TrimSpace(token))
	client, err := s.config.Clients.Authenticate(ctx, token)
	switch {
	case errors.Is(err, authn.ErrUnauthenticated), errors.Is(err, authn.ErrNoMatchingClaim):
		return nil, nil
	case err != nil:
		return nil, err
	case client.Name == "":
		return nil, nil
	}
	return &identity{token: token, client: client}, nil
}

var errTooManySockets = &apierror.Error{
	Status: http.StatusTooManyRequests, Errno: truenas.EBUSY, RetryAfter: 1,
	Message: fmt.Sprintf("too many sockets: limit=%d for one client, %d in all; without a login %d and %d",
		maxClientSockets, maxSockets, maxClientAnonymousSockets, maxAnonymousSockets),
}

// acquireSocket counts a socket toward the limit that applies to its owner.
func (s *Server) acquireSocket(owner *identity, address string) (release func(), ok bool) {
	limiter := s.sockets
	if owner.token == "" && s.config.Clients != nil {
		limiter = s.anonymousSockets
	}
	return limiter.TryAcquire(owner.toClient(address).ShareID(), 1)
}

// changeIdentity applies a login or a logout.
func (s *session) changeIdentity(next *identity) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releaseSocket()
	release, ok := s.server.acquireSocket(next, s.peer.address)
	if !ok {
		s.close(websocket.StatusTryAgainLater, errTooManySockets.Error())
		return
	}
	s.releaseSocket = release
	s.identity = next
	s.rescopeSubscriptions()
	signal(s.identityChanged)
}

// watchIdentity verifies the credential again whenever the clients file changes or the credential
// expires, and enforces loginTimeout. It writes nothing, so a client cannot delay it by not reading.
func (s *session) watchIdentity() {
	var loginDeadline time.Time // zero while the socket has a scope
	for s.ctx.Err() == nil {
		fileChanged := s.server.config.Clients.Changed()
		client := s.refreshIdentity().client
		switch {
		case client != nil:
			loginDeadline = time.Time{}
		case loginDeadline.IsZero():
			loginDeadline = time.Now().Add(loginTimeout)
		}
		var loginTimedOut, expired <-chan time.Time
		if client == nil {
			loginTimedOut = time.After(time.Until(loginDeadline))
		} else if !client.ValidUntil.IsZero() {
			expired = time.After(time.Until(client.ValidUntil))
		}
		select {
		case <-loginTimedOut:
			s.close(websocket.StatusPolicyViolation, "no login within "+loginTimeout.String())
		case <-expired:
		case <-fileChanged:
		case <-s.identityChanged:
		case <-s.ctx.Done():
		}
	}
}

// refreshIdentity gives the socket its credential's current scope, or closes it. It holds mu while a
// JWT's keys are fetched, so nothing is sent under the previous scope meanwhile.
func (s *session) refreshIdentity() *identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.server.getAnonymousIdentity(s.ctx)
	var err error
	if s.identity.token != "" {
		next, err = s.server.authenticate(s.ctx, s.identity.token)
	}
	switch {
	case err != nil:
		s.close(websocket.StatusTryAgainLater, "the credential cannot be verified now")
	case next == nil:
		s.close(websocket.StatusPolicyViolation, "the credential has been revoked or has expired")
	default:
		s.identity = next
		s.rescopeSubscriptions()
	}
	return s.identity
}

func (s *session) getIdentity() *identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
