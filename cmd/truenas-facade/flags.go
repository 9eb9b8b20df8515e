package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

// flags writes each setting into s, whose values are the defaults.
func flags(s *app.Settings) []cli.Flag {
	return []cli.Flag{
		newStringFlag("truenas.url", &s.URL, "the NAS's address; https:// if it has no scheme"),
		newStringFlag("truenas.token", &s.Token, "the API key; other users can read flags, so prefer the variable or the file"),
		newStringFlag("truenas.token-file", &s.TokenFile, "a file that holds the API key"),
		newStringFlag("truenas.user", &s.User, "the key's user, to log in with auth.login_ex"),
		newStringFlag("truenas.api", &s.API, "auto, rest or jsonrpc"),
		newDurationFlag("truenas.timeout", &s.Timeout, "the longest that a client waits for one call"),
		newStringFlag("truenas.max-reply", &s.MaxReply, "the largest upstream response to accept"),

		newStringFlag("tls.ca-file", &s.CAFile, "trust these PEM certificates for the NAS, in place of the system's"),
		newStringFlag("tls.fingerprint", &s.Fingerprint, "trust the NAS's certificate with this SHA-256"),
		&cli.BoolFlag{Name: "tls.insecure", Destination: &s.Insecure, Sources: env("tls.insecure"), Usage: "accept any certificate, and http://"},

		newListFlag("allow.routes", &s.Allow.Routes, "serve these routes, of "+strings.Join(resource.ListRoutes(false), ", ")+" (default: "+strings.Join(resource.ListRoutes(true), ", ")+")"),
		newListFlag("allow.datasets", &s.Allow.Datasets, "serve only these datasets and those below them (default: all)"),
		newListFlag("allow.paths", &s.Allow.Paths, "list only inside these directories (default: /mnt, or the allowed datasets' directories)"),
		newListFlag("allow.user-properties", &s.Allow.UserProperties, "publish these user properties, by name or glob; comments is one (default: none)"),
		newStringFlag("clients.file", &s.ClientsFile, "a YAML file of clients, their tokens and scopes"),
		newStringFlag("clients.token-header", &s.TokenHeader, "a further header that may carry the token, such as Cf-Access-Jwt-Assertion"),

		newStringFlag("listen.addr", &s.ListenAddr, "the address to serve on"),
		newListFlag("listen.hosts", &s.ListenHosts, "further names to accept in the Host header"),
		newListFlag("listen.trusted-proxies", &s.TrustedProxies, "CIDRs of proxies whose X-Forwarded-For gives the client's address (default: none)"),
		newStringFlag("listen.tls-cert", &s.ListenCert, "serve HTTPS with this PEM certificate"),
		newStringFlag("listen.tls-key", &s.ListenKey, "the certificate's PEM key"),
		&cli.BoolFlag{
			Name: "listen.jsonrpc", Destination: &s.JSONRPC, Sources: env("listen.jsonrpc"),
			Usage: "also serve TrueNAS's JSON-RPC API, read-only, at /api/current",
		},
		newListFlag("cors.origins", &s.CORSOrigins, "origins whose pages may call the facade (default: none)"),
		newStringFlag("metrics.addr", &s.MetricsAddr, "serve Prometheus metrics on this address"),

		newStringFlag("cache.size", &s.CacheSize, "the caches' memory; the process takes up to four times this"),
		newDurationFlag("cache.max-age", &s.MaxAge, "the TTL of a slow upstream response"),
		newDurationFlag("cache.min-latency", &s.MinLatency, "an upstream response that takes this long is slow; a faster one has a TTL of ten times its load time, and at least a second"),
		newDurationFlag("cache.idle-timeout", &s.IdleTimeout, "refresh a slow response other than a listing until it has had no reader for this long; 0s means always"),

		newStringFlag("log.level", &s.LogLevel, "debug, info, warn or error"),
		newStringFlag("log.access-format", &s.AccessFormat, "combined or json"),
	}
}

func newStringFlag(name string, value *string, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Value: *value, Destination: value, Sources: env(name), Usage: usage, Config: cli.StringConfig{TrimSpace: true}}
}

func newDurationFlag(name string, value *time.Duration, usage string) cli.Flag {
	return &cli.DurationFlag{Name: name, Value: *value, Destination: value, Sources: env(name), Usage: usage}
}

// newListFlag leaves value nil unless the flag is given.
func newListFlag(name string, value *[]string, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Sources: env(name), Usage: usage, Action: assign(value)}
}

func envName(flag string) string {
	return strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(flag))
}

func env(flag string) cli.ValueSourceChain { return cli.EnvVars(envName(flag)) }

// normalizeEnvironment removes the line endings that env files and Secrets leave in values. An empty
// variable counts as unset, unless that would lift a restriction.
func normalizeEnvironment(all []cli.Flag) error {
	for _, flag := range all {
		name := envName(flag.Names()[0])
		value, isSet := os.LookupEnv(name)
		var err error
		switch trimmed := strings.TrimSpace(value); {
		case trimmed != "" && (name == "ALLOW_DATASETS" || name == "ALLOW_PATHS"): // a name may end in a space
			err = os.Setenv(name, strings.TrimRight(value, "\r\n"))
		case trimmed != "":
			err = os.Setenv(name, trimmed)
		case isSet && restricts(flag.Names()[0]):
			err = fmt.Errorf("%s is set but empty; give it a value, or unset it", name)
		default:
			err = os.Unsetenv(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func restricts(flag string) bool {
	return flag == "allow.routes" || flag == "allow.datasets" || flag == "allow.paths" || flag == "clients.file"
}
