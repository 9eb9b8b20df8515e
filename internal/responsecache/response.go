package responsecache

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/listener"
)

const httpBufferBytes = 2 << 10

var (
	cacheControl       = []string{"private, no-cache"}
	cacheStatusHit     = []string{"truenas-facade; hit"}
	cacheStatusMiss    = []string{"truenas-facade; fwd=miss"}
	cacheStatusRequest = []string{"truenas-facade; fwd=request"}
)

// Response is a successful response to one request. It must be sent or closed, which releases its memory.
type Response struct {
	IsHit bool // the client did not wait for the NAS

	request *Request
	encoded *encoded
	stream  io.WriterTo // the content, if the body is not cached
	release func()      // may be nil
}

// Close releases the response's memory.
func (r *Response) Close() {
	if r.release != nil {
		r.release()
	}
}

// Send writes a 200 or a 304, and closes r. vary is the Vary header. A write fails only if the client
// has gone, so it reports no error.
func (r *Response) Send(w http.ResponseWriter, vary []string) {
	defer r.Close()
	header, e := w.Header(), r.encoded
	header["Etag"], header["X-Total-Count"], header["Cache-Control"] = e.etag, e.totalCount, cacheControl
	header["Age"] = []string{strconv.Itoa(int(time.Since(e.version.StartedAt()) / time.Second))}
	if byOrigin, ok := header["Vary"]; ok {
		vary = append(byOrigin, vary...)
	}
	header["Vary"] = vary
	switch {
	case r.IsHit:
		header["Cache-Status"] = cacheStatusHit
	case r.request.Freshness.HasMaxAge:
		header["Cache-Status"] = cacheStatusRequest
	default:
		header["Cache-Status"] = cacheStatusMiss
	}
	if r.request.matchesETag(e.etag[0]) {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	header["Content-Type"] = e.contentType
	if e.encoding != identityEncoding {
		header["Content-Encoding"] = e.encoding.header
	}
	// net/http adds the length of a body that fits its buffer. A ninth header would make the map grow,
	// which is a fifth of a hit's allocations.
	hasImplicitLength := e.encoding != identityEncoding && e.bodyBytes < httpBufferBytes && !r.request.isHead
	if e.contentLength != nil && !hasImplicitLength {
		header["Content-Length"] = e.contentLength
	}
	switch {
	case r.request.isHead:
		w.WriteHeader(http.StatusOK)
	case len(e.chunks) == 1:
		_, _ = w.Write(e.chunks[0])
	default:
		_ = r.WriteBody(&deadlineWriter{w: w})
	}
}

// WriteBody writes the body alone, in pieces of at most 1 MiB.
func (r *Response) WriteBody(w io.Writer) error {
	if r.stream != nil {
		encoder, finish := r.encoded.encoding.newWriter(w)
		defer finish() //nolint:errcheck // only a compressor has anything left to write, and only Send uses one
		_, err := r.stream.WriteTo(encoder)
		return err
	}
	for _, chunk := range r.encoded.chunks {
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// deadlineWriter renews the write deadline for each chunk, so a client must keep reading, at any size.
type deadlineWriter struct {
	w            http.ResponseWriter
	writtenBytes int // since the last renewal
}

func (d *deadlineWriter) Write(p []byte) (int, error) {
	if d.writtenBytes >= chunkBytes {
		listener.RenewWriteDeadline(d.w)
		d.writtenBytes = 0
	}
	d.writtenBytes += len(p)
	return d.w.Write(p)
}
