package resource

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

func TestEventChangesOnlyTheVersionsOfScopesThatSeeIt(t *testing.T) {
	// The NAS hides tank/a/hidden, so its child is a root of the tree.
	names := []string{"tank", "tank/a", "tank/a/x", "tank/a/hidden/orphan", "tank/b", "tank/b/x"}
	for _, c := range []struct {
		eventType truenas.EventType
		name      string
		isSeen    bool
	}{
		{truenas.Added, "tank/a/new", true}, {truenas.Changed, "tank/a/x", true}, {truenas.Removed, "tank/a/x", true},
		{truenas.Removed, "tank/a", true}, {truenas.Changed, "tank", true},
		{truenas.Removed, "tank/a/hidden/orphan", true}, {truenas.Changed, "tank/a/hidden/orphan", true},
		{truenas.Added, "tank/ab", false}, {truenas.Changed, "tank/b", false}, {truenas.Removed, "tank/b/x", false},
	} {
		runStoreFixture(t, names, func(f *storeFixture) {
			scoped, _ := f.load(Datasets, "", "tank/a")
			whole, _ := f.load(Datasets, "")
			f.publish(f.change(c.eventType, c.name))
			later, _ := f.load(Datasets, "", "tank/a")
			require.Equal(f, !c.isSeen, scoped.Version.IsCurrent(mirror.Freshness{}), c)
			require.Equal(f, !c.isSeen, scoped.Version.IsAtLeast(later.Version), c)
			require.True(f, later.Version.IsAtLeast(scoped.Version), c)
			require.False(f, whole.Version.IsCurrent(mirror.Freshness{}), c)
			require.Equal(f, 1, f.countLoads())
		})
	}
}

func TestLateParentPayloadDecidesNoMembership(t *testing.T) {
	runStoreFixture(t, []string{"tank", "tank/destroyed"}, func(f *storeFixture) {
		f.listNames()
		late := f.change(truenas.Changed, "tank")
		f.publish(f.change(truenas.Removed, "tank/destroyed"))
		f.publish(f.change(truenas.Added, "tank/new"))
		f.publish(late)
		_, text := f.load(Datasets, "select=name,used.parsed")
		require.JSONEq(f, `[{"name":"tank","used":{"parsed":2}},{"name":"tank/new","used":{"parsed":1}}]`, text)
		require.Equal(f, 1, f.countLoads())
	})
}

func TestRepeatedEventsDoNotGrowTheMirror(t *testing.T) {
	runStoreFixture(t, []string{"tank", "tank/a", "tank/a/b"}, func(f *storeFixture) {
		var sizes []int
		for index := range 50 {
			f.listNames()
			f.publish(f.change(truenas.Added, fmt.Sprint("tank/a/new", index%10)))
			f.publish(f.change(truenas.Changed, "tank/a/b"))
			f.publish(f.change(truenas.Removed, fmt.Sprint("tank/a/new", index%10)))
			synctest.Wait()
			sizes = append(sizes, f.store.Bytes())
		}
		require.InDelta(f, sizes[0], sizes[49], 50)
	})
}

func TestResourceEventReloadsUnlessADatasetEventAccountsForIt(t *testing.T) {
	runStoreFixture(t, []string{"tank"}, func(f *storeFixture) {
		f.listNames()
		f.nas.Publish(resourceCollection, truenas.Event{Type: truenas.Added, ID: "tank/a"})
		synctest.Sleep(accountingDelay / 2)
		f.publish(f.change(truenas.Added, "tank/a"))
		synctest.Sleep(time.Minute)
		require.Equal(f, 1, f.countLoads())

		f.publish(f.change(truenas.Changed, "tank/a"))
		synctest.Sleep(time.Millisecond)
		f.change(truenas.Changed, "tank/a")
		f.nas.Publish(resourceCollection, truenas.Event{Type: truenas.Changed, ID: "tank/a"})
		synctest.Sleep(accountingDelay)
		_, text := f.load(Datasets, "name=tank/a&select=used.parsed")
		require.JSONEq(f, `[{"used":{"parsed":3}}]`, text, "an earlier event accounts for no later change")
	})
}

