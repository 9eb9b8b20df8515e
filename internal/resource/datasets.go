package resource

import (
	"cmp"
	"slices"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// The dataset routes.
var (
	Datasets = &Descriptor{
		Route: "pool/dataset", OperationID: "listDatasets", RPCMethod: "pool.dataset.query", IsDefault: true,
		Upstream: datasetUpstream, NewPlan: planDatasets, IsRedacted: (*policy.Scope).RedactsField,
	}
	DatasetByID = &Descriptor{
		Route: "pool/dataset/id", OperationID: "getDataset", RPCMethod: "pool.dataset.get_instance",
		Upstream: datasetUpstream, NewPlan: planDatasetByID, IsRedacted: (*policy.Scope).RedactsField,
	}
)

var (
	datasetQuery = &truenas.Method{Name: "pool.dataset.query", HTTPMethod: "GET", Path: "/pool/dataset", Role: "DATASET_READ", ParamNames: queryParamNames}
	// The request is for the tree. TrueNAS's default, flat form repeats it under every ancestor.
	datasetUpstream = &Upstream{
		Method: datasetQuery, OperationID: "listDatasets", IsPreloaded: true,
		Params:      newQueryParams(map[string]any{"flat": false, "properties": slices.Concat(defaultProperties, requestOnlyProperties)}),
		ProbeParams: newQueryParams(map[string]any{"flat": false, "retrieve_children": false}), // only the root datasets
		Variants:    []*Upstream{snapshotCountUpstream}, NewData: newTreeData, Subscribe: subscribeToDatasets,
	}
)

func planDatasets(request *Request) (*Plan, error) {
	q := request.Query
	return newDatasetPlan(request, func(table *datasetTable, roots []*datasetNode) {
		switch name := cmp.Or(q.FindRequiredText("id"), q.FindRequiredText("name")); {
		case request.Target != nil:
			table.addRows(findChildren(roots, strings.TrimRight(*request.Target, "/")), policy.Ancestor, false)
		case name != "": // the tree is its own index by name
			table.addRow(roots, name)
		default:
			table.addRows(roots, policy.Ancestor, q.HasFilters() || table.extras.isFlat && table.extras.withChildren)
		}
	})
}

func planDatasetByID(request *Request) (*Plan, error) {
	return newDatasetPlan(request, func(table *datasetTable, roots []*datasetNode) {
		table.addRow(roots, strings.TrimRight(*request.Target, "/"))
	})
}

func newDatasetPlan(request *Request, selectRows func(*datasetTable, []*datasetNode)) (*Plan, error) {
	extras, err := parseDatasetExtras(request.Query, request.Schema)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Upstreams: []*Upstream{datasetUpstream}}
	if extras.withSnapshotCounts { // the tree is loaded last, since it decides which datasets exist
		plan.Upstreams = []*Upstream{snapshotCountUpstream, datasetUpstream}
	}
	plan.Filter = func(snapshots []*Snapshot) query.Table {
		table := &datasetTable{scope: request.Scope, extras: extras, snapshotCounts: snapshots[0].Value.snapshotCounts}
		selectRows(table, snapshots[len(snapshots)-1].Value.roots)
		return table
	}
	return plan, nil
}
