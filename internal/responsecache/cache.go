// Package responsecache caches encoded responses: their keys, ETags, compression and conditional
// requests, and the fair shares of the CPU and memory that building and sending them takes.
package responsecache

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/cache"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
)

const (
	maxRenders      = 4 // responses being built at once
	reservedRenders = 1 // of those, for clients other than the busiest
	queueTimeout    = 10 * time.Second
	queryTimeout    = 5 * time.Second
)

// The errors of Render, beside those of its producer.
var (
	ErrRenderQueueTimeout = errors.New("render queue timeout: limit=4 timeout=" + queueTimeout.String())
	ErrMemoryQueueTimeout = errors.New("response memory timeout: too many large responses are being sent; timeout=" + queueTimeout.String())
	ErrQueryTimeout       = errors.New("query timeout: the filters took over " + queryTimeout.String() + "; use simpler ones")
)

// Freshness is the validity of the data that a response was built from.
type Freshness interface {
	IsFresh(now time.Time, revalidate bool) bool
	StartedAt() time.Time
	MarkRead()
}

// Content is the data for one response.
type Content struct {
	Freshness Freshness
	IsHit     bool
	// Run evaluates the client's query, and returns the JSON and the number of matches.
	Run func(context.Context) (body io.WriterTo, total int, err error)

	Owner any // identifies the memory that Run uses
	Bytes int
	// IsEvictable means that clients can load any amount of such content, so it is always reserved.
	IsEvictable bool
	// Lookup returns the current content without a load, or nil. If it is set, a costly response is
	// rebuilt in the background when its data changes.
	Lookup func() *Content
}

// Config sets a cache's limits.
type Config struct {
	MaxBytes                   func() int
	MaxBodyBytes               int // a larger body is streamed
	MaxSendingBytes            int // kept alive by responses in progress
	SweepInterval, IdleTimeout time.Duration
}

// Cache is safe for concurrent use.
type Cache struct {
	config      Config
	entries     *cache.Cache[*encoded]
	renderSlots *fairshare.Limiter
	memory      *memoryBudget
	rebuilds    rebuildList

	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// New returns a cache, which must be closed.
func New(config Config) *Cache {
	c := &Cache{
		config: config, memory: newMemoryBudget(config.MaxSendingBytes),
		renderSlots: fairshare.New(fairshare.Config{Capacity: maxRenders, Reserve: reservedRenders}),
		entries: cache.New(cache.Config[*encoded]{
			MaxBytes: config.MaxBytes, SweepInterval: config.SweepInterval,
			IsValid: func(e *encoded, now time.Time) bool { return e.freshness.IsFresh(now, false) },
		}),
	}
	var ctx context.Context
	ctx, c.cancel = context.WithCancel(context.Background())
	c.workers.Go(func() { c.runRebuildLoop(ctx) })
	return c
}

// Close cancels the work in progress and waits for it.
func (c *Cache) Close() {
	c.cancel()
	c.workers.Wait()
	c.entries.Close()
}

// Bytes is the memory that the cached responses take.
func (c *Cache) Bytes() int { return c.entries.Bytes() }

// Lookup returns the cached response, if there is one that can be sent at once. This is all the work of a hit.
func (c *Cache) Lookup(request *Request) (response Response, ok bool) {
	entry := c.entries.Lookup(request.key)
	if entry == nil || request.Revalidate && !entry.Value.freshness.IsFresh(time.Now(), true) {
		return response, false
	}
	e := entry.Value
	if response, ok = c.reserveBody(request, e); ok {
		response.IsHit = true
		e.freshness.MarkRead()
		e.recordHit()
	}
	return response, ok
}

// reserveBody fails if the response needs a body that is not cached, or that the client has no room for.
func (c *Cache) reserveBody(request *Request, e *encoded) (response Response, ok bool) {
	response = Response{request: request, encoded: e}
	if request.matchesETag(e.etag[0]) || e.chunks != nil && e.bodyBytes <= smallBytes {
		return response, true
	}
	if e.chunks != nil {
		response.release = c.memory.tryReserve(request.client, e, e.bodyBytes)
	}
	return response, response.release != nil
}
