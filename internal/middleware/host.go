package middleware

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/apierror"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

var errHostNotAllowed = &apierror.Error{
	Status: http.StatusForbidden, Errno: truenas.EACCES, Message: "the facade does not serve this Host; add the name to --listen.hosts",
}

// Hosts is the allowlist of Host headers. Without it, any web page could point a name of its own at
// the facade and read it (DNS rebinding).
type Hosts struct {
	IsLoopback bool     // the listener is on loopback, so only local names and Names are allowed
	Names      []string // in lower case; on another listener, none means any
}

// ParseHostName reduces a Host header to its name.
func ParseHostName(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

func (h Hosts) isAllowed(host string) bool {
	if !h.IsLoopback && len(h.Names) == 0 {
		return true
	}
	name := ParseHostName(host)
	if name == "" || name == "localhost" || slices.Contains(h.Names, name) {
		return true
	}
	address, err := netip.ParseAddr(name) // an address cannot be rebound, and probes use one
	return err == nil && (!h.IsLoopback || address.IsLoopback())
}

// AllowHosts rejects a request with any other Host header.
func AllowHosts(hosts Hosts) func(http.Handler) http.Handler {
	return newStage(func(r *http.Request) (*http.Request, error) {
		if !hosts.isAllowed(r.Host) {
			return nil, errHostNotAllowed
		}
		return r, nil
	})
}
