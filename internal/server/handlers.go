package server

import (
	"context"
	"net/http"
	"strconv"

	"github.com/truenas-facade/truenas-facade/api/apiserver"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

// These methods implement apiserver.StrictServerInterface. Each passes its bound request to a
// descriptor. An error becomes the spec's Error in middleware.WriteError.

func (h *handlers) ListPools(ctx context.Context, request apiserver.ListPoolsRequestObject) (apiserver.ListPoolsResponseObject, error) {
	return h.respond(ctx, resource.Pools, boundRequest{params: request.Params})
}

func (h *handlers) GetPool(ctx context.Context, request apiserver.GetPoolRequestObject) (apiserver.GetPoolResponseObject, error) {
	return h.respond(ctx, resource.PoolByID, boundRequest{params: request.Params, target: new(strconv.FormatInt(request.ID, 10))})
}

func (h *handlers) ListDatasets(ctx context.Context, request apiserver.ListDatasetsRequestObject) (apiserver.ListDatasetsResponseObject, error) {
	parent := request.Params.Parent
	request.Params.Parent = nil // it selects the rows, and is no filter
	return h.respond(ctx, resource.Datasets, boundRequest{params: request.Params, target: parent})
}

func (h *handlers) GetDataset(ctx context.Context, request apiserver.GetDatasetRequestObject) (apiserver.GetDatasetResponseObject, error) {
	return h.respond(ctx, resource.DatasetByID, boundRequest{params: request.Params, target: &request.ID})
}

func (h *handlers) ListDirectory(ctx context.Context, request apiserver.ListDirectoryRequestObject) (apiserver.ListDirectoryResponseObject, error) {
	return h.respond(ctx, resource.Directory, boundRequest{params: request.Params, body: request.Body, target: &request.Body.Path})
}

func (h *handlers) GetSystemInfo(ctx context.Context, request apiserver.GetSystemInfoRequestObject) (apiserver.GetSystemInfoResponseObject, error) {
	return h.respond(ctx, resource.SystemInfo, boundRequest{params: request.Params})
}

func (h *handlers) GetSystemVersion(ctx context.Context, request apiserver.GetSystemVersionRequestObject) (apiserver.GetSystemVersionResponseObject, error) {
	return h.respond(ctx, resource.SystemVersion, boundRequest{params: request.Params})
}

func (h *handlers) Ping(ctx context.Context, request apiserver.PingRequestObject) (apiserver.PingResponseObject, error) {
	return h.respond(ctx, resource.Ping, boundRequest{params: request.Params})
}

func (h *handlers) ListAlerts(ctx context.Context, request apiserver.ListAlertsRequestObject) (apiserver.ListAlertsResponseObject, error) {
	return h.respond(ctx, resource.Alerts, boundRequest{params: request.Params})
}

func (h *handlers) ListReplicationTasks(ctx context.Context, request apiserver.ListReplicationTasksRequestObject) (apiserver.ListReplicationTasksResponseObject, error) {
	return h.respond(ctx, resource.Replication, boundRequest{params: request.Params})
}

func (h *handlers) ResolvePath(ctx context.Context, request apiserver.ResolvePathRequestObject) (apiserver.ResolvePathResponseObject, error) {
	return h.respond(ctx, resource.Resolve, boundRequest{target: &request.Body.Path})
}

func (h *handlers) GetMetrics(ctx context.Context, request apiserver.GetMetricsRequestObject) (apiserver.GetMetricsResponseObject, error) {
	parent := request.Params.Parent
	request.Params.Parent = nil // as in ListDatasets
	return h.respond(ctx, resource.Metrics, boundRequest{params: request.Params, target: parent})
}

// The one success type is every operation's response.

func (r encodedResponse) VisitListPoolsResponse(w http.ResponseWriter) error        { return r.send(w) }
func (r encodedResponse) VisitGetPoolResponse(w http.ResponseWriter) error          { return r.send(w) }
func (r encodedResponse) VisitListDatasetsResponse(w http.ResponseWriter) error     { return r.send(w) }
func (r encodedResponse) VisitGetDatasetResponse(w http.ResponseWriter) error       { return r.send(w) }
func (r encodedResponse) VisitListDirectoryResponse(w http.ResponseWriter) error    { return r.send(w) }
func (r encodedResponse) VisitGetSystemInfoResponse(w http.ResponseWriter) error    { return r.send(w) }
func (r encodedResponse) VisitGetSystemVersionResponse(w http.ResponseWriter) error { return r.send(w) }
func (r encodedResponse) VisitPingResponse(w http.ResponseWriter) error             { return r.send(w) }
func (r encodedResponse) VisitListAlertsResponse(w http.ResponseWriter) error       { return r.send(w) }
func (r encodedResponse) VisitResolvePathResponse(w http.ResponseWriter) error      { return r.send(w) }
func (r encodedResponse) VisitGetMetricsResponse(w http.ResponseWriter) error       { return r.send(w) }
func (r encodedResponse) VisitListReplicationTasksResponse(w http.ResponseWriter) error {
	return r.send(w)
}
