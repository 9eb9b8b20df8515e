package resource

import (
	"errors"
	"io"

	"github.com/truenas-facade/truenas-facade/internal/exposition"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
)

// Metrics is the pools and datasets as Prometheus series. It reads the same redacted records as their routes.
var Metrics = &Descriptor{
	Route: "metrics", OperationID: "getMetrics", NewPlan: planMetrics, IsRedacted: (*policy.Scope).RedactsField,
	Upstream: datasetUpstream, FurtherUpstreams: []*Upstream{poolUpstream},
}

func planMetrics(request *Request) (*Plan, error) {
	if !request.Query.HasOnlyFilters() {
		return nil, errors.New("metrics takes only filters: no sort, select, fields, limit, offset, count, get or extra")
	}
	plan, err := planDatasets(request)
	if err != nil {
		return nil, err
	}
	filterDatasets := plan.Filter
	plan.Upstreams = append([]*Upstream{poolUpstream}, plan.Upstreams...)
	plan.Filter = func(snapshots []*Snapshot) query.Table { return filterDatasets(snapshots[1:]) }
	// A fast upstream response has a TTL of a second, so each team's scrape would otherwise cause a load.
	plan.AcceptsStale = true
	plan.ContentType = exposition.ContentType
	plan.Encode = func(snapshots []*Snapshot, datasets query.Table, matches *query.Result) io.WriterTo {
		scrape := &exposition.Scrape{
			Pools: request.Scope.FilterPools(snapshots[0].Value.value.Parts()), PoolsLoadedAt: snapshots[0].StartedAt,
			Datasets: datasets, DatasetsLoadedAt: snapshots[len(snapshots)-1].StartedAt,
		}
		for row := range matches.Rows() {
			// An ancestor's space is not the client's, and would spoil its sums.
			if datasets.Field(row, "in_scope").Text() == "true" {
				scrape.DatasetRows = append(scrape.DatasetRows, row)
			}
		}
		return scrape
	}
	return plan, nil
}
