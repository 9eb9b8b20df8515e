// Package responsecache caches encoded responses: their keys, ETags, compression and conditional
// requests, and the limits on the responses being built and the bytes being sent.
package responsecache

import (
	"context"
	"sync"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/cache"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
)

const (
	maxBuilds       = 4
	maxClientBuilds = 3
	queueTimeout    = 10 * time.Second
)

// Config sets a cache's limits.
type Config struct {
	MaxBytes        func() int
	MaxBodyBytes    int // a larger body is streamed
	MaxSendingBytes int // kept alive by responses in progress
	IdleTimeout     time.Duration
	Changed         func() <-chan struct{} // service.Service.Changed
}

// Cache is safe for concurrent use.
type Cache struct {
	config     Config
	entries    *cache.Cache[*encoded]
	buildSlots *fairshare.Limiter
	memory     *memoryBudget
	rebuilds   rebuildList

	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// New returns a cache, which must be closed.
func New(config Config) *Cache {
	c := &Cache{
		config:  config,
		entries: cache.New[*encoded](config.MaxBytes),
		memory:  newMemoryBudget(config.MaxSendingBytes),
		buildSlots: fairshare.New(fairshare.Config{
			Name: "responses are being built", Capacity: maxBuilds, ClientCapacity: maxClientBuilds, Timeout: queueTimeout,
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
	e, ok := c.entries.Lookup(request.key)
	if !ok || !e.version.Revalidate(request.Freshness) {
		return response, false
	}
	e.recordHit()
	response, ok = c.reserveBody(request, e)
	response.IsHit = true
	return response, ok
}

// reserveBody fails if the response needs a body that is not cached, or that exceeds the client's share.
func (c *Cache) reserveBody(request *Request, e *encoded) (response Response, ok bool) {
	response = Response{request: request, encoded: e}
	if request.isHead || request.matchesETag(e.etag[0]) || e.chunks != nil && e.bodyBytes <= smallBytes {
		return response, true
	}
	if e.chunks != nil {
		response.release = c.memory.tryReserve(request.client.ShareID(), e, e.bodyBytes)
	}
	return response, response.release != nil
}
