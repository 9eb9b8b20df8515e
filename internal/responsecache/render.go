package responsecache

import (
	"context"
	"fmt"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/cache"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/service"
)

// streamBufferBytes is the memory of a stream beside its rows and its compressor.
const streamBufferBytes = 256 << 10

var errMemoryTimeout = fmt.Errorf("%w: too many large responses are being sent; timeout=%s", fairshare.ErrTimeout, queueTimeout)

// QueryFunc calls service.Query for a request.
type QueryFunc func(context.Context) (*service.Result, error)

// Render builds and caches the response to a request that Lookup has missed. If the client's share of
// the memory is taken, it drops the data, waits, and calls query again.
func (c *Cache) Render(ctx context.Context, request *Request, query QueryFunc) (*Response, error) {
	isHit := true
	var deadline time.Time
	for {
		result, err := query(ctx)
		if err != nil {
			return nil, err
		}
		isHit = isHit && result.IsHit
		response, neededBytes, err := c.renderResult(ctx, request, result)
		if err != nil {
			return nil, err
		}
		if response != nil {
			response.IsHit = isHit
			return response, nil
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(queueTimeout)
		}
		waitCtx, cancel := context.WithDeadlineCause(ctx, deadline, errMemoryTimeout)
		err = c.memory.waitForCapacity(waitCtx, request.client.ShareID(), neededBytes)
		cancel()
		if err != nil {
			return nil, err
		}
	}
}

// renderResult closes result. It returns the response, or else the bytes that it could not reserve.
func (c *Cache) renderResult(ctx context.Context, request *Request, result *service.Result) (_ *Response, neededBytes int, _ error) {
	defer result.Close()
	client := request.client.ShareID()
	dataID, dataBytes := result.Memory()
	releaseListing := func() {}
	if result.IsListing() { // it may be evicted while this request waits for a build slot
		releaseListing = c.memory.tryReserve(client, dataID, dataBytes)
	}
	if releaseListing == nil {
		return nil, c.memory.countUnreserved(dataID, dataBytes), nil
	}
	defer releaseListing()
	e, err := c.getEncoded(ctx, request.variant, client, result)
	if err != nil {
		return nil, 0, err
	}
	e.recordHit()
	if response, ok := c.reserveBody(request, e); ok {
		return &response, 0, nil
	}
	if !result.Version.IsAtLeast(e.version) { // e's ETag and length are those of newer data, so Render must query again
		return nil, 0, nil
	}

	// dataBytes/5 estimates the memory of the matching rows and their redacted copies.
	streamBytes := min(streamBufferBytes+e.encoding.compressorBytes+dataBytes/5, c.memory.maxStreamBytes)
	response, err := c.prepareStream(ctx, request, result, e, streamBytes)
	if response != nil || err != nil {
		return response, 0, err
	}
	releaseListing() // so that its bytes count as needed
	return nil, streamBytes + c.memory.countUnreserved(dataID, dataBytes), nil
}

// prepareStream returns a response that is encoded while it is sent, or nil if its memory cannot be reserved.
func (c *Cache) prepareStream(ctx context.Context, request *Request, result *service.Result, e *encoded, streamBytes int) (*Response, error) {
	streamed := *e
	streamed.chunks = nil
	if e.encoding != identityEncoding {
		streamed.contentLength = nil
	}
	response := &Response{request: request, encoded: &streamed}
	client := request.client.ShareID()
	dataID, dataBytes := result.Memory()
	releaseData := c.memory.tryReserve(client, dataID, dataBytes)
	if releaseData == nil {
		return nil, nil
	}
	releaseStream := c.memory.tryReserve(client, response, streamBytes)
	if releaseStream == nil {
		releaseData()
		return nil, nil
	}
	response.release = func() {
		releaseStream()
		releaseData()
	}
	releaseSlot, err := c.buildSlots.Acquire(ctx, client, 1)
	if err == nil {
		defer releaseSlot()
		response.stream, err = result.Evaluate(ctx)
	}
	if err != nil {
		response.Close()
		return nil, err
	}
	return response, nil
}

// getEncoded returns a build that is at least as new as result. One build of a key runs at a time, and
// none starts while the cache has one as new, so there is at most one for each version.
func (c *Cache) getEncoded(ctx context.Context, v variant, client string, result *service.Result) (*encoded, error) {
	for {
		if e, ok := c.entries.Lookup(v.key); ok && e.version.IsAtLeast(result.Version) {
			return e, nil
		}
		load := c.entries.FindLoad(v.key)
		if load == nil {
			releaseSlot, err := c.buildSlots.Acquire(ctx, client, 1)
			if err != nil {
				return nil, err
			}
			build := func(ctx context.Context) (cache.Entry[*encoded], error) { return c.build(ctx, v, result) }
			load = c.entries.StartLoad(v.key, build, releaseSlot)
		}
		e, err := load.Wait(ctx)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if e == nil { // the build panicked, or the cache is closed
			return nil, err
		}
		if e.version.IsAtLeast(result.Version) { // an older build's error, such as no match, may no longer hold
			return e, err
		}
	}
}

// build evaluates and encodes result. With an error, the entry has only the version that caused it.
func (c *Cache) build(ctx context.Context, v variant, result *service.Result) (cache.Entry[*encoded], error) {
	e, ok := c.entries.Lookup(v.key)
	if !ok || !e.version.IsAtLeast(result.Version) {
		body, err := result.Evaluate(ctx)
		if err == nil {
			e, err = encodeBody(ctx, body, v, c.config.MaxBodyBytes)
		}
		if err != nil {
			return cache.Entry[*encoded]{Value: &encoded{version: result.Version}}, err
		}
		e.version = result.Version
		e.contentType = []string{result.ContentType()}
		c.rebuilds.add(v, e, result)
	}
	return cache.Entry[*encoded]{Value: e, Bytes: e.bodyBytes, ExpiresAt: e.version.ExpiresAt()}, nil
}
