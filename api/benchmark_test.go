package api_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/api"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// BenchmarkDatasets fetches and decodes a cached flat list of 2,000 datasets. "generated" is the
// baseline: gzip, and every copy of a subtree decoded.
func BenchmarkDatasets(b *testing.B) {
	const datasetCount = 2000
	for _, tree := range []struct {
		name   string
		fanOut int
	}{{"wide", 45}, {"deep", 3}} {
		client, err := api.NewClient(startFacade(b.Context(), fakenas.Generate(datasetCount, tree.fanOut, 1)))
		require.NoError(b, err)
		run := func(name string, listDatasets func() []api.Dataset) {
			b.Run(tree.name+"/"+name, func(b *testing.B) {
				require.Equal(b, datasetCount, len(listDatasets())) // this also fills the cache
				b.ReportAllocs()
				for b.Loop() {
					listDatasets()
				}
			})
		}
		run("Datasets", func() []api.Dataset {
			datasets, err := client.Datasets(b.Context(), nil)
			require.NoError(b, err)
			return datasets
		})
		run("generated", func() []api.Dataset {
			response, err := (&api.ClientWithResponses{ClientInterface: client}).ListDatasetsWithResponse(b.Context(), nil)
			require.NoError(b, err)
			return *response.JSON200
		})
	}
}
