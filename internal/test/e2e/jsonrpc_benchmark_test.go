package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// BenchmarkJSONRPCEvent is the time from a dataset's creation until 200 subscribers of the whole tree have its event.
func BenchmarkJSONRPCEvent(b *testing.B) {
	fixture := fakenas.Generate(2000, 8, 1)
	nas := startNAS(b, "27", fixture)
	f := startFacade(b, nas, enableJSONRPC, cacheAll)
	sockets := make([]*socket, 200)
	for i := range sockets {
		sockets[i] = f.openSocket()
		sockets[i].subscribe("pool.dataset.query")
	}
	for i := 0; b.Loop(); i++ {
		nas.CreateDataset(fakenas.Dataset{Name: fmt.Sprint(fixture.Datasets[0].Name, "/new", i)})
		for _, s := range sockets {
			_, _, err := s.conn.Read(context.Background())
			require.NoError(b, err)
		}
	}
}
