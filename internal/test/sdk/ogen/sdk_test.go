// Package sdktest tests the SDK that ogen generates into ./facade. .ci/sdks runs it.
// ogen validates each response against the spec, so any mismatch is an error here.
package sdktest

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/ogen-go/ogen/ogenerrors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/sdktest/facade"
)

type bearerToken string

func (token bearerToken) ClientToken(context.Context, facade.OperationName) (facade.ClientToken, error) {
	return facade.ClientToken{Token: string(token)}, nil
}

func (bearerToken) ClientPassword(context.Context, facade.OperationName) (facade.ClientPassword, error) {
	return facade.ClientPassword{}, ogenerrors.ErrSkipClientSecurity
}

func TestEveryRouteOnEveryRelease(t *testing.T) {
	facades := strings.Fields(os.Getenv("FACADE_URLS"))
	require.NotEmpty(t, facades, "FACADE_URLS must list release=URL pairs")
	for _, pair := range facades {
		release, baseURL, _ := strings.Cut(pair, "=")
		for _, token := range []bearerToken{"unscoped", "scoped"} {
			t.Run(release+"/"+string(token), func(t *testing.T) {
				t.Parallel()
				client, err := facade.NewClient(baseURL, token)
				require.NoError(t, err)
				checkPools(t, client, release, token == "scoped")
				checkDatasets(t, client, release, token == "scoped")
				checkDirectories(t, client)
				checkResolve(t, client, token == "scoped")
				checkMetrics(t, client, token == "scoped")
				checkSystem(t, client, release)
			})
		}
	}
}

// requireResponse returns a function that takes an operation's results and requires a response of type T.
func requireResponse[T any](t *testing.T) func(response any, err error) *T {
	return func(response any, err error) *T {
		t.Helper()
		require.NoError(t, err)
		require.IsType(t, new(T), response, "%+v", response)
		return response.(*T)
	}
}

func checkPools(t *testing.T, client *facade.Client, release string, isScoped bool) {
	ctx := t.Context()
	pools := requireResponse[facade.ListPoolsOKHeaders](t)(client.ListPools(ctx, facade.ListPoolsParams{ExtraIsUpgraded: facade.NewOptBool(true)}))
	require.Len(t, pools.Response, map[bool]int{false: 3, true: 1}[isScoped])
	tank := pools.Response[0]
	assert.Equal(t, string(facade.PoolStatusONLINE), tank.Status)
	assert.True(t, tank.Free.Set)
	assert.Equal(t, release == "13", tank.Free.Null)
	assert.Equal(t, !isScoped, tank.Topology.Set)

	requireResponse[facade.NotModified](t)(client.ListPools(ctx, facade.ListPoolsParams{ExtraIsUpgraded: facade.NewOptBool(true), IfNoneMatch: pools.ETag}))
	pool := requireResponse[facade.PoolHeaders](t)(client.GetPool(ctx, facade.GetPoolParams{ID: tank.ID}))
	assert.Equal(t, "tank", pool.Response.Name)
	requireResponse[facade.GetPoolNotFound](t)(client.GetPool(ctx, facade.GetPoolParams{ID: 999}))

	// An unknown status fails neither the request nor the decoder.
	unknown := requireResponse[facade.ListPoolsOKHeaders](t)(client.ListPools(ctx, facade.ListPoolsParams{Status: facade.NewOptPoolStatus("HIBERNATING")}))
	assert.Empty(t, unknown.Response)
	require.NoError(t, tank.UnmarshalJSON([]byte(`{"id":1,"name":"tank","status":"HIBERNATING","healthy":true,"scan":{"bytes_issued":18446744073709547520}}`)))
	assert.NoError(t, tank.Validate())
}

func checkDatasets(t *testing.T, client *facade.Client, release string, isScoped bool) {
	ctx := t.Context()
	countSnapshots := facade.NewOptBool(release != "25.04") // 25.04 fails it for a read-only key
	all := requireResponse[facade.ListDatasetsOKHeaders](t)(client.ListDatasets(ctx, facade.ListDatasetsParams{ExtraSnapshotsCount: countSnapshots}))
	assert.Len(t, all.Response, map[bool]int{false: 21, true: 5}[isScoped])
	assert.Equal(t, len(all.Response), all.XTotalCount.Value)

	level := requireResponse[facade.ListDatasetsOKHeaders](t)(client.ListDatasets(ctx, facade.ListDatasetsParams{
		Parent: facade.NewOptString("tank/apps"), Type: facade.NewOptDatasetType(facade.DatasetTypeFILESYSTEM),
		UsedParsedGt: facade.NewOptInt64(100 << 30), Fields: []string{"child_count", "used.parsed"},
	}))
	require.Len(t, level.Response, 1)
	assert.Equal(t, "tank/apps/nextcloud", level.Response[0].Name)
	assert.EqualValues(t, 2, level.Response[0].ChildCount.Value)

	dataset := requireResponse[facade.DatasetHeaders](t)(client.GetDataset(ctx, facade.GetDatasetParams{ID: "tank/apps/nextcloud"}))
	assert.EqualValues(t, 240<<30, dataset.Response.Used.Value.Parsed.Value)
	requireResponse[facade.ListDatasetsBadRequest](t)(client.ListDatasets(ctx, facade.ListDatasetsParams{Sort: []string{"colour"}}))
}

