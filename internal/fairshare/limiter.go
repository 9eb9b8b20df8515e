// Package fairshare divides a resource among clients, so that no client can starve another.
//
//   - A client holds at most Capacity-Reserve, so another client's small request need not wait.
//   - While another client waits, a client is granted nothing that takes it past half of Capacity,
//     unless it holds nothing.
//   - The waiting client that holds the least is served first, and its requests in FIFO order. A
//     request that does not fit blocks those behind it, so large weights do not starve.
//   - A client that holds more than half loses revocable leases to a waiting client that does not.
//
// A goroutine that holds a lease must not call Acquire on the same Limiter: it can wait for itself.
package fairshare

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"sync"
)

// The errors of TryAcquire.
var (
	ErrOverShare = errors.New("the client has reached its share of the capacity")
	ErrFull      = errors.New("other clients hold the capacity")
)

// Config is in the unit of the weights. Capacity 1 with Reserve 0 is a round-robin mutex.
type Config struct{ Capacity, Reserve int }

// Limiter is a weighted semaphore with a queue for each client. Its operations take O(log n) time
// for n waiting clients.
type Limiter struct {
	capacity  int
	maxHeld   int // per client
	fairShare int // per client, while another client waits

	mu       sync.Mutex
	accounts map[string]*account // the clients that hold or wait
	queue    accountHeap         // the clients that wait
	dominant *account            // the client that holds more than half, if any
	held     int
	revoked  int // the part of held that is revoked and not yet released
	lastTurn uint64
}

// New panics unless 0 <= config.Reserve < config.Capacity.
func New(config Config) *Limiter {
	if config.Reserve < 0 || config.Reserve >= config.Capacity {
		panic(fmt.Sprintf("fairshare: Reserve=%d must be at least 0 and less than Capacity=%d", config.Reserve, config.Capacity))
	}
	maxHeld := config.Capacity - config.Reserve
	return &Limiter{capacity: config.Capacity, maxHeld: maxHeld, fairShare: min(config.Capacity/2, maxHeld), accounts: map[string]*account{}}
}

// Acquire blocks until it grants weight to client, or returns context.Cause(ctx). It clamps weight
// to the range from 1 to Capacity-Reserve.
func (l *Limiter) Acquire(ctx context.Context, client string, weight int) (*Lease, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	l.mu.Lock()
	lease := l.enqueue(client, weight)
	if lease.state == stateHeld {
		l.dispatchAndUnlock()
		return lease, nil
	}
	lease.granted = make(chan struct{})
	l.dispatchAndUnlock()
	select {
	case <-lease.granted:
		return lease, nil
	case <-ctx.Done():
		lease.Release()
		return nil, context.Cause(ctx)
	}
}

// TryAcquire is Acquire without the wait. It returns ErrOverShare if weight would take client past
// half of Capacity, and otherwise ErrFull.
func (l *Limiter) TryAcquire(client string, weight int) (*Lease, error) {
	l.mu.Lock()
	defer l.dispatchAndUnlock()
	lease := l.enqueue(client, weight)
	if lease.state == stateHeld {
		return lease, nil
	}
	l.remove(lease)
	if l.exceedsShare(lease) {
		return nil, ErrOverShare
	}
	return nil, ErrFull
}

// enqueue returns a lease that is held if it could be granted at once, and waiting if not.
func (l *Limiter) enqueue(client string, weight int) *Lease {
	owner := l.accounts[client]
	if owner == nil {
		owner = &account{client: client, queueIndex: notQueued}
		l.accounts[client] = owner
	}
	lease := &Lease{limiter: l, owner: owner, weight: min(max(weight, 1), l.maxHeld)}
	lease.element = owner.waiting.PushBack(lease)
	l.updateQueue(owner)
	l.grantWaiting()
	return lease
}

// grantWaiting grants leases in queue order until one does not fit.
func (l *Limiter) grantWaiting() {
	for len(l.queue) > 0 {
		owner := l.queue[0]
		lease := owner.nextWaiting()
		if l.held+lease.weight > l.capacity || owner.held+lease.weight > l.maxHeld || (owner.overShare && len(l.queue) > 1) {
			return
		}
		owner.waiting.Remove(lease.element)
		lease.state, lease.element = stateHeld, nil
		l.addHeld(owner, lease.weight)
		l.updateQueue(owner)
		if lease.granted != nil {
			close(lease.granted)
		}
	}
}

// remove ends a lease in any state.
func (l *Limiter) remove(lease *Lease) {
	owner := lease.owner
	switch lease.state {
	case stateReleased:
		return
	case stateWaiting:
		owner.waiting.Remove(lease.element)
	case stateHeld:
		lease.clearRevoke()
		l.addHeld(owner, -lease.weight)
	case stateRevoked:
		l.revoked -= lease.weight
		owner.revoked -= lease.weight
		l.addHeld(owner, -lease.weight)
	}
	lease.state = stateReleased
	l.updateQueue(owner)
	if owner.held == 0 && owner.waiting.Len() == 0 {
		delete(l.accounts, owner.client)
	}
}

// addHeld also moves owner behind the other clients that hold as much.
func (l *Limiter) addHeld(owner *account, delta int) {
	l.held += delta
	owner.held += delta
	owner.turn = l.nextTurn()
	if owner.held > l.capacity/2 {
		l.dominant = owner
	} else if l.dominant == owner {
		l.dominant = nil
	}
}

// updateQueue restores the heap order after a change to owner.held or owner.waiting.
func (l *Limiter) updateQueue(owner *account) {
	if owner.waiting.Len() == 0 {
		if owner.queueIndex != notQueued {
			heap.Remove(&l.queue, owner.queueIndex)
		}
		return
	}
	owner.overShare = l.exceedsShare(owner.nextWaiting())
	if owner.queueIndex == notQueued {
		owner.turn = l.nextTurn()
		heap.Push(&l.queue, owner)
	} else {
		heap.Fix(&l.queue, owner.queueIndex)
	}
}

func (l *Limiter) exceedsShare(lease *Lease) bool {
	return lease.owner.held > 0 && lease.owner.held+lease.weight > l.fairShare
}

func (l *Limiter) nextTurn() uint64 {
	l.lastTurn++
	return l.lastTurn
}
