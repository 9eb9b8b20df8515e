package e2e

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/server"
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

// BenchmarkHit's client only counts bytes, so that the profile is the server's.
func BenchmarkHit(b *testing.B) {
	f := startFacade(b, startNAS(b, "27", fakenas.Sample()), cacheAll)
	for _, path := range []string{"pool", "pool/dataset"} {
		b.Run(path, func(b *testing.B) {
			conn, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
			require.NoError(b, err)
			defer conn.Close()
			request := []byte("GET " + server.BasePath + "/" + path + " HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: gzip, zstd\r\n\r\n")
			bodyBytes := len(f.with("Accept-Encoding", "gzip, zstd").get(path).requireOK().body)
			reader := bufio.NewReader(conn)
			b.ReportAllocs()
			for b.Loop() {
				_, err = conn.Write(request)
				for line := []byte(nil); err == nil && len(line) != len("\r\n"); {
					line, err = reader.ReadSlice('\n')
				}
				if err == nil {
					_, err = reader.Discard(bodyBytes)
				}
				require.NoError(b, err)
			}
			b.ReportMetric(float64(bodyBytes), "body-bytes")
		})
	}
}
