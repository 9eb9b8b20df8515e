package resource

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
)

// View is the upstream responses of a plan, as its scope may see them.
type View struct {
	Plan    *Plan
	Version *Version
	IsHit   bool // it did not wait for the NAS

	snapshots []*Snapshot
}

func newView(plan *Plan) *View {
	return &View{Plan: plan, Version: &Version{scope: plan.scope}, IsHit: true}
}

func (v *View) addSnapshot(from source, snapshot *Snapshot, isHit bool) {
	part := &versionPart{source: from, lifetime: snapshot.Lifetime, scopeVersion: findScopeVersion(snapshot, v.Plan.scope)}
	part.verifiedVersion.Store(snapshot.Version)
	v.Version.parts = append(v.Version.parts, part)
	v.snapshots = append(v.snapshots, snapshot)
	v.IsHit = v.IsHit && isHit
}

// NewTable applies the scope filter. It is the only access to the responses.
func (v *View) NewTable() query.Table { return v.Plan.Filter(v.snapshots) }

// Encode returns the response's body for the rows of table that match the query.
func (v *View) Encode(table query.Table, matches *query.Result) io.WriterTo {
	if v.Plan.Encode == nil {
		return matches
	}
	return v.Plan.Encode(v.snapshots, table, matches)
}

// ContentType is the media type of the response's body.
func (v *View) ContentType() string { return cmp.Or(v.Plan.ContentType, "application/json") }

// Memory returns the bytes that the view keeps alive, and an ID that all views of the same load share.
func (v *View) Memory() (id uint64, bytes int) {
	for _, snapshot := range v.snapshots {
		id = max(id, snapshot.LoadVersion)
		bytes += snapshot.Value.Bytes()
	}
	return id, bytes
}

// IsListing reports whether the view is of a directory. Clients can load any amount of those.
func (v *View) IsListing() bool { return v.Plan.directory != "" }

// IsKeptWarm reports whether the view has a fixed resource that is refreshed in the background.
func (v *View) IsKeptWarm() bool {
	return !v.IsListing() && slices.ContainsFunc(v.snapshots, func(s *Snapshot) bool { return s.IsSlow && !s.IsTooLarge })
}

// IsTooLarge reports whether a response does not fit in the cache.
func (v *View) IsTooLarge() bool {
	return slices.ContainsFunc(v.snapshots, func(s *Snapshot) bool { return s.IsTooLarge })
}

// source is a mirror or a listing.
type source interface {
	Get(context.Context, mirror.Freshness) (_ *Snapshot, isHit bool, _ error)
	Lookup() *Snapshot
	MarkRead(*Snapshot)
}

// Version identifies what a view's scope saw, without keeping the data in memory.
type Version struct {
	scope *policy.Scope
	parts []*versionPart
}

type versionPart struct {
	source          source
	lifetime        mirror.Lifetime
	scopeVersion    uint64
	verifiedVersion atomic.Uint64 // of a snapshot in which the scope is known to be no newer
}

// IsCurrent reports whether a load with freshness would give the scope the same data, without a call.
func (v *Version) IsCurrent(freshness mirror.Freshness) bool { return v.verify(freshness, false) }

// Revalidate is IsCurrent for a client, who then counts as a reader of the upstream responses.
func (v *Version) Revalidate(freshness mirror.Freshness) bool { return v.verify(freshness, true) }

func (v *Version) verify(freshness mirror.Freshness, isRead bool) bool {
	for _, part := range v.parts {
		snapshot := part.source.Lookup()
		if snapshot == nil || !freshness.Accepts(&snapshot.Lifetime) {
			return false
		}
		if snapshot.Version != part.verifiedVersion.Load() {
			if findScopeVersion(snapshot, v.scope) > part.scopeVersion {
				return false
			}
			part.verifiedVersion.Store(snapshot.Version)
		}
		if isRead {
			part.source.MarkRead(snapshot)
		}
	}
	return true
}

// IsAtLeast reports whether v is at least as new as other, which is of the same plan and scope.
func (v *Version) IsAtLeast(other *Version) bool {
	return slices.EqualFunc(v.parts, other.parts, func(a, b *versionPart) bool { return a.scopeVersion >= b.scopeVersion })
}

// StartedAt is the start of the oldest upstream call.
func (v *Version) StartedAt() time.Time {
	return v.findEarliest(func(l *mirror.Lifetime) time.Time { return l.StartedAt })
}

// StaleAt is the end of the first TTL.
func (v *Version) StaleAt() time.Time {
	return v.findEarliest(func(l *mirror.Lifetime) time.Time { return l.StartedAt.Add(l.TTL) })
}

// ExpiresAt is the time from which the data is not served, even to a request with max-stale.
func (v *Version) ExpiresAt() time.Time {
	return v.findEarliest(func(l *mirror.Lifetime) time.Time { return l.ExpiresAt })
}

func (v *Version) findEarliest(getTime func(*mirror.Lifetime) time.Time) (earliest time.Time) {
	for index, part := range v.parts {
		if candidate := getTime(&part.lifetime); index == 0 || candidate.Before(earliest) {
			earliest = candidate
		}
	}
	return earliest
}

// findScopeVersion returns the version of the latest change that scope can see. It never decreases
// from one snapshot to the next while the scope's data changes.
func findScopeVersion(snapshot *Snapshot, scope *policy.Scope) uint64 {
	roots, isAll := scope.DatasetRoots()
	if snapshot.Value.roots == nil || isAll || snapshot.Version == snapshot.LoadVersion {
		return snapshot.Version
	}
	version := snapshot.LoadVersion
	for _, root := range roots {
		rootVersion, exists := findSubtreeVersion(snapshot.Value.roots, root)
		if !exists { // no node records when it was removed
			return snapshot.Version
		}
		version = max(version, rootVersion)
	}
	return version
}
