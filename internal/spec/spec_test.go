package spec

import (
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

func TestSchemasAreAllowlistsWithTypes(t *testing.T) {
	contract, err := Load()
	require.NoError(t, err)
	pool, dataset := contract.Operations["listPools"].Record(), contract.Operations["listDatasets"].Record()
	require.Nil(t, pool.Member("encryptkey"))
	require.Equal(t, jsonvalue.Bool, pool.Member("healthy").Scalar)
	require.True(t, pool.Member("id").IsInteger)
	require.True(t, pool.Member("scan").Member("errors").IsInteger)
	require.False(t, pool.Member("scan").Member("percentage").IsInteger)
	require.Equal(t, "ONLINE", pool.Member("status").Normalize("online"))
	require.Equal(t, "tank/a", dataset.Member("name").Normalize("tank/a//"))
	require.Same(t, dataset, dataset.Member("children").Items)
	require.Same(t, dataset, contract.Operations["getDataset"].Record())
	require.NotNil(t, dataset.Member("user_properties").Member("any:name"))
	require.Equal(t, "boolean", contract.Operations["listPools"].Parameters["healthy"])

	served, err := openapi3.NewLoader().LoadFromData(contract.JSON)
	require.NoError(t, err)
	require.Len(t, contract.Operations, served.Paths.Len())
}

func TestValidateBodyNamesLocation(t *testing.T) {
	contract, err := Load()
	require.NoError(t, err)
	listdir, pools := contract.Operations["listDirectory"], contract.Operations["listPools"]
	require.NoError(t, listdir.ValidateBody([]byte(`{"path":"/mnt","query-filters":[["a","=",null]]}`)))
	require.NoError(t, pools.ValidateBody([]byte(`{}`)))
	require.ErrorContains(t, listdir.ValidateBody([]byte(`{}`)), `"path" is missing`)
	require.ErrorContains(t, pools.ValidateBody([]byte(`{"path":"/mnt"}`)), "path")
	require.ErrorContains(t, pools.ValidateBody([]byte(`{"query-options":{"limit":"1"}}`)), "body.query-options.limit:")
}

func TestMetricsTakeAQueryOverDatasets(t *testing.T) {
	contract, err := Load()
	require.NoError(t, err)
	metrics := contract.Operations["getMetrics"]
	require.True(t, metrics.IsList())
	require.Same(t, contract.Operations["listDatasets"].Record(), metrics.Record())
	require.Equal(t, "string", metrics.Parameters["parent"])
}

func TestResolveTakesOnlyAPath(t *testing.T) {
	contract, err := Load()
	require.NoError(t, err)
	resolve := contract.Operations["resolvePath"]
	require.False(t, resolve.IsList())
	require.NoError(t, resolve.ValidateBody([]byte(`{"path":"/mnt/tank"}`)))
	require.ErrorContains(t, resolve.ValidateBody([]byte(`{}`)), `"path" is missing`)
	require.ErrorContains(t, resolve.ValidateBody([]byte(`{"path":"/mnt/tank","query-filters":[]}`)), "query-filters")
}
