// Package fairshare is a weighted FIFO semaphore with a fixed cap for each client. A request first waits
// for its client's share, and only then for the capacity, so a client's backlog delays no other client.
package fairshare

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// The errors of Acquire. Their text is for clients.
var (
	ErrOverShare = errors.New("the client has reached its share of the queue")
	ErrTimeout   = errors.New("queue timeout")
)

// Config sets a limiter's capacities, in the unit of the weights.
type Config struct {
	Name                     string // what is limited, for error messages
	Capacity, ClientCapacity int
	MaxWaiting               int // requests of one client; zero means no limit
	Timeout                  time.Duration
}

// Limiter is safe for concurrent use.
type Limiter struct {
	config     Config
	capacity   *semaphore.Weighted
	errTimeout error

	mu     sync.Mutex
	shares map[string]*share // of the clients that hold or wait
}

type share struct {
	capacity                   *semaphore.Weighted
	requestCount, waitingCount int
}

// New returns a limiter.
func New(config Config) *Limiter {
	return &Limiter{
		config:     config,
		capacity:   semaphore.NewWeighted(int64(config.Capacity)),
		errTimeout: fmt.Errorf("%w: too many %s; timeout=%s", ErrTimeout, config.Name, config.Timeout),
		shares:     map[string]*share{},
	}
}

// Acquire waits until client may hold weight, which counts as at most ClientCapacity. release is idempotent.
func (l *Limiter) Acquire(ctx context.Context, client string, weight int) (release func(), _ error) {
	if release, ok := l.TryAcquire(client, weight); ok {
		return release, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, l.config.Timeout, l.errTimeout)
	defer cancel()
	s, waitingCount := l.updateShare(client, 1, 1)
	defer l.updateShare(client, -1, -1)
	if l.config.MaxWaiting > 0 && waitingCount > l.config.MaxWaiting {
		return nil, fmt.Errorf("%w: limit=%d waiting %s", ErrOverShare, l.config.MaxWaiting, l.config.Name)
	}
	units := l.toUnits(weight)
	if s.capacity.Acquire(ctx, units) != nil {
		return nil, context.Cause(ctx)
	}
	if l.capacity.Acquire(ctx, units) != nil {
		s.capacity.Release(units)
		return nil, context.Cause(ctx)
	}
	return l.newRelease(client, units), nil
}

// TryAcquire is Acquire without the wait.
func (l *Limiter) TryAcquire(client string, weight int) (release func(), ok bool) {
	s, _ := l.updateShare(client, 1, 0)
	defer l.updateShare(client, -1, 0)
	units := l.toUnits(weight)
	if !s.capacity.TryAcquire(units) {
		return nil, false
	}
	if !l.capacity.TryAcquire(units) {
		s.capacity.Release(units)
		return nil, false
	}
	return l.newRelease(client, units), true
}

func (l *Limiter) toUnits(weight int) int64 { return int64(min(weight, l.config.ClientCapacity)) }

// newRelease keeps the client's share in the map until its result is called.
func (l *Limiter) newRelease(client string, units int64) func() {
	s, _ := l.updateShare(client, 1, 0)
	return sync.OnceFunc(func() {
		l.capacity.Release(units)
		s.capacity.Release(units)
		l.updateShare(client, -1, 0)
	})
}

// updateShare adds to the counts of the client's share, which exists while it has a request.
func (l *Limiter) updateShare(client string, addedRequests, addedWaiting int) (_ *share, waitingCount int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.shares[client]
	if s == nil {
		s = &share{capacity: semaphore.NewWeighted(int64(l.config.ClientCapacity))}
		l.shares[client] = s
	}
	s.requestCount += addedRequests
	s.waitingCount += addedWaiting
	if s.requestCount == 0 {
		delete(l.shares, client)
	}
	return s, s.waitingCount
}
