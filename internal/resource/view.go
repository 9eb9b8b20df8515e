package resource

import (
	"sync/atomic"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/cache"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
)

// A client that sends no-cache still gets a response younger than both of these, so that clients
// cannot keep the NAS busy for more than a tenth of its time.
const (
	minRevalidateAge   = 5 * time.Second
	revalidateDuration = 10 // times the load's duration
)

// View is an upstream response as one request may see it.
type View struct {
	Freshness *Freshness
	IsHit     bool

	// Owner identifies the memory that the view keeps alive, and Bytes is its size.
	Owner     any
	Bytes     int
	IsListing bool
	IsWarm    bool // it is refreshed in the background

	plan     *Plan
	snapshot *Snapshot
}

func newView(plan *Plan, entry *cache.Entry[*Snapshot], isHit bool) *View {
	freshness := &Freshness{lifetime: entry.Lifetime, scope: plan.scope}
	if tree := entry.Value.tree; tree != nil {
		freshness.checked.Store(tree.changes)
	}
	isListing := plan.upstream.CachePolicy == PerDirectory
	return &View{
		Freshness: freshness, IsHit: isHit, Owner: entry.Lifetime, Bytes: entry.Bytes,
		IsListing: isListing, IsWarm: entry.Value.isSlow && !isListing, plan: plan, snapshot: entry.Value,
	}
}

// NewTable applies the scope filter. It is the only access to the response.
func (v *View) NewTable() query.Table { return v.plan.Filter(v.snapshot) }

// Freshness tracks whether what was derived from a view is still current, without keeping the view in memory.
type Freshness struct {
	lifetime *cache.Lifetime
	scope    *policy.Scope
	checked  atomic.Pointer[change] // the last change known to be outside the scope; nil without a change log
}

// IsFresh reports whether Store.Load would now give the scope the same data.
func (f *Freshness) IsFresh(now time.Time, revalidate bool) bool {
	if !f.lifetime.IsFresh(now) || revalidate && !isRecent(f.lifetime, now) {
		return false
	}
	for checked := f.checked.Load(); checked != nil; {
		if checked = checked.next.Load(); checked == nil {
			break
		}
		if f.scope.ClassifyDataset(checked.dataset) != policy.Hidden {
			return false
		}
		f.checked.Store(checked)
	}
	return true
}

// StartedAt is the start of the upstream call.
func (f *Freshness) StartedAt() time.Time { return f.lifetime.StartedAt }

// MarkRead counts a client as a reader of the upstream response.
func (f *Freshness) MarkRead() { f.lifetime.MarkRead() }

func isRecent(lifetime *cache.Lifetime, now time.Time) bool {
	return now.Sub(lifetime.StartedAt) <= max(minRevalidateAge, revalidateDuration*lifetime.LoadDuration)
}
