// Package service is the one path from a client's request to its data. Every front end calls Query, so
// an audit starts there. It knows no HTTP.
package service

import (
	"context"
	"errors"

	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

// The limit on admitted requests. One client's requests, admitted or waiting, stay below the connection limit.
const (
	maxAdmitted       = 1024
	maxClientAdmitted = 768
	maxClientWaiting  = 256
	// A parsed query takes many times its text, so a request counts once more for each of these.
	admissionUnitBytes = 1 << 10
)

// The errors of Authorize, beside authn.ErrUnauthenticated.
var (
	ErrRouteNotExposed = errors.New("this route is not exposed")
	ErrRouteNotGranted = errors.New("this route is outside the client's scope")
)

// InputError is an error in what the client sent. Its text is for the client.
type InputError struct{ Err error }

func (e InputError) Error() string { return e.Err.Error() }
func (e InputError) Unwrap() error { return e.Err }

// Input is what a client has sent for an operation.
type Input struct {
	Query     query.Input
	Target    *string // the item's id, the path or the parent dataset; nil if not given
	Freshness mirror.Freshness
	Bytes     int // the size of the query's text
}

// Service is safe for concurrent use.
type Service struct {
	config    resource.Config
	store     *resource.Store
	admission *fairshare.Limiter
}

// New returns the service for a store and its configuration.
func New(config resource.Config, store *resource.Store) *Service {
	return &Service{config: config, store: store, admission: fairshare.New(fairshare.Config{
		Name: "requests", Capacity: maxAdmitted, ClientCapacity: maxClientAdmitted, MaxWaiting: maxClientWaiting,
		Timeout: config.Timeout,
	})}
}

// Query authorizes and admits a request, and loads its data. The result, which must be closed, gives
// access to that data only through the client's scope.
func (s *Service) Query(ctx context.Context, client Client, operation *resource.Descriptor, input Input) (_ *Result, err error) {
	scope, err := s.Authorize(client, operation)
	if err != nil {
		return nil, err
	}
	release, err := s.admission.Acquire(ctx, client.ShareID(), 1+input.Bytes/admissionUnitBytes)
	if err != nil {
		return nil, err
	}
	isReturned := false
	defer func() {
		if !isReturned {
			release()
		}
	}()
	parsed, plan, err := s.prepare(scope, operation, input)
	if err != nil {
		return nil, InputError{err}
	}
	view, err := s.store.Load(ctx, plan, client.ShareID(), input.Freshness)
	if err != nil {
		return nil, err
	}
	isReturned = true
	return &Result{View: view, query: parsed, store: s.store, release: release}, nil
}

// Authorize returns the client's scope for an operation that both the instance and the client have.
func (s *Service) Authorize(client Client, operation *resource.Descriptor) (*policy.Scope, error) {
	if operation == nil || s.config.Instance.ForRoute(operation.Route) == nil {
		return nil, ErrRouteNotExposed
	}
	scope := client.Scope.ForRoute(operation.Route)
	switch {
	case scope != nil:
		return scope, nil
	case client.Name == "":
		return nil, authn.ErrUnauthenticated
	default:
		return nil, ErrRouteNotGranted
	}
}

// Changed returns a channel that is closed at the next change of any fixed resource, in any scope.
// A result's Version tells whether the change concerns it.
func (s *Service) Changed() <-chan struct{} { return s.store.Changed() }

// prepare parses the query and checks the request, without any I/O.
func (s *Service) prepare(scope *policy.Scope, operation *resource.Descriptor, input Input) (*query.Query, *resource.Plan, error) {
	contract := s.config.Spec.Operations[operation.OperationID]
	fields := query.Fields{Schema: contract.Record()}
	if operation.IsRedacted != nil {
		fields.IsRedacted = func(path []string) bool { return operation.IsRedacted(scope, path) }
	}
	input.Query.Get = !contract.IsList()
	parsed, err := query.Parse(input.Query, fields)
	if err != nil {
		return nil, nil, err
	}
	plan, err := operation.Prepare(&resource.Request{Scope: scope, Query: parsed, Schema: fields.Schema, Target: input.Target})
	return parsed, plan, err
}
