// Package resource has one descriptor for each route, and the store that loads their upstream
// responses through the mirrors and the listing cache. An upstream response is the same for all clients; a descriptor's
// scope filter decides what each one sees of it.
package resource

import (
	"io"
	"slices"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// Registry lists every route. Route names, subscriptions, `check` and the help text derive from it.
var Registry = []*Descriptor{
	Pools, Datasets, Directory, PoolByID, DatasetByID, SystemInfo, SystemVersion, Ping, Alerts, Replication, Resolve, Metrics,
}

// Descriptor states everything about one route.
type Descriptor struct {
	Route            string // the name in --allow.routes, the clients file and the metrics
	OperationID      string // in openapi.yaml
	RPCMethod        string // the name on the JSON-RPC front end; empty if that does not serve it
	IsDefault        bool
	Upstream         *Upstream
	FurtherUpstreams []*Upstream // for a route that combines resources
	// NewPlan checks a request without any I/O, and returns its scope filter.
	NewPlan func(*Request) (*Plan, error)
	// IsRedacted names the fields that a scope's queries may not mention. It may be nil.
	IsRedacted func(*policy.Scope, []string) bool
}

// Upstream is a fixed request to TrueNAS, and how its response is cached. Routes can share one.
type Upstream struct {
	Method      *truenas.Method
	Params      []any
	ProbeParams []any             // of a cheaper request, if Params is too slow for a health probe
	Auxiliary   []*truenas.Method // further methods that a load calls
	Variants    []*Upstream       // requests with other Params, which only some queries need
	OperationID string            // whose response schema is the allowlist
	Fields      []string          // narrows the allowlist; nil keeps all of it

	IsPreloaded bool
	IsListing   bool          // there is a response for each directory, and no mirror
	MaxAge      time.Duration // a limit below --cache.max-age; zero means none

	// NewData evens out the differences between releases. If it is nil, the value is kept as it is.
	NewData func(value *jsonvalue.Value, bytes int) *Data
	// ExplainError rewords a method's error for clients. It may be nil.
	ExplainError func(*truenas.Error) *truenas.Error
	// Subscribe registers the handlers of its events. It is nil if there are none.
	Subscribe func(*Store, *Upstream)
}

// Request is a client's request to one route.
type Request struct {
	Scope  *policy.Scope
	Query  *query.Query
	Schema *jsonvalue.Schema // of one record
	Target *string           // the item's id, the directory or the parent dataset; nil if not given
}

// Plan is the fixed upstream requests behind a client's request, and the scope filter for their responses.
type Plan struct {
	Upstreams []*Upstream
	// Filter returns all that the client's query gets to see. It takes the listing, if the plan has
	// a directory, and then a snapshot for each of Upstreams.
	Filter func([]*Snapshot) query.Table
	// Encode replaces the JSON of the matching rows by a body of ContentType. It may be nil.
	Encode      func([]*Snapshot, query.Table, *query.Result) io.WriterTo
	ContentType string
	// AcceptsStale makes every request count as one with max-stale. Its no-cache and max-age still apply.
	AcceptsStale bool

	directory       string
	onlyDirectories bool
	verifiesOnly    bool // the directory is checked afresh, and not listed
	scope           *policy.Scope
}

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
		for _, upstream := range d.listUpstreams() {
			if scope.ForRoute(d.Route) != nil && !slices.Contains(upstreams, upstream) {
				upstreams = append(upstreams, upstream)
			}
		}
	}
	return upstreams
}

// ListProbeRequests returns the pool query, and for a key that may not make it, a cheap request for each
// of the scope's other upstreams. A hung listing says nothing about health.
func ListProbeRequests(scope *policy.Scope) []truenas.Request {
	requests := []truenas.Request{poolUpstream.NewRequest()}
	for _, upstream := range ListUpstreams(scope) {
		if upstream == poolUpstream || upstream.IsListing {
			continue
		}
		request := upstream.NewRequest()
		if upstream.ProbeParams != nil {
			request.Params = upstream.ProbeParams
		}
		requests = append(requests, request)
	}
	return requests
}

func (d *Descriptor) listUpstreams() []*Upstream {
	return append([]*Upstream{d.Upstream}, d.FurtherUpstreams...)
}

// Prepare checks a request and returns its plan. Its error is for the client.
func (d *Descriptor) Prepare(request *Request) (*Plan, error) {
	plan, err := d.NewPlan(request)
	if err != nil {
		return nil, err
	}
	plan.scope = request.Scope
	return plan, nil
}

// NewRequest returns the upstream's request.
func (u *Upstream) NewRequest() truenas.Request {
	return truenas.Request{Method: u.Method, Params: u.Params}
}

// queryParamNames are the REST body keys of every query method.
var queryParamNames = []string{"query-filters", "query-options"}

// newQueryParams returns the parameters of a query method with no filter and these extras.
func newQueryParams(extra map[string]any) []any {
	options := map[string]any{}
	if extra != nil {
		options["extra"] = extra
	}
	return []any{[]any{}, options}
}
