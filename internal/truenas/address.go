package truenas

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

// pastedSuffix is what follows the NAS's address in a URL copied from a browser or an API client.
var pastedSuffix = regexp.MustCompile(`(?i)(/(ui|api|websocket)(/.*)?|/+)$`)

// ParseURL parses the NAS's address and removes a pasted UI or API path. Its errors omit text, which
// may contain a password.
func ParseURL(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return nil, errors.New("not an address such as https://nas.example.com")
	}
	scheme := map[string]string{"https": "https", "wss": "https", "http": "http", "ws": "http"}[u.Scheme]
	if scheme == "" {
		return nil, errors.New("the scheme must be https or http")
	}
	if u.User != nil {
		return nil, errors.New("it must hold no user or password; give the key as --truenas.token")
	}
	return &url.URL{Scheme: scheme, Host: u.Host, Path: pastedSuffix.ReplaceAllString(u.Path, "")}, nil
}

// IsLoopback reports whether a host name or address is a loopback address.
func IsLoopback(host string) bool {
	if strings.EqualFold(host, "localhost") {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}
