// Package cache is a generic ARC with FNV keys, a byte limit, a TTL for each entry, and one load per key.
package cache

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/arc/v2"
)

const (
	maxKeys       = 8192 // the ARC counts keys, not bytes
	overheadBytes = 768  // an entry's structs, its timer, and its nodes in the ARC's lists
)

// Entry is a value, its size and the end of its TTL.
type Entry[V any] struct {
	Value     V
	Bytes     int
	ExpiresAt time.Time
}

// slot holds one key's entry. An emptied slot stays in the ARC, because Remove would discard the
// key's frequency, and a key whose entry expires would then count as new.
type slot[V any] struct {
	stored atomic.Pointer[storedEntry[V]]
}

type storedEntry[V any] struct {
	Entry[V]
	key         Key
	expiryTimer *time.Timer
}

// Cache is safe for concurrent use.
type Cache[V any] struct {
	maxBytes func() int
	arc      *arc.ARCCache[digest, *slot[V]]
	bytes    atomic.Int64

	ctx     context.Context // of all loads; Close cancels it
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	occupied map[digest]*slot[V] // the slots that have an entry; the ARC does not report its evictions
	loads    map[Key]*Load[V]
}

// New returns a cache, which must be closed. It calls maxBytes at each store, so caches can share one limit.
func New[V any](maxBytes func() int) *Cache[V] {
	slots, _ := arc.NewARC[digest, *slot[V]](maxKeys) // fails only for a size below 1
	c := &Cache[V]{maxBytes: maxBytes, arc: slots, occupied: map[digest]*slot[V]{}, loads: map[Key]*Load[V]{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close cancels the loads in progress, waits for them, and deletes all entries.
func (c *Cache[V]) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.workers.Wait()
	c.DeleteFunc(func(Key) bool { return true })
}

// Bytes is the memory that the entries take.
func (c *Cache[V]) Bytes() int { return int(c.bytes.Load()) }

// Lookup returns the key's value, unless there is none or it has expired.
func (c *Cache[V]) Lookup(key Key) (value V, ok bool) {
	s, ok := c.arc.Get(key.digest)
	if !ok {
		return value, false
	}
	stored := s.stored.Load()
	if stored == nil || stored.key.text != key.text || time.Until(stored.ExpiresAt) <= 0 {
		return value, false
	}
	return stored.Value, true
}

// Store replaces the key's entry. It returns false, and leaves no entry, if the new one is over the byte limit.
func (c *Cache[V]) Store(key Key, entry Entry[V]) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.storeEntry(key, entry)
}

// Delete deletes the key's entry.
func (c *Cache[V]) Delete(key Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.emptySlot(key.digest)
}

// DeleteFunc deletes the entries of the matching keys. A load in progress for such a key still
// delivers its result to those who wait for it, but is not stored, and can no longer be joined.
func (c *Cache[V]) DeleteFunc(matches func(Key) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for digest, s := range c.occupied {
		if matches(s.stored.Load().key) {
			c.emptySlot(digest)
		}
	}
	for key := range c.loads {
		if matches(key) {
			delete(c.loads, key)
		}
	}
}

func (c *Cache[V]) deleteIfExpired(digest digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.occupied[digest]; s != nil && time.Until(s.stored.Load().ExpiresAt) <= 0 {
		c.emptySlot(digest)
	}
}

// storeEntry needs c.mu, as do the functions below.
func (c *Cache[V]) storeEntry(key Key, entry Entry[V]) (fits bool) {
	entry.Bytes += overheadBytes + len(key.text)
	limit := c.maxBytes()
	ttl := time.Until(entry.ExpiresAt)
	if entry.Bytes > limit || ttl <= 0 {
		c.emptySlot(key.digest)
		return entry.Bytes <= limit
	}
	s, isKnown := c.arc.Peek(key.digest)
	if !isKnown {
		c.emptySlot(key.digest) // its slot has left the ARC
		s = &slot[V]{}
		c.arc.Add(key.digest, s)
	}
	stored := &storedEntry[V]{Entry: entry, key: key}
	// The runtime can keep a stopped timer for long, so its function must not refer to the value or the key's text.
	digest := key.digest
	stored.expiryTimer = time.AfterFunc(ttl, func() { c.deleteIfExpired(digest) })
	c.replaceEntry(s, stored) // in one step, so that a concurrent Lookup finds one of the two
	c.occupied[key.digest] = s
	c.evict(limit, s)
	return true
}

func (c *Cache[V]) emptySlot(digest digest) {
	if s := c.occupied[digest]; s != nil {
		c.replaceEntry(s, nil)
		delete(c.occupied, digest)
	}
}

func (c *Cache[V]) replaceEntry(s *slot[V], next *storedEntry[V]) {
	if previous := s.stored.Swap(next); previous != nil {
		previous.expiryTimer.Stop()
		c.bytes.Add(-int64(previous.Bytes))
	}
	if next != nil {
		c.bytes.Add(int64(next.Bytes))
	}
}

// evict enforces the limits on bytes and keys, and never evicts excluded. The ARC's Values lists the
// keys that were used once before those that were used again, each oldest first.
func (c *Cache[V]) evict(limit int, excluded *slot[V]) {
	if c.Bytes() <= limit && len(c.occupied) <= maxKeys+maxKeys/8 {
		return
	}
	for digest := range c.occupied {
		if !c.arc.Contains(digest) {
			c.emptySlot(digest)
		}
	}
	target := limit - limit/8 // the slack spreads the cost of Values over many stores
	for _, s := range c.arc.Values() {
		stored := s.stored.Load()
		if stored == nil || s == excluded {
			continue
		}
		// A large entry is not evicted only to gain slack.
		if c.Bytes() <= target || c.Bytes() <= limit && stored.Bytes > limit/8 {
			return
		}
		c.emptySlot(stored.key.digest)
	}
}
