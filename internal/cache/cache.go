// Package cache is a generic ARC with FNV keys: a byte limit, a TTL per entry, one load per key at a
// time, and background refresh. No stored entry is served past its TTL, and an error is never served as data.
package cache

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/arc/v2"
)

// Config sets a cache's limits and policy.
type Config[V any] struct {
	MaxBytes      func() int // read at each store and sweep, so that caches can share one limit
	SweepInterval time.Duration
	ErrorTTL      time.Duration // how long a failed load's error is returned without a new load

	// With KeepWarm, a load continues when its clients have left, and an entry is refreshed until it has
	// had no reader for IdleTimeout (zero: always). Otherwise it is refreshed once after a hit.
	KeepWarm    bool
	IdleTimeout time.Duration

	IsValid    func(V, time.Time) bool // false drops an entry before its TTL; may be nil
	OnTooLarge func(bytes int)         // called for a value that does not fit; may be nil
}

// Request says how to get one value.
type Request[V any] struct {
	Key   Key
	Group string // the invalidation group
	Load  func(context.Context) (Result[V], error)

	// Admit is called before a load starts, and release when it has ended. A client thus waits in its
	// own queue, and never for a load that waits in another client's. It may be nil.
	Admit func(context.Context) (release func(), err error)
	// Accept can reject an entry that this request did not load. It may be nil.
	Accept func(*Entry[V]) bool
	// IsRetried makes a KeepWarm cache repeat a failed first load, as it repeats a failed refresh.
	IsRetried bool
}

// Result is a loaded value.
type Result[V any] struct {
	Value       V
	Bytes       int
	StartedAt   time.Time // TTL and age count from here
	TTL         time.Duration
	Refreshable bool
}

// Cache is safe for concurrent use.
type Cache[V any] struct {
	config  Config[V]
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu         sync.Mutex
	arc        *arc.ARCCache[digest, *slot[V]]
	active     map[digest]*slot[V] // the slots that hold anything; the ARC does not report evictions
	bytes      int
	generation uint64 // counts invalidations and patches
}

// New returns a cache, which must be closed.
func New[V any](config Config[V]) *Cache[V] {
	slots, _ := arc.NewARC[digest, *slot[V]](maxKeys) // fails only for a size below 1
	c := &Cache[V]{config: config, arc: slots, active: map[digest]*slot[V]{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.workers.Go(c.runSweepLoop)
	return c
}

// Close cancels the loads in progress and waits for them.
func (c *Cache[V]) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.workers.Wait()
}

// Bytes is the memory that the entries take.
func (c *Cache[V]) Bytes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}

// Lookup returns the key's entry if it is fresh, or nil. It starts no load.
func (c *Cache[V]) Lookup(key Key) *Entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.getFreshEntry(c.findSlot(key))
}

// Get returns the request's entry, and whether it was cached. If ctx ends first, the error is its cause.
func (c *Cache[V]) Get(ctx context.Context, request *Request[V]) (entry *Entry[V], hit bool, err error) {
	c.mu.Lock()
	generation := c.generation
	c.mu.Unlock()
	for isFirstAttempt := true; ; isFirstAttempt = false {
		entry, l, isOwn, err := c.getOrStartLoad(ctx, request)
		if l == nil {
			return entry, isFirstAttempt && err == nil, err
		}
		if err := c.waitForLoad(ctx, l); err != nil {
			return nil, false, err
		}
		switch {
		case l.invalidatedAt != 0 && l.invalidatedAt <= generation:
			// The load started before a change that this client may already know of.
		case l.err != nil && l.isAbandoned:
			// Its earlier clients had all left before this one joined.
		case l.err != nil || isOwn || request.accepts(l.entry):
			return l.entry, false, l.err
		}
	}
}

func (r *Request[V]) accepts(entry *Entry[V]) bool { return r.Accept == nil || r.Accept(entry) }

// getOrStartLoad returns an entry, a load that it has joined or started, or an error.
func (c *Cache[V]) getOrStartLoad(ctx context.Context, request *Request[V]) (entry *Entry[V], l *load[V], isOwn bool, err error) {
	var release func()
	for {
		c.mu.Lock()
		s := c.findSlot(request.Key)
		if s != nil {
			s.lastReadAt = time.Now()
		}
		switch fresh := c.getFreshEntry(s); {
		case fresh != nil && request.accepts(fresh):
			fresh.MarkRead()
			entry = fresh
		case s != nil && s.load != nil:
			l = s.load
			l.clientCount++
		case s != nil && time.Now().Before(s.errExpiresAt):
			err = s.err
		case c.ctx.Err() != nil:
			err = c.ctx.Err()
		case request.Admit == nil || release != nil:
			l, isOwn = c.startLoad(c.activateSlot(request, s), request, release), true
			l.clientCount, release = 1, nil
		default:
			c.mu.Unlock()
			if release, err = request.Admit(ctx); err != nil {
				return nil, nil, false, err
			}
			continue
		}
		c.mu.Unlock()
		if release != nil {
			release()
		}
		return entry, l, isOwn, err
	}
}

func (c *Cache[V]) waitForLoad(ctx context.Context, l *load[V]) error {
	select {
	case <-l.done:
		return nil
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.clientCount--; l.clientCount == 0 && !c.config.KeepWarm && !l.isFinished {
		l.isAbandoned = true
		l.cancel()
	}
	return context.Cause(ctx)
}
