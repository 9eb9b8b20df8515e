package resource

import (
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
)

// Data is a decoded upstream response, the same for all clients. It is immutable, and has one of its
// first four fields.
type Data struct {
	value          *jsonvalue.Value
	roots          []*datasetNode
	snapshotCounts map[string]int // by dataset
	entries        *directoryEntries

	bytes int
}

// Bytes estimates the data's memory.
func (d *Data) Bytes() int { return d.bytes }

// Snapshot is one version of an upstream response.
type Snapshot = mirror.Snapshot[*Data]
