package app

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/truenas-facade/truenas-facade/internal/accesslog"
	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/listener"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/spec"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// Config is the validated settings.
type Config struct {
	Log      *zap.Logger
	Upstream truenas.Config
	Store    resource.Config
	Clients  *authn.File // nil without a clients file

	hostNames, trustedProxies, corsOrigins []string
	tokenHeader                            string
	accessFormat                           accesslog.Format
	listenerTLS                            *tls.Config
}

// Validate checks every setting and reads the files that they name. It opens no socket.
func (s Settings) Validate(logOutput io.Writer) (c *Config, err error) {
	c = &Config{}
	if c.Log, err = newLogger(s.LogLevel, logOutput); err != nil {
		return nil, err
	}
	if c.Upstream, err = s.parseUpstream(c.Log); err != nil {
		return nil, err
	}
	if c.Store, err = s.parseStore(c.Log, c.Upstream.MaxResponseBytes); err != nil {
		return nil, err
	}
	c.Upstream.ProbeRequests = resource.ListProbeRequests(c.Store.Instance)
	if s.ClientsFile != "" {
		if c.Clients, err = authn.Open(s.ClientsFile, c.Store.Instance, c.Log); err != nil {
			return nil, fmt.Errorf("--clients.file: %w", err)
		}
	}
	if c.corsOrigins, err = parseOrigins(s.CORSOrigins); err != nil {
		return nil, err
	}
	if c.trustedProxies, err = parseTrustedProxies(s.TrustedProxies); err != nil {
		return nil, err
	}
	if c.tokenHeader, err = parseTokenHeader(s.TokenHeader); err != nil {
		return nil, err
	}
	c.accessFormat = accesslog.Format(strings.ToLower(s.AccessFormat))
	if c.accessFormat != accesslog.Combined && c.accessFormat != accesslog.JSON {
		return nil, errors.New("--log.access-format must be combined or json")
	}
	for _, host := range s.ListenHosts {
		if strings.Contains(host, "/") {
			return nil, fmt.Errorf("--listen.hosts: %q is not a host name such as apps.example.com", host)
		}
		c.hostNames = append(c.hostNames, middleware.ParseHostName(strings.TrimSpace(host)))
	}
	if _, err := net.ResolveTCPAddr("tcp", s.ListenAddr); err != nil {
		return nil, fmt.Errorf("--listen.addr: %w", err)
	}
	if _, err := net.ResolveTCPAddr("tcp", s.MetricsAddr); err != nil {
		return nil, fmt.Errorf("--metrics.addr: %w", err)
	}
	if c.listenerTLS, err = listener.NewTLSConfig(s.ListenCert, s.ListenKey, c.Log); err != nil {
		return nil, err
	}
	return c, nil
}

func (s Settings) parseStore(log *zap.Logger, maxResponseBytes int) (c resource.Config, err error) {
	c = resource.Config{Log: log, MaxResponseBytes: maxResponseBytes, Timeout: s.Timeout}
	c.Policy = mirror.Policy{MaxAge: s.MaxAge, MinLatency: s.MinLatency, IdleTimeout: s.IdleTimeout}
	if min(s.MaxAge, s.MinLatency, s.IdleTimeout) < 0 {
		return c, errors.New("--cache.max-age, --cache.min-latency and --cache.idle-timeout cannot be negative")
	}
	if c.CacheBytes, err = parseSize("--cache.size", s.CacheSize); err != nil {
		return c, err
	}
	if c.Instance, err = resource.NewInstanceScope(s.Allow); err != nil {
		return c, fmt.Errorf("--allow: %w", err)
	}
	c.Spec, err = spec.Load()
	return c, err
}

func parseSize(flag, text string) (int, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < 4<<10 || size >= math.MaxInt/16 {
		return 0, fmt.Errorf("%s must be a size of at least 4KiB with its unit, such as 128MiB, not %q", flag, text)
	}
	return int(size), nil
}

// parseOrigins returns --cors.origins as browsers send them.
func parseOrigins(texts []string) (origins []string, err error) {
	for _, text := range texts {
		text = strings.ToLower(strings.TrimRight(strings.TrimSpace(text), "/"))
		if text != "*" {
			u, err := url.Parse(text)
			if err != nil || u.Host == "" || text != u.Scheme+"://"+u.Host {
				return nil, fmt.Errorf("--cors.origins: %q is not an origin such as https://apps.example.com", text)
			}
			text = strings.TrimSuffix(text, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
		}
		origins = append(origins, text)
	}
	return origins, nil
}

// parseTrustedProxies also takes a single address for its CIDR.
func parseTrustedProxies(texts []string) (cidrs []string, _ error) {
	for _, text := range texts {
		text = strings.TrimSpace(text)
		if address, err := netip.ParseAddr(text); err == nil {
			text = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()).String()
		}
		if _, err := netip.ParsePrefix(text); err != nil {
			return nil, fmt.Errorf("--listen.trusted-proxies: %q is not a CIDR such as 10.42.0.0/16", text)
		}
		cidrs = append(cidrs, text)
	}
	return cidrs, nil
}

var headerNamePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)

// parseTokenHeader returns the canonical name. It rejects the headers that are logged or have another meaning.
func parseTokenHeader(text string) (string, error) {
	name := http.CanonicalHeaderKey(text)
	reserved := []string{"Authorization", "Cookie", "Host", "Origin", "Referer", "User-Agent", "X-Forwarded-For"}
	if name != "" && (!headerNamePattern.MatchString(name) || slices.Contains(reserved, name)) {
		return "", errors.New("--clients.token-header must be the name of a header of its own, such as Cf-Access-Jwt-Assertion")
	}
	return name, nil
}

func newLogger(levelName string, output io.Writer) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(strings.Replace(strings.ToLower(levelName), "warning", "warn", 1))
	if err != nil {
		return nil, errors.New("--log.level must be debug, info, warn or error")
	}
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.ISO8601TimeEncoder
	core := zapcore.NewCore(zapcore.NewJSONEncoder(encoding), zapcore.Lock(zapcore.AddSync(output)), level)
	// Clients can cause failures at will, and must not fill the disk with them.
	return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, 10, 1000)), nil
}
