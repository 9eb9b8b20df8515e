package responsecache

import (
	"context"
	"sync"

	"github.com/truenas-facade/truenas-facade/internal/fairshare"
)

// smallBytes is the size up to which memory is bounded by the number of connections instead.
const smallBytes = 32 << 10

// memoryBudget bounds what responses in progress keep alive, whether or not it is still cached.
// What several of them share counts once, against the client that reserved it first.
type memoryBudget struct {
	limiter *fairshare.Limiter
	// A response's data and its stream count as at most these, so that one always fits a client's share.
	maxDataBytes, maxStreamBytes int

	mu           sync.Mutex
	reservations map[any]*reservation // by the owner of the memory
}

type reservation struct {
	release     func()
	holderCount int
}

func newMemoryBudget(bytes int) *memoryBudget {
	b := &memoryBudget{maxDataBytes: bytes / 2, maxStreamBytes: bytes / 8, reservations: map[any]*reservation{}}
	b.limiter = fairshare.New(fairshare.Config{
		Name: "large responses are being sent", Capacity: bytes, ClientCapacity: b.maxDataBytes + b.maxStreamBytes, Timeout: queueTimeout,
	})
	return b
}

// tryReserve returns nil if owner's bytes exceed the client's share.
func (b *memoryBudget) tryReserve(client string, owner any, bytes int) (release func()) {
	if bytes <= smallBytes {
		return func() {}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.reservations[owner]
	if r == nil {
		releaseBytes, ok := b.limiter.TryAcquire(client, min(bytes, b.maxDataBytes))
		if !ok {
			return nil
		}
		r = &reservation{release: releaseBytes}
		b.reservations[owner] = r
	}
	r.holderCount++
	return sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		r.holderCount--
		if r.holderCount == 0 {
			delete(b.reservations, owner)
			r.release()
		}
	})
}

// countUnreserved returns what tryReserve would add for owner's bytes.
func (b *memoryBudget) countUnreserved(owner any, bytes int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.reservations[owner] != nil {
		return 0
	}
	return min(bytes, b.maxDataBytes)
}

// waitForCapacity returns once the client could reserve bytes. The waiting request must hold no data,
// or a queue of requests would keep alive the very memory that the budget bounds.
func (b *memoryBudget) waitForCapacity(ctx context.Context, client string, bytes int) error {
	release, err := b.limiter.Acquire(ctx, client, max(bytes, 1))
	if err == nil {
		release()
	}
	return err
}
