package responsecache

import (
	"net/http"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/cache"
)

// Client is the sender of a request.
type Client interface {
	// ShareKey identifies its fair share.
	ShareKey() string
	// Abort closes its connection, from any goroutine.
	Abort()
}

// Request is everything about an HTTP request that the response cache needs.
type Request struct {
	Revalidate bool

	key         cache.Key
	encoding    *encoding
	ifNoneMatch []string
	client      Client
}

// NewRequest keys a request by method, path, query string, content coding, scope and body.
func NewRequest(r *http.Request, client Client, scopeID string, body []byte) Request {
	request := Request{encoding: identityEncoding, ifNoneMatch: r.Header["If-None-Match"], client: client}
	if values := r.Header["Accept-Encoding"]; len(values) > 0 {
		request.encoding = negotiateEncoding(values[0])
	}
	if values := r.Header["Cache-Control"]; len(values) > 0 {
		// A browser's fetch sends max-age=0 for no-cache.
		directives := strings.ToLower(values[0])
		request.Revalidate = strings.Contains(directives, "no-cache") || strings.Contains(directives, "max-age=0")
	}
	// The first three parts hold no space, and scopeID has a fixed length.
	request.key = cache.NewKey(r.Method + " " + r.RequestURI + " " + request.encoding.name + " " + scopeID + string(body))
	return request
}

func (r *Request) matchesETag(etag string) bool {
	for _, list := range r.ifNoneMatch {
		if list == "*" || strings.Contains(list, strings.TrimPrefix(etag, "W/")) {
			return true
		}
	}
	return false
}