func checkDirectories(t *testing.T, client *facade.Client) {
	listDirectory := func(request facade.ListdirRequest) (any, error) {
		return client.ListDirectory(t.Context(), &request, facade.ListDirectoryParams{})
	}
	for _, path := range []string{"/mnt", "/mnt/tank", "/mnt/tank/apps/nextcloud/data/uploads"} {
		assert.NotEmpty(t, requireResponse[facade.ListDirectoryOKHeaders](t)(listDirectory(facade.ListdirRequest{Path: path})).Response, path)
	}
	entries := requireResponse[facade.ListDirectoryOKHeaders](t)(listDirectory(facade.ListdirRequest{
		Path:              "/mnt/tank/apps/nextcloud",
		QueryMinusFilters: facade.NewOptNilQueryFilters(facade.QueryFilters{{[]byte(`"name"`), []byte(`"="`), []byte(`"db"`)}}),
		QueryMinusOptions: facade.NewOptNilQueryOptions(facade.QueryOptions{Fields: []string{"name"}}),
	}))
	assert.Equal(t, []facade.DirectoryEntry{{Name: "db", Path: "/mnt/tank/apps/nextcloud/db", Type: "DIRECTORY"}}, entries.Response)

	missing := requireResponse[facade.ListDirectoryUnprocessableEntity](t)(listDirectory(facade.ListdirRequest{Path: "/mnt/tank/apps/nextcloud/missing"}))
	assert.Equal(t, 2, missing.Errno)
	assert.NotEmpty(t, requireResponse[facade.ListDirectoryForbidden](t)(listDirectory(facade.ListdirRequest{Path: "/etc"})).AllowedPaths)
}

func checkResolve(t *testing.T, client *facade.Client, isScoped bool) {
	resolvePath := func(path string) (any, error) {
		return client.ResolvePath(t.Context(), &facade.ResolveRequest{Path: path})
	}
	resolved := requireResponse[facade.ResolvedPath](t)(resolvePath("/mnt/tank/apps/nextcloud/data/uploads/"))
	assert.Equal(t, "/mnt/tank/apps/nextcloud/data/uploads", resolved.Path)
	assert.Equal(t, facade.NewNilString("tank/apps/nextcloud/data"), resolved.Dataset)
	assert.Positive(t, resolved.Available.Value)
	assert.Equal(t, facade.NewNilBool(false), resolved.Locked)

	requireResponse[facade.ResolvePathUnprocessableEntity](t)(resolvePath("/mnt/tank/apps/nextcloud/missing"))
	if isScoped {
		requireResponse[facade.ResolvePathForbidden](t)(resolvePath("/mnt/tank"))
	}
}

func checkMetrics(t *testing.T, client *facade.Client, isScoped bool) {
	params := facade.GetMetricsParams{Parent: facade.NewOptString("tank/apps")}
	metrics := requireResponse[facade.GetMetricsOKHeaders](t)(client.GetMetrics(t.Context(), params))
	text, err := io.ReadAll(metrics.Response)
	require.NoError(t, err)
	assert.Contains(t, string(text), `dataset="tank/apps/nextcloud"`)
	assert.Equal(t, !isScoped, strings.Contains(string(text), `dataset="tank/apps/gitea"`))
}

func checkSystem(t *testing.T, client *facade.Client, release string) {
	ctx := t.Context()
	info := requireResponse[facade.SystemInfoHeaders](t)(client.GetSystemInfo(ctx, facade.GetSystemInfoParams{}))
	assert.Len(t, info.Response.Loadavg, 3)
	assert.Contains(t, requireResponse[facade.GetSystemVersionOKHeaders](t)(client.GetSystemVersion(ctx, facade.GetSystemVersionParams{})).Response, release)
	assert.Equal(t, "pong", requireResponse[facade.PingOKHeaders](t)(client.Ping(ctx, facade.PingParams{})).Response)
	assert.NotEmpty(t, requireResponse[facade.ListAlertsOKHeaders](t)(client.ListAlerts(ctx, facade.ListAlertsParams{})).Response)
	assert.NotEmpty(t, requireResponse[facade.ListReplicationTasksOKHeaders](t)(client.ListReplicationTasks(ctx, facade.ListReplicationTasksParams{})).Response)
}
