// Package mirror keeps fixed upstream resources current: it loads each, patches it with events, and
// reloads it in the background. It publishes immutable, versioned snapshots, and knows no resource.
package mirror

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/truenas-facade/truenas-facade/internal/cache"
)

// Set is a group of mirrors that store their snapshots in one cache.
type Set[V Value] struct {
	snapshots *cache.Cache[*Snapshot[V]]
	changed   atomic.Pointer[chan struct{}]

	ctx     context.Context // Close cancels it
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// NewSet returns an empty set, which must be closed.
func NewSet[V Value](maxBytes int) *Set[V] {
	s := &Set[V]{snapshots: cache.New[*Snapshot[V]](func() int { return maxBytes })}
	s.changed.Store(new(make(chan struct{})))
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Close cancels the loads in progress and waits for the mirrors' goroutines.
func (s *Set[V]) Close() {
	s.cancel()
	s.workers.Wait()
	s.snapshots.Close()
}

// Bytes is the memory that the snapshots take.
func (s *Set[V]) Bytes() int { return s.snapshots.Bytes() }

// Changed returns a channel that is closed when any mirror next publishes or drops a snapshot. To miss
// no change, call it before reading the snapshots.
func (s *Set[V]) Changed() <-chan struct{} { return *s.changed.Load() }

func (s *Set[V]) signalChange() { close(*s.changed.Swap(new(make(chan struct{})))) }
