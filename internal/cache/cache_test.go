package cache

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/require"
)

const entryBytes = 10_000

// runWithCache gives the test a cache with room for 10 entries.
func runWithCache(t *testing.T, test func(*testing.T, *Cache[int])) {
	synctest.Test(t, func(t *testing.T) {
		c := New[int](func() int { return 10*(entryBytes+overheadBytes) + 100 })
		defer c.Close()
		test(t, c)
	})
}

func newEntry(value int) Entry[int] {
	return Entry[int]{value, entryBytes, time.Now().Add(time.Minute)}
}

func loadSlowly(value int) LoadFunc[int] {
	return func(context.Context) (Entry[int], error) {
		time.Sleep(time.Second)
		return newEntry(value), nil
	}
}

func lookupValue(c *Cache[int], text string) int {
	value, _ := c.Lookup(NewKey(text))
	return value
}

func TestEntryExpiresAndFreesItsMemory(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache[int]) {
		require.True(t, c.Store(NewKey("a"), newEntry(1)))
		synctest.Sleep(30 * time.Second)
		c.Store(NewKey("a"), newEntry(2))
		synctest.Sleep(time.Minute - time.Nanosecond)
		require.Equal(t, 2, lookupValue(c, "a"))
		require.Equal(t, entryBytes+overheadBytes+1, c.Bytes())
		synctest.Sleep(time.Nanosecond)
		require.Zero(t, lookupValue(c, "a"))
		require.Zero(t, c.Bytes())
	})
}

func TestHashCollisionIsAMiss(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache[int]) {
		c.Store(NewKey("a"), newEntry(1))
		_, ok := c.Lookup(Key{digest: NewKey("a").digest, text: "b"})
		require.False(t, ok)
	})
}

func TestScanEvictsNoFrequentEntry(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache[int]) {
		c.Store(NewKey("frequent"), newEntry(1))
		lookupValue(c, "frequent")
		for index := range 100 {
			c.Store(NewKey(fmt.Sprint(index)), newEntry(2))
			require.LessOrEqual(t, c.Bytes(), c.maxBytes())
		}
		require.Equal(t, []int{1, 0, 2}, []int{lookupValue(c, "frequent"), lookupValue(c, "0"), lookupValue(c, "99")})
	})
}

func TestOversizedEntryRemovesItsPredecessorOnly(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache[int]) {
		c.Store(NewKey("a"), newEntry(1))
		c.Store(NewKey("b"), newEntry(2))
		require.False(t, c.Store(NewKey("a"), Entry[int]{3, c.maxBytes(), time.Now().Add(time.Minute)}))
		require.Equal(t, []int{0, 2}, []int{lookupValue(c, "a"), lookupValue(c, "b")})
	})
}

func TestKeysThatTheARCEvictsAreFreed(t *testing.T) {
	c := New[int](func() int { return 1 << 30 })
	defer c.Close()
	for index := range 3 * maxKeys {
		c.Store(NewKey(fmt.Sprintf("%06d", index)), Entry[int]{1, 0, time.Now().Add(time.Hour)})
	}
	require.LessOrEqual(t, len(c.occupied), maxKeys+maxKeys/8)
	require.Equal(t, len(c.occupied)*(overheadBytes+6), c.Bytes())
}

func TestDeletedValueCanBeCollectedWhileOtherTimersRun(t *testing.T) {
	c := New[*[1 << 20]byte](func() int { return 1 << 30 })
	defer c.Close()
	store := func(text string, value *[1 << 20]byte, ttl time.Duration) {
		c.Store(NewKey(text), Entry[*[1 << 20]byte]{value, 0, time.Now().Add(ttl)})
	}
	for index := range 1000 {
		store(fmt.Sprint(index), nil, time.Minute)
	}
	value := new([1 << 20]byte)
	reference := weak.Make(value)
	store("deleted", value, time.Hour)
	c.Delete(NewKey("deleted"))
	runtime.GC()
	require.True(t, reference.Value() == nil)
}

func TestLoadIsSharedAndOutlivesItsClient(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache[int]) {
		var doneCount atomic.Int64
		key, countDone := NewKey("a"), func() { doneCount.Add(1) }
		first := c.StartLoad(key, loadSlowly(1), countDone)
		require.Same(t, first, c.FindLoad(key))
		require.Same(t, first, c.StartLoad(key, loadSlowly(2), countDone))
		require.EqualValues(t, 1, doneCount.Load(), "the second load was not needed")

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := first.Wait(ctx)
		require.ErrorIs(t, err, context.Canceled)
		synctest.Sleep(time.Second)
		require.Equal(t, []int{1, 2}, []int{lookupValue(c, "a"), int(doneCount.Load())})
		require.Nil(t, c.FindLoad(key))
	})
}

func TestDeletedLoadIsDeliveredButNotStored(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache[int]) {
		key := NewKey("a")
		key.Tag = "deleted"
		c.Store(NewKey("b"), newEntry(2))
		load := c.StartLoad(key, loadSlowly(1), func() {})
		c.DeleteFunc(func(key Key) bool { return key.Tag == "deleted" })
		require.Nil(t, c.FindLoad(key))
		value, err := load.Wait(t.Context())
		require.NoError(t, err)
		require.Equal(t, []int{1, 0, 2}, []int{value, lookupValue(c, "a"), lookupValue(c, "b")})
	})
}

func TestFailedLoadStoresNothing(t *testing.T) {
	runWithCache(t, func(t *testing.T, c *Cache[int]) {
		for expected, load := range map[string]LoadFunc[int]{
			"failed":          func(context.Context) (Entry[int], error) { return newEntry(1), errors.New("failed") },
			"panic in a load": func(context.Context) (Entry[int], error) { panic("bug") },
		} {
			_, err := c.StartLoad(NewKey("a"), load, func() {}).Wait(t.Context())
			require.ErrorContains(t, err, expected)
			require.Zero(t, c.Bytes())
		}
	})
}
