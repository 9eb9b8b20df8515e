package mirror

import (
	"math"
	"sync/atomic"
	"time"
)

const (
	// loadSpacing is the least time between two loads that clients or events can cause, in load times.
	// They thus cannot keep the NAS busy with one resource for more than a tenth of its time.
	loadSpacing = 10
	minTTL      = time.Second
)

// Unlimited is a Freshness limit that is never reached.
const Unlimited time.Duration = math.MaxInt64

var lastVersion atomic.Uint64

// NextVersion returns a number that is higher than every earlier one.
func NextVersion() uint64 { return lastVersion.Add(1) }

// Value is the decoded content of a snapshot. It is immutable.
type Value interface {
	// Bytes estimates its memory.
	Bytes() int
}

// Lifetime is the age and validity of an upstream response. A patch does not change it.
type Lifetime struct {
	StartedAt time.Time     // of the upstream call
	LoadTime  time.Duration // of the call alone
	TTL       time.Duration
	ExpiresAt time.Time // after which not even max-stale gets it
	IsSlow    bool      // it is worth a refresh in the background
}

// Snapshot is one version of an upstream response. It is immutable.
type Snapshot[V Value] struct {
	Value V
	Lifetime
	LoadVersion uint64 // of the load that it is based on
	Version     uint64 // of the latest patch, or else LoadVersion
	IsTooLarge  bool   // for the cache, so only the clients that waited for the load get it
}

// Policy decides how long upstream responses are cached.
type Policy struct {
	MaxAge, MinLatency, IdleTimeout time.Duration
}

// NewLifetime gives a slow response a TTL of MaxAge, and a fast one ten times its load time.
func (p Policy) NewLifetime(startedAt time.Time, loadTime time.Duration) Lifetime {
	l := Lifetime{StartedAt: startedAt, LoadTime: loadTime, TTL: p.MaxAge, ExpiresAt: startedAt.Add(p.MaxAge)}
	l.IsSlow = loadTime >= p.MinLatency
	if !l.IsSlow {
		l.TTL = min(l.minReloadAge(), p.MaxAge)
	}
	return l
}

func (l *Lifetime) minReloadAge() time.Duration { return max(minTTL, loadSpacing*l.LoadTime) }

// Freshness is how old a response a request accepts. The zero value accepts one within its TTL.
type Freshness struct {
	// MaxAge applies if HasMaxAge is set. It counts as at least a second and ten load times.
	MaxAge    time.Duration
	HasMaxAge bool
	MaxStale  time.Duration // past the TTL
}

// Accepts reports whether a response that is still cached satisfies the request.
func (f Freshness) Accepts(l *Lifetime) bool {
	age := time.Since(l.StartedAt)
	if f.HasMaxAge && age > max(f.MaxAge, l.minReloadAge()) {
		return false
	}
	return age-l.TTL < f.MaxStale
}
