package resource

import (
	"slices"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// The pool routes.
var (
	Pools = &Descriptor{
		Route: "pool", OperationID: "listPools", RPCMethod: "pool.query", IsDefault: true,
		Upstream: poolUpstream, NewPlan: planPools,
	}
	PoolByID = &Descriptor{
		Route: "pool/id", OperationID: "getPool", RPCMethod: "pool.get_instance",
		Upstream: poolUpstream, NewPlan: planPools,
	}
)

var (
	poolQuery    = &truenas.Method{Name: "pool.query", HTTPMethod: "GET", Path: "/pool", Role: "POOL_READ", ParamNames: queryParamNames}
	poolUpstream = &Upstream{
		Method: poolQuery, Params: newQueryParams(nil), OperationID: "listPools", IsPreloaded: true,
		Variants: []*Upstream{poolUpgradeUpstream}, NewData: newDefaultPoolData, Subscribe: subscribeToPools,
	}
	poolUpgradeUpstream = &Upstream{
		Method: poolQuery, Params: newQueryParams(map[string]any{"is_upgraded": true}), OperationID: "listPools", NewData: newPoolData,
	}
)

func planPools(request *Request) (*Plan, error) {
	withIsUpgraded := request.Query.Mentions("is_upgraded")
	if err := parseExtras(request.Query, map[string]*bool{"is_upgraded": &withIsUpgraded}); err != nil {
		return nil, err
	}
	plan := &Plan{Upstreams: []*Upstream{poolUpstream}}
	if withIsUpgraded {
		plan.Upstreams = []*Upstream{poolUpgradeUpstream}
	}
	plan.Filter = func(snapshots []*Snapshot) query.Table {
		pools := request.Scope.FilterPools(snapshots[0].Value.value.Parts())
		return query.Records(slices.DeleteFunc(pools, func(pool *jsonvalue.Value) bool {
			return request.Target != nil && pool.Get("id").Text() != *request.Target
		}))
	}
	return plan, nil
}

func newPoolData(pools *jsonvalue.Value, bytes int) *Data {
	pools = pools.Edit(func(pool *jsonvalue.Value) *jsonvalue.Value {
		// CORE omits these, and clients that handle an offline pool's null do not handle that.
		for _, name := range []string{"size", "allocated", "free"} {
			if pool.Get(name) == nil {
				pool = pool.With(jsonvalue.FromJSON(name, "null"))
			}
		}
		return pool
	})
	return &Data{value: pools, bytes: bytes}
}

// newDefaultPoolData omits is_upgraded, which from 25.10 is false unless it was requested.
func newDefaultPoolData(pools *jsonvalue.Value, bytes int) *Data {
	return newPoolData(pools.Edit(func(pool *jsonvalue.Value) *jsonvalue.Value { return pool.Without("is_upgraded") }), bytes)
}

// subscribeToPools also reloads the datasets: those of an imported pool get no event of their own.
func subscribeToPools(store *Store, _ *Upstream) {
	store.nas.Subscribe(poolQuery.Name, poolQuery.Role, func(event truenas.Event) {
		store.reloadMethod(poolQuery)
		store.reloadMethod(datasetQuery)
		name := ""
		if len(event.Fields) > 0 {
			name = jsonvalue.FromJSON("", string(event.Fields)).Get("name").Text()
		}
		store.listings.invalidate(name)
	})
}
