package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// parseUpstream validates the settings that say how to reach the NAS.
func (s Settings) parseUpstream(log *zap.Logger) (c truenas.Config, err error) {
	c = truenas.Config{
		User: s.User, API: truenas.Protocol(strings.ToLower(s.API)), Timeout: s.Timeout, Log: log,
		PingInterval: s.PingInterval, AuthRetryInterval: s.AuthRetryInterval, KeyCheckInterval: s.KeyCheckInterval,
	}
	if s.URL == "" {
		return c, errors.New("--truenas.url is needed; to try the facade without a NAS, run `truenas-facade demo`")
	}
	if c.URL, err = truenas.ParseURL(s.URL); err != nil {
		return c, fmt.Errorf("--truenas.url: %w", err)
	}
	switch isPlainText := c.URL.Scheme == "http"; {
	case !slices.Contains([]truenas.Protocol{truenas.Auto, truenas.REST, truenas.JSONRPC}, c.API):
		return c, errors.New("--truenas.api must be auto, rest or jsonrpc")
	case isPlainText && c.API == truenas.JSONRPC:
		return c, truenas.ErrKeyOverPlainText
	case isPlainText && (s.CAFile != "" || s.Fingerprint != ""):
		return c, errors.New("--tls.ca-file and --tls.fingerprint need https:// in --truenas.url")
	case isPlainText && !s.Insecure && !truenas.IsLoopback(c.URL.Hostname()):
		return c, errors.New("http:// sends the key unencrypted; use https:// in --truenas.url, or accept that with --tls.insecure")
	case s.Timeout <= 0:
		return c, errors.New("--truenas.timeout must be above zero")
	}
	if c.Key, err = s.readKey(); err != nil {
		return c, err
	}
	if c.MaxResponseBytes, err = parseSize("--truenas.max-reply", s.MaxReply); err != nil {
		return c, err
	}
	c.TLS, err = truenas.NewTLSConfig(s.CAFile, s.Fingerprint, s.Insecure)
	return c, err
}

func (s Settings) readKey() (key *truenas.Key, err error) {
	if (s.Token == "") == (s.TokenFile == "") {
		return nil, errors.New("give the API key as either --truenas.token or --truenas.token-file")
	}
	flag := "--truenas.token"
	if s.Token != "" {
		key, err = truenas.NewKey(s.Token)
	} else {
		flag += "-file"
		key, err = truenas.KeyFromFile(s.TokenFile)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return key, nil
}
