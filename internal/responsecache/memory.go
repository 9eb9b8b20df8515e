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
	limiter   *fairshare.Limiter
	maxWeight int

	mu           sync.Mutex
	reservations map[any]*reservation // by the owner of the memory
}

type reservation struct {
	lease    *fairshare.Lease
	shareKey string
	holders  map[*Client]bool
}

func newMemoryBudget(bytes int) *memoryBudget {
	return &memoryBudget{limiter: fairshare.New(fairshare.Config{Capacity: bytes, Reserve: bytes / 4}), maxWeight: bytes / 2, reservations: map[any]*reservation{}}
}

// tryReserve returns nil if the client's share has no room for owner's bytes.
func (b *memoryBudget) tryReserve(client Client, owner any, bytes int) (release func()) {
	if bytes <= smallBytes {
		return func() {}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.reservations[owner]
	if r == nil {
		lease, err := b.limiter.TryAcquire(client.ShareKey(), min(bytes, b.maxWeight))
		if err != nil {
			return nil
		}
		r = &reservation{lease: lease, shareKey: client.ShareKey(), holders: map[*Client]bool{}}
		b.reservations[owner] = r
		lease.SetRevoke(func() { go b.abortHolders(r) }) // the limiter may call this under b.mu
	}
	holder := &client
	r.holders[holder] = true
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if delete(r.holders, holder); len(r.holders) == 0 && b.reservations[owner] == r {
			delete(b.reservations, owner)
			r.lease.Release()
		}
	}
}

// abortHolders ends the responses of a client that holds more than half while another waits.
func (b *memoryBudget) abortHolders(r *reservation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for holder := range r.holders {
		if (*holder).ShareKey() == r.shareKey {
			(*holder).Abort()
		}
	}
}

// countUnreserved returns what tryReserve would add for owner's bytes.
func (b *memoryBudget) countUnreserved(owner any, bytes int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.reservations[owner] != nil {
		return 0
	}
	return min(bytes, b.maxWeight)
}

// waitForRoom returns once the client could reserve bytes. The waiting request must hold nothing,
// or a queue of requests would keep alive the very memory that the budget bounds.
func (b *memoryBudget) waitForRoom(ctx context.Context, client Client, bytes int) error {
	lease, err := b.limiter.Acquire(ctx, client.ShareKey(), max(bytes, 1))
	if err == nil {
		lease.Release()
	}
	return err
}
