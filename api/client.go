// Package api is the Go client of truenas-facade. Its types and calls are generated from openapi.yaml.
//
// Pools, Datasets, Directory and the other methods that are named after a resource return a decoded
// value or an error. For headers such as X-Total-Count and ETag, use ClientWithResponses.
package api

import (
	"context"
	"net/http"
)

// WithToken sends a client token with every request.
func WithToken(token string) ClientOption {
	return WithRequestEditorFn(func(_ context.Context, r *http.Request) error {
		r.Header.Set("Authorization", "Bearer "+token)
		return nil
	})
}

// Pools lists the pools. params may be nil.
func (c *Client) Pools(ctx context.Context, params *ListPoolsParams) ([]Pool, error) {
	return decodeJSON[[]Pool](readBody(c.withCompression().ListPools(ctx, params)))
}

// Pool returns the pool with an id. params may be nil.
func (c *Client) Pool(ctx context.Context, id int64, params *GetPoolParams) (Pool, error) {
	return decodeJSON[Pool](readBody(c.withCompression().GetPool(ctx, id, params)))
}

// Datasets lists the datasets. params may be nil. An element and its copy in an ancestor's Children
// may share their pointers, slices and maps.
func (c *Client) Datasets(ctx context.Context, params *ListDatasetsParams) ([]Dataset, error) {
	body, err := readBody(c.withCompression().ListDatasets(ctx, params))
	if err != nil {
		return nil, err
	}
	if datasets, ok := decodeFlatList(body); ok {
		return datasets, nil
	}
	return decodeJSON[[]Dataset](body, nil) // for an error with the offset in body
}

// Dataset returns the dataset with a full name, such as "tank/photos". params may be nil.
func (c *Client) Dataset(ctx context.Context, name string, params *GetDatasetParams) (Dataset, error) {
	return decodeJSON[Dataset](readBody(c.withCompression().GetDataset(ctx, name, params)))
}

// Directory lists the entries of a directory.
func (c *Client) Directory(ctx context.Context, request ListdirRequest) ([]DirectoryEntry, error) {
	return decodeJSON[[]DirectoryEntry](readBody(c.withCompression().ListDirectory(ctx, request)))
}

// Resolve validates a submitted path. It succeeds only for a real directory inside the client's own paths.
func (c *Client) Resolve(ctx context.Context, path string) (ResolvedPath, error) {
	return decodeJSON[ResolvedPath](readBody(c.ResolvePath(ctx, ResolveRequest{Path: path})))
}

// Metrics returns the series of the client's pools and datasets, in Prometheus's text format. params may be nil.
func (c *Client) Metrics(ctx context.Context, params *GetMetricsParams) (string, error) {
	body, err := readBody(c.withCompression().GetMetrics(ctx, params))
	return string(body), err
}

// SystemInfo returns the system's version, hardware, load and uptime.
func (c *Client) SystemInfo(ctx context.Context) (SystemInfo, error) {
	return decodeJSON[SystemInfo](readBody(c.GetSystemInfo(ctx, nil)))
}

// SystemVersion returns the TrueNAS version.
func (c *Client) SystemVersion(ctx context.Context) (string, error) {
	return decodeJSON[string](readBody(c.GetSystemVersion(ctx, nil)))
}

// CheckConnection calls core/ping. It returns nil only while TrueNAS accepts the facade's key.
func (c *Client) CheckConnection(ctx context.Context) error {
	_, err := decodeJSON[string](readBody(c.Ping(ctx, nil)))
	return err
}

// Alerts lists the alerts. params may be nil.
func (c *Client) Alerts(ctx context.Context, params *ListAlertsParams) ([]Alert, error) {
	return decodeJSON[[]Alert](readBody(c.withCompression().ListAlerts(ctx, params)))
}

// ReplicationTasks lists the replication tasks. params may be nil.
func (c *Client) ReplicationTasks(ctx context.Context, params *ListReplicationTasksParams) ([]ReplicationTask, error) {
	return decodeJSON[[]ReplicationTask](readBody(c.withCompression().ListReplicationTasks(ctx, params)))
}
