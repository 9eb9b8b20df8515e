package responsecache

import (
	"context"
	"io"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/cache"
)

// streamBufferBytes is the memory of a stream beside its rows and its compressor.
const streamBufferBytes = 256 << 10

// Render builds and caches the response to a request that Lookup has missed. produce may be called
// again, after a wait for memory.
func (c *Cache) Render(ctx context.Context, request *Request, produce func(context.Context) (*Content, error)) (*Response, error) {
	var deadline time.Time
	for isHit := true; ; {
		content, err := produce(ctx)
		if err != nil {
			return nil, err
		}
		isHit = isHit && content.IsHit
		owner, contentBytes := content.Owner, content.Bytes
		response, streamBytes, err := c.renderContent(ctx, request, content)
		if err != nil {
			return nil, err
		}
		if response != nil {
			response.IsHit = isHit
			return response, nil
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(queueTimeout)
		} else if time.Now().After(deadline) {
			return nil, ErrMemoryQueueTimeout
		}
		waitCtx, cancel := context.WithDeadlineCause(ctx, deadline, ErrMemoryQueueTimeout)
		err = c.memory.waitForRoom(waitCtx, request.client, streamBytes+c.memory.countUnreserved(owner, contentBytes))
		if cancel(); err != nil {
			return nil, err
		}
	}
}

// renderContent returns the response, or nil if the client has no room for the content and streamBytes more.
func (c *Cache) renderContent(ctx context.Context, request *Request, content *Content) (_ *Response, streamBytes int, _ error) {
	if content.IsEvictable {
		release := c.memory.tryReserve(request.client, content.Owner, content.Bytes)
		if release == nil {
			return nil, 0, nil
		}
		defer release()
	}
	e, err := c.getEncoded(ctx, request, request.client.ShareKey(), content)
	if err != nil {
		return nil, 0, err
	}
	e.recordHit()
	if response, ok := c.reserveBody(request, e); ok {
		return &response, 0, nil
	}

	// Stream it. The fifth is for the matching rows and their redacted copies.
	streamed := *e
	if streamed.chunks = nil; e.encoding != identityEncoding {
		streamed.contentLength = nil
	}
	response := &Response{request: request, encoded: &streamed}
	streamBytes = min(streamBufferBytes+e.encoding.compressorBytes+content.Bytes/5, c.memory.maxWeight/2)
	releaseContent := c.memory.tryReserve(request.client, content.Owner, content.Bytes)
	if releaseContent == nil {
		return nil, streamBytes, nil
	}
	releaseStream := c.memory.tryReserve(request.client, response, streamBytes)
	if releaseStream == nil {
		releaseContent()
		return nil, streamBytes, nil
	}
	response.release = func() { releaseStream(); releaseContent() }
	if response.stream, err = c.runInSlot(ctx, request.client.ShareKey(), content); err != nil {
		response.release()
		return nil, 0, err
	}
	return response, 0, nil
}

// getEncoded returns an entry that was built from the same data as content. Identical requests share one build.
func (c *Cache) getEncoded(ctx context.Context, request *Request, shareKey string, content *Content) (*encoded, error) {
	key, requested := request.key, request.encoding
	entry, _, err := c.entries.Get(ctx, &cache.Request[*encoded]{
		Key:   key,
		Admit: func(ctx context.Context) (func(), error) { return c.acquireRenderSlot(ctx, shareKey) },
		Accept: func(entry *cache.Entry[*encoded]) bool {
			now := time.Now()
			return entry.Value.freshness.IsFresh(now, false) && content.Freshness.IsFresh(now, false)
		},
		Load: func(ctx context.Context) (result cache.Result[*encoded], err error) {
			body, total, err := runQuery(ctx, content)
			if err != nil {
				return result, err
			}
			e, err := encodeResult(ctx, body, total, requested, c.config.MaxBodyBytes)
			if err != nil {
				return result, err
			}
			e.freshness = content.Freshness
			c.rebuilds.add(Request{key: key, encoding: requested}, e, content.Lookup)
			// IsValid ends its life, together with the data's.
			return cache.Result[*encoded]{Value: e, Bytes: e.bodyBytes, StartedAt: time.Now(), TTL: 24 * time.Hour}, nil
		},
	})
	if err != nil {
		return nil, err
	}
	return entry.Value, nil
}

func (c *Cache) acquireRenderSlot(ctx context.Context, shareKey string) (release func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queueTimeout, ErrRenderQueueTimeout)
	defer cancel()
	lease, err := c.renderSlots.Acquire(ctx, shareKey, 1)
	if err != nil {
		return nil, err
	}
	return lease.Release, nil
}

func (c *Cache) runInSlot(ctx context.Context, shareKey string, content *Content) (io.WriterTo, error) {
	release, err := c.acquireRenderSlot(ctx, shareKey)
	if err != nil {
		return nil, err
	}
	defer release()
	body, _, err := runQuery(ctx, content)
	return body, err
}

func runQuery(ctx context.Context, content *Content) (io.WriterTo, int, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queryTimeout, ErrQueryTimeout)
	defer cancel()
	return content.Run(ctx)
}
