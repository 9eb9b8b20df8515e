package app

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

const scopeCheckInterval = 30 * time.Second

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

// runScopeCheckLoop logs each scope that names something the NAS does not have. It checks a scope
// once, when it appears or as soon after as the NAS responds.
func (c *Config) runScopeCheckLoop(ctx context.Context, store *resource.Store) {
	for checked := map[[2]string]bool{}; ; {
		current := map[[2]string]bool{}
		for _, named := range c.ListScopes() {
			key := [2]string{named.Name, named.Scope.ID()}
			if current[key] = checked[key]; checked[key] || ctx.Err() != nil {
				continue
			}
			unmatched, err := store.FindUnmatchedRoots(ctx, named.Scope)
			current[key] = err == nil
			if len(unmatched) > 0 {
				c.Log.Warn("a scope matches nothing on the NAS", zap.String("scope", named.Name), zap.Strings("detail", unmatched))
			}
		}
		checked = current
		select {
		case <-time.After(scopeCheckInterval):
		case <-ctx.Done():
			return
		}
	}
}