// canLoadTree is false after floods have discarded two loads in a row.
func (f *storeFixture) canLoadTree() bool {
	_, _, err := f.store.mirrors[datasetUpstream].Get(f.Context(), mirror.Freshness{})
	if err != nil {
		require.ErrorIs(f, err, mirror.ErrTooManyEvents)
	}
	return err == nil
}

// The model's events arrive late, out of order, during loads, in floods that overflow the queue, and not at
// all while the connection is down. A destroyed dataset never returns, and the mirror converges without its
// periodic reload.
func TestMirrorConvergesAndNeverRestoresADestroyedDataset(t *testing.T) {
	flood := truenas.Event{Type: truenas.Changed, ID: "tank", Fields: make([]byte, 33<<20)}
	for seed := range uint64(300) {
		runStoreFixture(t, []string{"tank", "tank/a", "tank/a/b", "tank/c"}, func(f *storeFixture) {
			random := rand.New(rand.NewPCG(seed, 0))
			f.listNames()
			var delayed []truenas.Event
			deliverDelayed := func() {
				for _, event := range delayed {
					f.publish(event)
				}
				delayed = nil
			}
			destroyed := map[string]bool{}
			for step := range 40 {
				names := slices.Sorted(maps.Keys(f.datasets))
				name := names[random.IntN(len(names))]
				isLeaf := !slices.ContainsFunc(names, func(other string) bool { return strings.HasPrefix(other, name+"/") })
				switch action := random.IntN(12); {
				case action < 3:
					f.publish(f.change(truenas.Added, fmt.Sprint(name, "/n", step)))
				case action < 5:
					delayed = append(delayed, f.change(truenas.Changed, name))
				case action < 7 && name != "tank":
					for _, other := range slices.Backward(names) {
						if policy.IsInSubtree(other, name) {
							f.publish(f.change(truenas.Removed, other))
							destroyed[other] = true
						}
					}
				case action == 7 && isLeaf && name != "tank": // it is created again, and removed arrives last
					removed := f.change(truenas.Removed, name)
					f.publish(f.change(truenas.Added, name))
					f.publish(removed)
				case action == 8: // it is destroyed at once, and added arrives last
					added := f.change(truenas.Added, fmt.Sprint(name, "/t", step))
					f.publish(f.change(truenas.Removed, added.ID))
					f.publish(added)
				case action == 9: // the connection is lost, and an event with it
					f.publish(truenas.Event{Type: truenas.Gap})
					f.change(truenas.Added, fmt.Sprint(name, "/g", step))
					synctest.Wait()
					f.publish(truenas.Event{Type: truenas.Gap})
				case action == 10:
					f.publish(flood)
				default:
					deliverDelayed()
				}
				synctest.Sleep(time.Duration(random.IntN(4)) * testLoadTime / 3)
				if random.IntN(4) == 0 && f.canLoadTree() {
					for _, listed := range f.listNames() {
						require.False(f, destroyed[listed], "seed=%d name=%s", seed, listed)
					}
				}
			}
			deliverDelayed()
			synctest.Sleep(time.Minute)
			require.Equal(f, slices.Sorted(maps.Keys(f.datasets)), f.listNames(), "seed=%d", seed)
		})
	}
}

func TestAncestorsRecordIsPartOfAScopesVersion(t *testing.T) {
	runStoreFixture(t, []string{"tank"}, func(f *storeFixture) {
		f.listNames()
		withoutChildren := f.change(truenas.Changed, "tank")
		f.publish(f.change(truenas.Added, "tank/a"))
		before, _ := f.load(Datasets, "", "tank/a")
		f.publish(withoutChildren)
		synctest.Wait()
		require.False(f, before.Version.IsCurrent(mirror.Freshness{}))
	})
}
