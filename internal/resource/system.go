package resource

import (
	"time"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// These routes describe the whole system, so the route grant is their scope: a client that has one
// sees every field that openapi.yaml lists for it.
var (
	SystemInfo = newSystemDescriptor("system/info", &Upstream{
		Method:      &truenas.Method{Name: "system.info", HTTPMethod: "GET", Path: "/system/info", Role: "READONLY_ADMIN"},
		OperationID: "getSystemInfo",
	})
	SystemVersion = newSystemDescriptor("system/version", versionUpstream)
	// Ping calls system.version, the cheapest method that needs a valid key on every release.
	// TrueNAS's own core.ping succeeds without one from 25.10.
	Ping = &Descriptor{Route: "core/ping", OperationID: "ping", Upstream: versionUpstream, NewPlan: planPing}

	Alerts = newSystemDescriptor("alert/list", &Upstream{
		Method:      &truenas.Method{Name: "alert.list", HTTPMethod: "GET", Path: "/alert/list", Role: "ALERT_LIST_READ"},
		OperationID: "listAlerts", Subscribe: reloadOnEvents,
	})
	Replication = newSystemDescriptor("replication", &Upstream{
		Method: &truenas.Method{
			Name: "replication.query", HTTPMethod: "GET", Path: "/replication", Role: "REPLICATION_TASK_READ", ParamNames: queryParamNames,
		},
		Params: newQueryParams(nil), OperationID: "listReplicationTasks", Subscribe: reloadOnEvents,
	})
)

var versionUpstream = &Upstream{
	Method:      &truenas.Method{Name: "system.version", HTTPMethod: "GET", Path: "/system/version"},
	OperationID: "getSystemVersion", MaxAge: time.Second,
}

func newSystemDescriptor(route string, upstream *Upstream) *Descriptor {
	d := &Descriptor{Route: route, OperationID: upstream.OperationID, RPCMethod: upstream.Method.Name, Upstream: upstream}
	d.NewPlan = func(request *Request) (*Plan, error) {
		return &Plan{Upstreams: []*Upstream{upstream}, Filter: listAllRecords}, parseExtras(request.Query, nil)
	}
	return d
}

func reloadOnEvents(store *Store, upstream *Upstream) {
	method := upstream.Method
	store.nas.Subscribe(method.Name, method.Role, func(truenas.Event) { store.reloadMethod(method) })
}

func listAllRecords(snapshots []*Snapshot) query.Table {
	value := snapshots[0].Value.value
	if value.Kind() == jsonvalue.Array {
		return query.Records(value.Parts())
	}
	return query.Records{value}
}

func planPing(request *Request) (*Plan, error) {
	filter := func([]*Snapshot) query.Table { return query.Records{jsonvalue.NewString("", "pong")} }
	return &Plan{Upstreams: []*Upstream{versionUpstream}, Filter: filter}, parseExtras(request.Query, nil)
}
