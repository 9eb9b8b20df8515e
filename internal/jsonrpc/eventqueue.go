package jsonrpc

import (
	"sync"
	"sync/atomic"
)

// batch is the events of one change of a feed. All its subscribers share it.
type batch struct {
	feed        *feed
	events      []event
	holderCount atomic.Int32
	totalCount  *atomic.Int64 // the events of all batches that have a holder
}

func (b *batch) retain() {
	if b.holderCount.Add(1) == 1 {
		b.totalCount.Add(int64(len(b.events)))
	}
}

func (b *batch) release() {
	if b.holderCount.Add(-1) == 0 {
		b.totalCount.Add(-int64(len(b.events)))
	}
}

// eventQueue holds the batches that a socket has not begun to send. It is safe for concurrent use.
type eventQueue struct {
	hasBatches chan struct{}

	mu         sync.Mutex
	batches    []*batch
	eventCount int
}

func newEventQueue() *eventQueue { return &eventQueue{hasBatches: make(chan struct{}, 1)} }

// push reports false if the backlog is over the limit. b's own size does not count, so that the import
// of a large pool reaches a client that reads.
func (q *eventQueue) push(b *batch) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	limit := maxUnreadEvents
	if b.totalCount.Load() > maxTotalUnreadEvents {
		limit = 0
	}
	if q.eventCount > limit {
		return false
	}
	b.retain()
	q.batches = append(q.batches, b)
	q.eventCount += len(b.events)
	signal(q.hasBatches)
	return true
}

// pop returns the oldest batch, which the caller must release, or nil.
func (q *eventQueue) pop() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.batches) == 0 {
		return nil
	}
	b := q.batches[0]
	q.batches[0] = nil
	q.batches = q.batches[1:]
	q.eventCount -= len(b.events)
	return b
}
