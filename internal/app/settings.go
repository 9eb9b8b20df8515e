package app

import (
	"time"

	"github.com/truenas-facade/truenas-facade/internal/accesslog"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// Settings are the flags' values, as they were given.
type Settings struct {
	ListenAddr, ListenCert, ListenKey, MetricsAddr string
	ListenHosts, TrustedProxies, CORSOrigins       []string
	JSONRPC                                        bool

	URL, Token, TokenFile, User, API, MaxReply string
	Timeout                                    time.Duration

	CAFile, Fingerprint string
	Insecure            bool

	CacheSize                       string
	MaxAge, MinLatency, IdleTimeout time.Duration

	Allow                    policy.Grant
	ClientsFile, TokenHeader string
	LogLevel, AccessFormat   string

	// No flag sets these; tests shorten them. Zero means the upstream client's default.
	PingInterval, AuthRetryInterval, KeyCheckInterval time.Duration
}

// NewSettings returns the settings that apply without any flag.
func NewSettings() Settings {
	return Settings{
		ListenAddr: "localhost:8080",
		API:        string(truenas.Auto), MaxReply: "256MiB", Timeout: time.Minute,
		CacheSize: "128MiB", MaxAge: 2 * time.Minute, MinLatency: 500 * time.Millisecond, IdleTimeout: 15 * time.Minute,
		LogLevel: "info", AccessFormat: string(accesslog.Combined),
	}
}
