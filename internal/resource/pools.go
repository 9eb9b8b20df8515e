package resource

import (
	"slices"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// The pool routes.
var (
	Pools    = &Descriptor{Route: "pool", OperationID: "listPools", IsDefault: true, Upstream: poolUpstream, NewPlan: planPools}
	PoolByID = &Descriptor{Route: "pool/id", OperationID: "getPool", Upstream: poolUpstream, NewPlan: planPools}
)

var (
	poolQuery    = &truenas.Method{Name: "pool.query", HTTPMethod: "GET", Path: "/pool", Role: "POOL_READ", ParamNames: queryParamNames}
	poolUpstream = &Upstream{
		Method: poolQuery, Params: newQueryParams(nil), OperationID: "listPools", IsPreloaded: true,
		Normalize: normalizePools, OnEvent: handlePoolEvent,
	}
)

func planPools(request *Request) (*Plan, error) {
	plan, withIsUpgraded := &Plan{}, request.Query.Mentions("is_upgraded")
	if err := parseExtras(request.Query, map[string]*bool{"is_upgraded": &withIsUpgraded}); err != nil {
		return nil, err
	}
	if withIsUpgraded {
		plan.Params = newQueryParams(map[string]bool{"is_upgraded": true})
	}
	plan.Filter = func(snapshot *Snapshot) query.Table {
		return query.Records(slices.DeleteFunc(request.Scope.FilterPools(snapshot.value.Parts()), func(pool *jsonvalue.Value) bool {
			return request.Target != nil && pool.Get("id").Text() != *request.Target
		}))
	}
	return plan, nil
}

func normalizePools(snapshot *Snapshot, plan *Plan, _ int) {
	snapshot.value = snapshot.value.Edit(func(pool *jsonvalue.Value) *jsonvalue.Value {
		// CORE omits these, and clients that handle an offline pool's null do not handle that.
		for _, name := range []string{"size", "allocated", "free"} {
			if pool.Get(name) == nil {
				pool = pool.With(jsonvalue.FromJSON(name, "null"))
			}
		}
		if plan.Params == nil {
			return pool.Without("is_upgraded") // from 25.10 it is false unless it was requested
		}
		return pool
	})
}

// handlePoolEvent also reloads the datasets: those of an imported pool get no event of their own.
func handlePoolEvent(store *Store, event truenas.Event) {
	store.fixed.Reload(poolQuery.Name)
	store.fixed.Reload(datasetQuery.Name)
	name := ""
	if len(event.Fields) > 0 {
		name = jsonvalue.FromJSON("", string(event.Fields)).Get("name").Text()
	}
	store.invalidateListings(name)
}
