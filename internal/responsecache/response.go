package responsecache

import (
	"io"
	"net/http"
	"strconv"
	"time"
)

var (
	contentTypeJSON    = []string{"application/json"}
	cacheControl       = []string{"private, no-cache"}
	vary               = []string{"Accept-Encoding, Authorization"}
	cacheStatusHit     = []string{"truenas-facade; hit"}
	cacheStatusMiss    = []string{"truenas-facade; fwd=miss"}
	cacheStatusRequest = []string{"truenas-facade; fwd=request"}
)

// Response is a 200 or 304 response to one request. It must be sent, which releases its memory.
type Response struct {
	IsHit bool // the client did not wait for the NAS

	request *Request
	encoded *encoded
	stream  io.WriterTo // the content, if the body is not cached
	release func()      // may be nil
}

// Send writes the response. A write fails only if the client has gone, so it reports no error.
func (r *Response) Send(w http.ResponseWriter) {
	if r.release != nil {
		defer r.release()
	}
	header, e := w.Header(), r.encoded
	header["Etag"], header["X-Total-Count"], header["Cache-Control"] = e.etag, e.totalCount, cacheControl
	header["Age"] = []string{strconv.Itoa(int(time.Since(e.freshness.StartedAt()) / time.Second))}
	if byOrigin, ok := header["Vary"]; ok {
		header["Vary"] = append(byOrigin, vary...)
	} else {
		header["Vary"] = vary
	}
	switch {
	case r.IsHit:
		header["Cache-Status"] = cacheStatusHit
	case r.request.Revalidate:
		header["Cache-Status"] = cacheStatusRequest
	default:
		header["Cache-Status"] = cacheStatusMiss
	}
	if r.request.matchesETag(e.etag[0]) {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	header["Content-Type"] = contentTypeJSON
	if e.encoding != identityEncoding {
		header["Content-Encoding"] = e.encoding.header
	}
	if e.contentLength != nil {
		header["Content-Length"] = e.contentLength
	}
	if r.stream != nil {
		encoder, finish := e.encoding.newWriter(w)
		_, _ = r.stream.WriteTo(encoder)
		_ = finish()
		return
	}
	for _, chunk := range e.chunks {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}
