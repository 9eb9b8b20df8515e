package responsecache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/service"
)

// chunkBytes is the unit in which a body is stored, so that it grows without being copied.
const chunkBytes = 1 << 20

// encoded is a cached response. Its headers are in the form of http.Header, so a hit only assigns them.
type encoded struct {
	chunks    [][]byte // nil if the body is too large to cache
	bodyBytes int
	jsonBytes int // before compression
	encoding  *encoding
	version   *resource.Version

	etag, totalCount, contentType, contentLength []string
	lastHitAt                                    *atomic.Int64 // Unix seconds; nil unless it is rebuilt in the background
}

// encodeBody writes the body once: into the hash, and through the encoding into at most maxBytes.
func encodeBody(ctx context.Context, body *service.Body, v variant, maxBytes int) (*encoded, error) {
	head := headPool.Get().(*bytes.Buffer)
	defer headPool.Put(head)
	defer head.Reset()
	w := &encodingWriter{ctx: ctx, hash: xxhash.New(), head: head, encoding: v.encoding, acceptsIdentity: v.acceptsIdentity}
	w.body.maxBytes = maxBytes
	size, err := body.WriteTo(w)
	if w.finish == nil {
		w.startEncoding()
	}
	_ = w.finish() // it fails only past maxBytes
	if err != nil {
		return nil, err
	}
	e := &encoded{
		jsonBytes: int(size), encoding: w.encoding, totalCount: []string{strconv.Itoa(body.Total)},
		// The tag depends on the content alone, so it is the same on every replica and tells nothing
		// of what is out of scope. It is weak because it stands for every encoding.
		etag: []string{fmt.Sprintf(`W/"%016x"`, w.hash.Sum64())},
	}
	if !w.body.isOverLimit() {
		e.chunks, e.bodyBytes, e.contentLength = w.body.trim(), w.body.size, []string{strconv.Itoa(w.body.size)}
	} else if e.encoding == identityEncoding {
		e.contentLength = []string{strconv.Itoa(e.jsonBytes)}
	}
	return e, nil
}

var headPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// encodingWriter buffers the first chunk, since the size decides the encoding.
type encodingWriter struct {
	ctx      context.Context
	hash     *xxhash.Digest
	head     *bytes.Buffer
	encoding *encoding
	encoder  io.Writer
	finish   func() error
	body     chunkedBuffer

	acceptsIdentity bool
}

func (w *encodingWriter) Write(p []byte) (int, error) {
	_, _ = w.hash.Write(p) // a hash never fails, nor does a buffer
	if w.encoder == nil {
		if _, _ = w.head.Write(p); w.head.Len() > chunkBytes {
			w.startEncoding()
		}
	} else if !w.body.isOverLimit() {
		_, _ = w.encoder.Write(p) // past the limit, only the hash goes on
	}
	return len(p), context.Cause(w.ctx)
}

func (w *encodingWriter) startEncoding() {
	w.encoding = w.encoding.forSize(w.head.Len(), w.acceptsIdentity)
	if w.encoding == largeZstdEncoding {
		w.body.maxBytes /= 2 // its encoder takes the other half
	}
	w.encoder, w.finish = w.encoding.newWriter(&w.body)
	_, _ = w.encoder.Write(w.head.Bytes())
}

var errOverLimit = errors.New("the body is too large to cache")

type chunkedBuffer struct {
	chunks         [][]byte
	size, maxBytes int
}

func (b *chunkedBuffer) isOverLimit() bool { return b.size > b.maxBytes }

func (b *chunkedBuffer) Write(p []byte) (int, error) {
	if b.size += len(p); b.isOverLimit() {
		b.chunks = nil
		return 0, errOverLimit
	}
	for rest := p; len(rest) > 0; {
		if len(b.chunks) == 0 {
			b.chunks = [][]byte{nil}
		} else if len(b.chunks[len(b.chunks)-1]) == chunkBytes {
			b.chunks = append(b.chunks, make([]byte, 0, chunkBytes))
		}
		last := &b.chunks[len(b.chunks)-1]
		count := min(len(rest), chunkBytes-len(*last))
		*last, rest = append(*last, rest[:count]...), rest[count:]
	}
	return len(p), nil
}

// trim releases the last chunk's spare capacity.
func (b *chunkedBuffer) trim() [][]byte {
	b.chunks[len(b.chunks)-1] = bytes.Clone(b.chunks[len(b.chunks)-1])
	return b.chunks
}
