// Package resource has one descriptor for each route, and the store that loads their upstream
// responses through the caches. An upstream response is the same for all clients; a descriptor's
// scope filter decides what each one sees of it.
package resource

import (
	"slices"

	"github.com/truenas-facade/truenas-facade/internal/cache"
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// Registry lists every route. Route names, subscriptions, `check` and the help text derive from it.
var Registry = []*Descriptor{Pools, Datasets, Directory, PoolByID, DatasetByID, SystemInfo, SystemVersion, Ping, Alerts, Replication}

// Descriptor states everything about one route.
type Descriptor struct {
	Route       string // the name in --allow.routes, the clients file and the metrics
	OperationID string // in openapi.yaml
	IsDefault   bool
	Upstream    *Upstream
	// NewPlan checks a request without any I/O, and returns its scope filter.
	NewPlan func(*Request) (*Plan, error)
	// IsRedacted names the fields that a scope's queries may not mention. It may be nil.
	IsRedacted func(*policy.Scope, []string) bool
}

// Upstream is a TrueNAS method, and how its responses are cached. Routes can share one.
type Upstream struct {
	Method      *truenas.Method
	Params      []any             // of the default request
	ProbeParams []any             // of a cheaper request, if the default one is too slow for a health probe
	Auxiliary   []*truenas.Method // further methods that a load calls
	OperationID string            // whose response schema is the allowlist
	CachePolicy CachePolicy
	IsPreloaded bool

	// Normalize evens out the differences between releases. It may be nil.
	Normalize func(snapshot *Snapshot, plan *Plan, size int)
	// ExplainError rewords a method's error for clients. It may be nil.
	ExplainError func(*truenas.Error) *truenas.Error
	// OnEvent handles the events that have the method's name. It is nil if there are none.
	OnEvent func(*Store, truenas.Event)
}

// CachePolicy says how long a response is cached, and in which cache.
type CachePolicy int

// The cache policies.
const (
	KeepWarm     CachePolicy = iota // a slow response is cached for --cache.max-age, and refreshed
	ShortTTL                        // a response is cached for a second, however slow it was
	PerDirectory                    // as KeepWarm, but in the listing cache, and verified at each load
)

// Request is a client's request to one route.
type Request struct {
	Scope  *policy.Scope
	Query  *query.Query
	Schema *jsonvalue.Schema // of one record
	Target *string           // the item's id, the directory or the parent dataset; nil if not given
}

// Plan is the fixed upstream request behind a client's request, and the scope filter for its response.
type Plan struct {
	Params []any // nil for the Upstream's default
	// Filter returns all that the client's query gets to see.
	Filter func(*Snapshot) query.Table

	upstream  *Upstream
	scope     *policy.Scope
	directory string
}

// Snapshot is a decoded upstream response. It is immutable, and one of its first three fields is set.
type Snapshot struct {
	value   *jsonvalue.Value
	tree    *datasetTree
	entries *jsonvalue.PackedList
	isSlow  bool
}

type snapshotCache = cache.Cache[*Snapshot]

// NewInstanceScope returns the scope of the --allow flags over the registry's routes.
func NewInstanceScope(grant policy.Grant) (*policy.Scope, error) {
	return policy.NewInstanceScope(grant, ListRoutes(false), ListRoutes(true))
}

// ListRoutes returns the names of all routes, or only of the default ones.
func ListRoutes(onlyDefaults bool) (routes []string) {
	for _, d := range Registry {
		if d.IsDefault || !onlyDefaults {
			routes = append(routes, d.Route)
		}
	}
	return routes
}

// ListUpstreams returns the upstreams of the routes that a scope allows, each once.
func ListUpstreams(scope *policy.Scope) (upstreams []*Upstream) {
	for _, d := range Registry {
		if scope.ForRoute(d.Route) != nil && !slices.Contains(upstreams, d.Upstream) {
			upstreams = append(upstreams, d.Upstream)
		}
	}
	return upstreams
}

// ListProbeRequests returns the pool query, and for a key that may not make it, a cheap request for each
// of the scope's other upstreams. A hung listing says nothing about health.
func ListProbeRequests(scope *policy.Scope) []truenas.Request {
	requests := []truenas.Request{poolUpstream.NewRequest()}
	for _, upstream := range ListUpstreams(scope) {
		if upstream != poolUpstream && !upstream.Method.Isolated {
			requests = append(requests, (&Plan{Params: upstream.ProbeParams, upstream: upstream}).newUpstreamRequest())
		}
	}
	return requests
}

// Prepare checks a request and returns its plan. Its error is for the client.
func (d *Descriptor) Prepare(request *Request) (*Plan, error) {
	plan, err := d.NewPlan(request)
	if err != nil {
		return nil, err
	}
	plan.upstream, plan.scope = d.Upstream, request.Scope
	return plan, nil
}

// NewRequest returns the upstream's default request.
func (u *Upstream) NewRequest() truenas.Request {
	return truenas.Request{Method: u.Method, Params: u.Params}
}

func (p *Plan) newUpstreamRequest() truenas.Request {
	if p.Params == nil {
		return p.upstream.NewRequest()
	}
	return truenas.Request{Method: p.upstream.Method, Params: p.Params}
}

// queryParamNames are the REST body keys of every query method.
var queryParamNames = []string{"query-filters", "query-options"}

// newQueryParams returns the parameters of a query method with no filter and these extras.
func newQueryParams(extra map[string]bool) []any {
	options := map[string]any{}
	if extra != nil {
		options["extra"] = extra
	}
	return []any{[]any{}, options}
}
