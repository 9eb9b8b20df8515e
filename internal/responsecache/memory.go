package responsecache

import (
	"context"
	"sync"
)

// smallBytes is the size up to which memory is bounded by the number of connections instead.
const smallBytes = 32 << 10

// memoryBudget bounds what responses in progress keep alive, whether or not it is still cached.
// What several of them share counts once, against the client that reserved it first. It has no queue,
// so a large response that waits delays no smaller one that fits.
type memoryBudget struct {
	capacity int
	// A response's data and its stream count as at most these. Their sum is one client's share.
	maxDataBytes, maxStreamBytes int

	mu            sync.Mutex
	reservations  map[any]*reservation // by the owner of the memory
	reservedBytes int
	clientBytes   map[string]int
	released      chan struct{} // closed at the next release
}

type reservation struct {
	client             string
	bytes, holderCount int
}

func newMemoryBudget(bytes int) *memoryBudget {
	return &memoryBudget{
		capacity: bytes, maxDataBytes: bytes / 2, maxStreamBytes: bytes / 8,
		reservations: map[any]*reservation{}, clientBytes: map[string]int{}, released: make(chan struct{}),
	}
}

// hasCapacity needs b.mu.
func (b *memoryBudget) hasCapacity(client string, bytes int) bool {
	return b.reservedBytes+bytes <= b.capacity && b.clientBytes[client]+bytes <= b.maxDataBytes+b.maxStreamBytes
}

// tryReserve returns nil if owner's bytes exceed the client's share or the capacity. release is idempotent.
func (b *memoryBudget) tryReserve(client string, owner any, bytes int) (release func()) {
	if bytes <= smallBytes {
		return func() {}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.reservations[owner]
	if r == nil {
		r = &reservation{client: client, bytes: min(bytes, b.maxDataBytes)}
		if !b.hasCapacity(client, r.bytes) {
			return nil
		}
		b.reservations[owner] = r
		b.reservedBytes += r.bytes
		b.clientBytes[client] += r.bytes
	}
	r.holderCount++
	return sync.OnceFunc(func() { b.removeHolder(owner) })
}

func (b *memoryBudget) removeHolder(owner any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.reservations[owner]
	r.holderCount--
	if r.holderCount > 0 {
		return
	}
	delete(b.reservations, owner)
	b.reservedBytes -= r.bytes
	b.clientBytes[r.client] -= r.bytes
	if b.clientBytes[r.client] == 0 {
		delete(b.clientBytes, r.client)
	}
	close(b.released)
	b.released = make(chan struct{})
}

// countUnreserved returns what tryReserve would add for owner's bytes.
func (b *memoryBudget) countUnreserved(owner any, bytes int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bytes <= smallBytes || b.reservations[owner] != nil {
		return 0
	}
	return min(bytes, b.maxDataBytes)
}

// waitForCapacity returns once the client could reserve bytes. The waiting request must hold no data,
// or the waiting requests would keep alive the very memory that the budget bounds.
func (b *memoryBudget) waitForCapacity(ctx context.Context, client string, bytes int) error {
	for ctx.Err() == nil {
		b.mu.Lock()
		hasCapacity, released := b.hasCapacity(client, bytes), b.released
		b.mu.Unlock()
		if hasCapacity {
			return nil
		}
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
