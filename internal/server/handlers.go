package server

import (
	"context"
	"net/http"
	"strconv"

	"github.com/truenas-facade/truenas-facade/api/apiserver"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

// These methods implement apiserver.StrictServerInterface. Each passes its bound request to a
// descriptor, and names the generated type of its error response.

func (h *handlers) ListPools(ctx context.Context, request apiserver.ListPoolsRequestObject) (apiserver.ListPoolsResponseObject, error) {
	return respond[apiserver.ListPoolsResponseObject, apiserver.ListPoolsdefaultJSONResponse](ctx, h, resource.Pools,
		boundRequest{params: request.Params})
}

func (h *handlers) GetPool(ctx context.Context, request apiserver.GetPoolRequestObject) (apiserver.GetPoolResponseObject, error) {
	return respond[apiserver.GetPoolResponseObject, apiserver.GetPooldefaultJSONResponse](ctx, h, resource.PoolByID,
		boundRequest{params: request.Params, target: new(strconv.FormatInt(request.ID, 10))})
}

func (h *handlers) ListDatasets(ctx context.Context, request apiserver.ListDatasetsRequestObject) (apiserver.ListDatasetsResponseObject, error) {
	parent := request.Params.Parent
	request.Params.Parent = nil // it selects the rows, and is no filter
	return respond[apiserver.ListDatasetsResponseObject, apiserver.ListDatasetsdefaultJSONResponse](ctx, h, resource.Datasets,
		boundRequest{params: request.Params, target: parent})
}

func (h *handlers) GetDataset(ctx context.Context, request apiserver.GetDatasetRequestObject) (apiserver.GetDatasetResponseObject, error) {
	return respond[apiserver.GetDatasetResponseObject, apiserver.GetDatasetdefaultJSONResponse](ctx, h, resource.DatasetByID,
		boundRequest{params: request.Params, target: &request.ID})
}

func (h *handlers) ListDirectory(ctx context.Context, request apiserver.ListDirectoryRequestObject) (apiserver.ListDirectoryResponseObject, error) {
	return respond[apiserver.ListDirectoryResponseObject, apiserver.ListDirectorydefaultJSONResponse](ctx, h, resource.Directory,
		boundRequest{params: request.Params, body: request.Body, target: &request.Body.Path})
}

func (h *handlers) GetSystemInfo(ctx context.Context, request apiserver.GetSystemInfoRequestObject) (apiserver.GetSystemInfoResponseObject, error) {
	return respond[apiserver.GetSystemInfoResponseObject, apiserver.GetSystemInfodefaultJSONResponse](ctx, h, resource.SystemInfo,
		boundRequest{params: request.Params})
}

func (h *handlers) GetSystemVersion(ctx context.Context, request apiserver.GetSystemVersionRequestObject) (apiserver.GetSystemVersionResponseObject, error) {
	return respond[apiserver.GetSystemVersionResponseObject, apiserver.GetSystemVersiondefaultJSONResponse](ctx, h, resource.SystemVersion,
		boundRequest{params: request.Params})
}

func (h *handlers) Ping(ctx context.Context, request apiserver.PingRequestObject) (apiserver.PingResponseObject, error) {
	return respond[apiserver.PingResponseObject, apiserver.PingdefaultJSONResponse](ctx, h, resource.Ping,
		boundRequest{params: request.Params})
}

func (h *handlers) ListAlerts(ctx context.Context, request apiserver.ListAlertsRequestObject) (apiserver.ListAlertsResponseObject, error) {
	return respond[apiserver.ListAlertsResponseObject, apiserver.ListAlertsdefaultJSONResponse](ctx, h, resource.Alerts,
		boundRequest{params: request.Params})
}

func (h *handlers) ListReplicationTasks(ctx context.Context, request apiserver.ListReplicationTasksRequestObject) (apiserver.ListReplicationTasksResponseObject, error) {
	return respond[apiserver.ListReplicationTasksResponseObject, apiserver.ListReplicationTasksdefaultJSONResponse](ctx, h, resource.Replication,
		boundRequest{params: request.Params})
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
func (r encodedResponse) VisitListReplicationTasksResponse(w http.ResponseWriter) error {
	return r.send(w)
}
