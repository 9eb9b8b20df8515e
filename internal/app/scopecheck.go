package app

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

const (
	scopeCheckInterval    = 30 * time.Second
	maxScopeCheckInterval = 10 * time.Minute
)

// NamedScope is a scope, and where it is configured.
type NamedScope struct {
	Name  string
	Scope *policy.Scope
}

// ListScopes returns the instance's scope and those of the clients file's entries.
func (c *Config) ListScopes() []NamedScope {
	scopes := []NamedScope{{"--allow", c.Store.Instance}}
	if c.Clients != nil {
		for _, client := range c.Clients.ListClients() {
			name := "client " + client.Name
			if client.Name == "" {
				name = "anonymous"
			}
			scopes = append(scopes, NamedScope{name, client.Scope})
		}
	}
	return scopes
}

// runScopeCheckLoop logs each scope that names something the NAS does not have. It checks a scope once,
// when it appears or as soon after as the NAS responds. After a failure, the interval doubles.
func (c *Config) runScopeCheckLoop(ctx context.Context, store *resource.Store) {
	var newlyMatched <-chan authn.MatchedScope
	if c.Clients != nil {
		newlyMatched = c.Clients.MatchedScopes()
	}
	var matched []NamedScope // by OIDC tokens, and not checked yet
	checked := map[scopeKey]bool{}
	interval := scopeCheckInterval
	for {
		var err error
		checked, err = c.checkScopes(ctx, store, append(c.ListScopes(), matched...), checked)
		matched = slices.DeleteFunc(matched, func(named NamedScope) bool { return checked[named.key()] })
		interval = min(2*interval, maxScopeCheckInterval)
		if err == nil {
			interval = scopeCheckInterval
		}
		// A new scope starts a pass at once, unless that would repeat a failed or uncached load.
		wakeUp := newlyMatched
		if err != nil || !store.HasCachedDatasets() {
			wakeUp = nil
		}
		select {
		case scope := <-wakeUp:
			matched = append(matched, NamedScope{"client " + scope.Entry, scope.Scope})
		case <-time.After(interval):
		case <-ctx.Done():
			return
		}
		for len(newlyMatched) > 0 && len(matched) < cap(newlyMatched) {
			scope := <-newlyMatched
			matched = append(matched, NamedScope{"client " + scope.Entry, scope.Scope})
		}
	}
}

type scopeKey struct{ name, id string }

func (n NamedScope) key() scopeKey { return scopeKey{n.Name, n.Scope.ID()} }

// checkScopes checks the scopes that are not in previous, with one load of the datasets. It returns
// those of scopes that are now checked, and the last error.
func (c *Config) checkScopes(ctx context.Context, store *resource.Store, scopes []NamedScope, previous map[scopeKey]bool) (checked map[scopeKey]bool, lastErr error) {
	checked = map[scopeKey]bool{}
	checker := store.NewScopeChecker(ctx)
	for _, named := range scopes {
		if !previous[named.key()] {
			unmatched, err := checker.FindUnmatchedRoots(ctx, named.Scope)
			if err != nil {
				lastErr = err
				continue
			}
			if len(unmatched) > 0 {
				c.Log.Warn("a scope matches nothing on the NAS", zap.String("scope", named.Name), zap.Strings("detail", unmatched))
			}
		}
		checked[named.key()] = true
	}
	return checked, lastErr
}
