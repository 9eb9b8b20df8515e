package authn

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// A token can match thousands of values, so the cache limits its scopes as well as its tokens.
const (
	maxCachedTokens = 4096
	maxCachedScopes = 16384
)

// verifiedToken is the result for a JWT with a valid signature.
type verifiedToken struct {
	client     *Client // its scope is empty if no claim matches
	claimError error   // wraps ErrNoMatchingClaim; nil if a claim matches
	scopeCount int
}

// tokenCache is an LRU cache of verified tokens. Invalid tokens are never added, so they evict nothing.
type tokenCache struct {
	mutex      sync.Mutex
	results    *simplelru.LRU[tokenHash, verifiedToken]
	scopeCount int
}

func newTokenCache() *tokenCache {
	c := &tokenCache{}
	// NewLRU fails only for a size below 1.
	c.results, _ = simplelru.NewLRU(maxCachedTokens, func(_ tokenHash, evicted verifiedToken) { c.scopeCount -= evicted.scopeCount })
	return c
}

func (c *tokenCache) getResult(hash tokenHash) (verifiedToken, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	result, found := c.results.Get(hash)
	return result, found && time.Now().Before(result.client.ValidUntil)
}

func (c *tokenCache) addResult(hash tokenHash, result verifiedToken) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.results.Remove(hash) // Add does not run the eviction callback for a value that it replaces
	c.results.Add(hash, result)
	for c.scopeCount += result.scopeCount; c.scopeCount > maxCachedScopes; {
		c.results.RemoveOldest()
	}
}
