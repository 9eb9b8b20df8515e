package app

import (
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/responsecache"
)

// --cache.size is the one memory setting. The three caches share it. Beside them, a listing being
// decoded takes up to 3/8 of it, responses being built up to 4/4, and those being sent up to 3/4.
const (
	memoryLimitFactor = 3
	baseMemoryBytes   = 32 << 20 // what the process takes with empty caches
	minSendingBytes   = 32 << 20 // room for one stream with its compressor
)

// MemoryLimit returns the soft limit for the garbage collector, which would otherwise let the heap
// grow to twice what is live. It is zero if --cache.size is invalid.
func (s Settings) MemoryLimit() int64 {
	cacheBytes, err := parseSize("--cache.size", s.CacheSize)
	if err != nil {
		return 0
	}
	return int64(memoryLimitFactor*cacheBytes + baseMemoryBytes)
}

func newResponseCacheConfig(config resource.Config, store *resource.Store) responsecache.Config {
	return responsecache.Config{
		MaxBytes:     func() int { return config.CacheBytes - store.Bytes() },
		MaxBodyBytes: config.CacheBytes / 4, MaxSendingBytes: max(config.CacheBytes/4*3, minSendingBytes),
		IdleTimeout: config.IdleTimeout, Changed: store.Changed,
	}
}
