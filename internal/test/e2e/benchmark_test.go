package e2e

import (
	"fmt"
	"testing"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// These benchmarks run the facade in the test's process, for -cpuprofile. internal/test/bench has the published figures.

func BenchmarkColdDatasetList(b *testing.B) {
	for datasetCount, fanOut := range map[int]int{21: 3, 2000: 13} {
		b.Run(fmt.Sprint(datasetCount), func(b *testing.B) {
			f := startFacade(b, startNAS(b, "26", fakenas.Generate(datasetCount, fanOut, 1)), cacheNothing).with("Accept-Encoding", "zstd")
			f.get("pool/dataset").requireOK()
			for b.Loop() {
				f.get("pool/dataset").requireOK()
			}
		})
	}
}

func BenchmarkNewQuery(b *testing.B) {
	f := startFacade(b, startNAS(b, "26", fakenas.Generate(20000, 4, 1)), cacheAll, allowDatasets("tank"))
	f.get("pool/dataset?count=true").requireOK()
	queryCount := 0
	for _, filter := range []string{"id=tank/x", "used.parsed__gt=1000000000000", "compression.value=X", "sort=-used.parsed&offset="} {
		b.Run(filter, func(b *testing.B) {
			for b.Loop() {
				queryCount++
				f.get(fmt.Sprint("pool/dataset?select=name&limit=10&", filter, queryCount)).requireOK()
			}
		})
	}
}

func BenchmarkColdListing(b *testing.B) {
	nas := startNAS(b, "26", fakenas.Sample())
	addFiles(nas, fakenas.File{Path: "/mnt/tank/large", Type: fakenas.Directory, GeneratedFileCount: 100000})
	f := startFacade(b, nas, cacheNothing).with("Accept-Encoding", "zstd")
	for b.Loop() {
		f.listdir("/mnt/tank/large").requireOK()
	}
}
