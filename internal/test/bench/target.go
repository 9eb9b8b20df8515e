package main

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/server"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// The targets' names, which are also column headings. A facade is named after its upstream protocol.
const (
	nginx      = "nginx"
	varnish    = "Varnish"
	bareChi    = "Bare chi"
	directCall = "Direct call"
	rest       = "REST"
	jsonRPC    = "JSON-RPC"

	baselinePrefix = "Baseline "
)

var (
	peers           = []string{nginx, varnish}
	facades         = []string{rest, jsonRPC}
	peersAndFacades = slices.Concat(peers, facades)
)

// benchmarkTarget is a server under measurement.
type benchmarkTarget struct {
	*process
	name, baseURL string
	tokens        []string // by request.clientIndex; nil if it needs none
	nas           *upstream
}

func (b *benchmarkTarget) isPeer() bool { return slices.Contains(peers, b.name) }

// targetConfig's zero value is the facade's default settings, and their equivalent for the peers.
type targetConfig struct {
	ttl, timeout time.Duration
	cores        string // default: serverCore

	// For facades only.
	flags  []string
	routes []string       // nil means the default ones
	grants []policy.Grant // a client token for each
}

const defaultTTL, defaultTimeout = 2 * time.Minute, time.Minute

var (
	// With longTTL, no refresh of the dataset tree falls into a measurement.
	longTTL = targetConfig{ttl: time.Hour}
	// With noCache, every request to a facade does all the work.
	noCache = targetConfig{flags: []string{"--cache.max-age=0s"}}
)

func startTargets(names []string, nas *upstream, config targetConfig) (targets []*benchmarkTarget) {
	for _, name := range names {
		targets = append(targets, startTarget(name, nas, config))
	}
	return targets
}

// startIsolatedTargets gives each target a NAS of its own, so that one target's events and calls affect no other.
func startIsolatedTargets(names []string, startUpstream func() *upstream, config targetConfig) (targets []*benchmarkTarget) {
	for _, name := range names {
		targets = append(targets, startTarget(name, startUpstream(), config))
	}
	return targets
}

func newTarget(name string) *benchmarkTarget {
	p := newProcess()
	return &benchmarkTarget{process: p, name: name, baseURL: "http://" + p.address + server.BasePath + "/"}
}

func startTarget(name string, nas *upstream, config targetConfig) *benchmarkTarget {
	b := newTarget(name)
	b.nas = nas
	var command []string
	switch name {
	case nginx:
		command = []string{"nginx", "-e", "stderr", "-c", b.writePeerConfig("nginx.conf", nas, config)}
	case varnish:
		command = []string{
			"varnishd", "-F", "-a", b.address, "-T", "none", "-n", filepath.Join(b.directory, "work"),
			"-f", b.writePeerConfig("varnish.vcl", nas, config), "-s", "malloc,8g", "-p", "thread_pools=1",
		}
	default:
		command = b.configureFacade(nas, config)
	}
	b.start(cmp.Or(config.cores, serverCore), command...)
	return b
}

//go:embed nginx.conf varnish.vcl
var peerTemplates embed.FS

// writePeerConfig lets a request in the last quarter of the TTL start a background refresh.
func (b *benchmarkTarget) writePeerConfig(name string, nas *upstream, config targetConfig) (path string) {
	ttlSeconds := int(cmp.Or(config.ttl, defaultTTL).Seconds())
	var text bytes.Buffer
	check(template.Must(template.ParseFS(peerTemplates, name)).Execute(&text, map[string]any{
		"Dir": b.directory, "Listen": b.address, "NAS": nas.plainAddress, "Key": fakenas.Key,
		"Fresh": ttlSeconds - ttlSeconds/4, "Grace": ttlSeconds / 4, "TimeoutMs": cmp.Or(config.timeout, defaultTimeout).Milliseconds(),
	}))
	return b.writeFile(name, text.Bytes())
}

// configureFacade writes the clients file, and returns the command.
func (b *benchmarkTarget) configureFacade(nas *upstream, config targetConfig) []string {
	protocol, isBaseline := strings.CutPrefix(b.name, baselinePrefix)
	command := []string{
		facadeBinary, "--listen.addr", b.address, "--truenas.url", nas.URL(), "--truenas.token", fakenas.Key,
		"--tls.fingerprint", truenas.Fingerprint(nas.Certificate()), "--truenas.api", map[string]string{rest: "rest", jsonRPC: "jsonrpc"}[protocol],
	}
	if isBaseline {
		command[0] = *baselineBinary
	}
	if config.ttl > 0 {
		command = append(command, "--cache.max-age", config.ttl.String())
	}
	if config.timeout > 0 {
		command = append(command, "--truenas.timeout", config.timeout.String())
	}
	if config.routes != nil {
		command = append(command, "--allow.routes", strings.Join(config.routes, ","))
	}
	instanceScope := must(resource.NewInstanceScope(policy.Grant{Routes: config.routes}))
	var clientsFile strings.Builder
	clientsFile.WriteString("clients:\n")
	for index, grant := range config.grants {
		token, lines, err := authn.Entry{Name: fmt.Sprint("client", index), Grant: grant}.Issue(instanceScope)
		check(err)
		b.tokens = append(b.tokens, token)
		clientsFile.WriteString(lines)
	}
	if b.tokens != nil {
		command = append(command, "--clients.file", b.writeFile("clients.yaml", []byte(clientsFile.String())))
	}
	return append(command, config.flags...)
}
