package responsecache

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/cache"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/service"
)

// variant identifies one cached response.
type variant struct {
	key             cache.Key
	encoding        *encoding
	acceptsIdentity bool // a small body need not be compressed
}

// Request is everything about a request that the response cache needs.
type Request struct {
	Freshness mirror.Freshness

	variant
	client      service.Client
	ifNoneMatch []string
	isHead      bool
}

// NewRequest keys an HTTP request by scope, content coding, path, query string and body. A path has one
// operation, so the method adds nothing.
func NewRequest(r *http.Request, client service.Client, scope *policy.Scope, body []byte) Request {
	var v variant
	v.encoding, v.acceptsIdentity = negotiateEncoding(r.Header["Accept-Encoding"])
	// The scope's ID has a fixed length, and the two parts after it hold no space.
	v.key = cache.NewKey(scope.ID() + v.encoding.name + strconv.FormatBool(v.acceptsIdentity) + " " + r.RequestURI + " " + string(body))
	return Request{
		Freshness: parseCacheControl(r.Header["Cache-Control"]),
		variant:   v, client: client, ifNoneMatch: r.Header["If-None-Match"], isHead: r.Method == http.MethodHead,
	}
}

// NewCallRequest keys a request of another front end, whose result is not compressed. call must
// determine the operation and its input.
func NewCallRequest(call string, client service.Client, scope *policy.Scope) Request {
	return Request{variant: variant{cache.NewKey(scope.ID() + "call " + call), identityEncoding, true}, client: client}
}

func (r *Request) matchesETag(etag string) bool {
	for _, list := range r.ifNoneMatch {
		if list == "*" || strings.Contains(list, strings.TrimPrefix(etag, "W/")) {
			return true
		}
	}
	return false
}

// parseCacheControl reads no-cache, max-age and max-stale. A malformed number counts as zero.
func parseCacheControl(lines []string) (freshness mirror.Freshness) {
	limitAge := func(age time.Duration) {
		if !freshness.HasMaxAge || age < freshness.MaxAge {
			freshness.MaxAge, freshness.HasMaxAge = age, true
		}
	}
	for _, line := range lines {
		for directive := range strings.SplitSeq(strings.ToLower(line), ",") {
			name, argument, hasArgument := strings.Cut(directive, "=")
			seconds, _ := strconv.ParseUint(strings.Trim(argument, "\" \t"), 10, 31) // the maximum, if it overflows
			switch name = strings.TrimSpace(name); {
			case name == "no-cache":
				limitAge(0)
			case name == "max-age":
				limitAge(time.Duration(seconds) * time.Second)
			case name == "max-stale" && hasArgument:
				freshness.MaxStale = time.Duration(seconds) * time.Second
			case name == "max-stale":
				freshness.MaxStale = mirror.Unlimited
			}
		}
	}
	return freshness
}
