package resource

import (
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// These routes describe the whole system, so the route grant is their scope: a client that has one
// sees every field that openapi.yaml lists for it.
var (
	SystemInfo = &Descriptor{Route: "system/info", OperationID: "getSystemInfo", NewPlan: planWholeSystem, Upstream: &Upstream{
		Method:      &truenas.Method{Name: "system.info", HTTPMethod: "GET", Path: "/system/info", Role: "READONLY_ADMIN"},
		OperationID: "getSystemInfo",
	}}
	SystemVersion = &Descriptor{Route: "system/version", OperationID: "getSystemVersion", NewPlan: planWholeSystem, Upstream: versionUpstream}
	// Ping calls system.version, the cheapest method that needs a valid key on every release.
	// TrueNAS's own core.ping succeeds without one from 25.10.
	Ping = &Descriptor{Route: "core/ping", OperationID: "ping", NewPlan: planPing, Upstream: versionUpstream}

	Alerts = &Descriptor{Route: "alert/list", OperationID: "listAlerts", NewPlan: planWholeSystem, Upstream: newWatchedUpstream("listAlerts", nil,
		&truenas.Method{Name: "alert.list", HTTPMethod: "GET", Path: "/alert/list", Role: "ALERT_LIST_READ"})}
	Replication = &Descriptor{Route: "replication", OperationID: "listReplicationTasks", NewPlan: planWholeSystem, Upstream: newWatchedUpstream("listReplicationTasks", newQueryParams(nil),
		&truenas.Method{Name: "replication.query", HTTPMethod: "GET", Path: "/replication", Role: "REPLICATION_TASK_READ", ParamNames: queryParamNames})}
)

var versionUpstream = &Upstream{
	Method:      &truenas.Method{Name: "system.version", HTTPMethod: "GET", Path: "/system/version"},
	OperationID: "getSystemVersion", CachePolicy: ShortTTL,
}

// newWatchedUpstream returns an upstream that each of its events reloads.
func newWatchedUpstream(operationID string, params []any, method *truenas.Method) *Upstream {
	return &Upstream{Method: method, Params: params, OperationID: operationID, OnEvent: func(store *Store, _ truenas.Event) { store.fixed.Reload(method.Name) }}
}

func planWholeSystem(request *Request) (*Plan, error) {
	return &Plan{Filter: func(snapshot *Snapshot) query.Table {
		if snapshot.value.Kind() == jsonvalue.Array {
			return query.Records(snapshot.value.Parts())
		}
		return query.Records{snapshot.value}
	}}, parseExtras(request.Query, nil)
}

func planPing(request *Request) (*Plan, error) {
	return &Plan{Filter: func(*Snapshot) query.Table { return query.Records{jsonvalue.NewString("", "pong")} }}, parseExtras(request.Query, nil)
}
