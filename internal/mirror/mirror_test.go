package mirror

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	fastLoad = 200 * time.Millisecond
	slowLoad = 2 * time.Second
	maxAge   = 2 * time.Minute
)

// testValue is 100 times the number of its load, plus one for each patch.
type testValue int

func (testValue) Bytes() int { return 10_000 }

var errPersistent = errors.New("persistent")

type fixture struct {
	*testing.T
	*Mirror[testValue]
	loadCount, tooLargeCount atomic.Int64
	loadErr                  atomic.Pointer[error]
}

func runFixture(t *testing.T, loadTime time.Duration, maxBytes int, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		set, f := NewSet[testValue](maxBytes), &fixture{T: t}
		defer set.Close()
		policy := Policy{MaxAge: maxAge, MinLatency: 500 * time.Millisecond, IdleTimeout: 15 * time.Minute}
		f.Mirror = set.Add(Source[testValue]{
			Policy: policy,
			Load: func(context.Context) (testValue, Lifetime, error) {
				value, lifetime := testValue(100*f.loadCount.Add(1)), policy.NewLifetime(time.Now(), loadTime)
				time.Sleep(loadTime)
				if err := f.loadErr.Load(); err != nil {
					return 0, lifetime, *err
				}
				return value, lifetime, nil
			},
			IsPersistent: func(err error) bool { return errors.Is(err, errPersistent) },
			OnTooLarge:   func(int) { f.tooLargeCount.Add(1) },
		})
		test(f)
	})
}

func (f *fixture) requireValue(freshness Freshness, expected testValue, expectedHit bool) *Snapshot[testValue] {
	f.Helper()
	snapshot, isHit, err := f.Get(f.Context(), freshness)
	require.NoError(f, err)
	require.Equal(f, []any{expected, expectedHit}, []any{snapshot.Value, isHit})
	return snapshot
}

func (f *fixture) increment(payloadBytes int) {
	f.Patch(func(value testValue, _ uint64) (testValue, Action) { return value + 1, NoAction }, payloadBytes)
}

func TestTTLIsTenLoadTimesUnlessSlow(t *testing.T) {
	policy := Policy{MaxAge: maxAge, MinLatency: 500 * time.Millisecond}
	for loadTime, expected := range map[time.Duration]time.Duration{
		time.Millisecond: time.Second, 490 * time.Millisecond: 4900 * time.Millisecond, 500 * time.Millisecond: maxAge,
	} {
		require.Equal(t, expected, policy.NewLifetime(time.Now(), loadTime).TTL)
	}
	require.Zero(t, Policy{MinLatency: time.Second}.NewLifetime(time.Now(), 0).TTL)
}

func TestMaxStaleNeverExceedsMaxAge(t *testing.T) {
	runFixture(t, fastLoad, 1<<20, func(f *fixture) {
		f.requireValue(Freshness{}, 100, false)
		synctest.Sleep(9*fastLoad - 1)
		f.requireValue(Freshness{}, 100, true)
		synctest.Sleep(10 * time.Second)
		f.requireValue(Freshness{MaxStale: 10 * time.Second}, 100, true)
		f.requireValue(Freshness{MaxStale: Unlimited, HasMaxAge: true, MaxAge: 12 * time.Second}, 100, true)
		f.requireValue(Freshness{MaxStale: 9 * time.Second}, 200, false)
		synctest.Sleep(10 * time.Second)
		f.requireValue(Freshness{HasMaxAge: true, MaxAge: time.Hour}, 300, false) // max-age alone accepts nothing stale
		synctest.Sleep(maxAge - fastLoad)
		f.requireValue(Freshness{MaxStale: Unlimited}, 400, false)
	})
}

func TestMaxAgeReloadsOnlyAfterTenLoadTimes(t *testing.T) {
	runFixture(t, slowLoad, 1<<20, func(f *fixture) {
		f.requireValue(Freshness{}, 100, false)
		synctest.Sleep(9 * slowLoad)
		f.requireValue(Freshness{HasMaxAge: true}, 100, true)
		synctest.Sleep(time.Second)
		f.requireValue(Freshness{HasMaxAge: true, MaxAge: time.Minute}, 100, true)
		f.requireValue(Freshness{HasMaxAge: true, MaxAge: time.Second}, 200, false)
	})
}

func TestSlowResponseIsRefreshedUntilIdle(t *testing.T) {
	runFixture(t, slowLoad, 1<<20, func(f *fixture) {
		f.Preload()
		for range 10 {
			synctest.Sleep(5 * time.Minute)
			_, isHit, err := f.Get(f.Context(), Freshness{})
			require.Equal(f, []any{true, nil}, []any{isHit, err})
		}
		synctest.Sleep(20 * time.Minute)
		loadCount := f.loadCount.Load()
		synctest.Sleep(time.Hour)
		require.Equal(f, loadCount, f.loadCount.Load())
		require.Zero(f, f.set.Bytes())
	})
}

func TestRequestSeesEveryEarlierEventAndPatchKeepsLifetime(t *testing.T) {
	runFixture(t, slowLoad, 1<<20, func(f *fixture) {
		loaded := f.requireValue(Freshness{}, 100, false)
		for count := range 50 {
			changed := f.set.Changed()
			f.increment(0)
			patched := f.requireValue(Freshness{}, testValue(101+count), true)
			<-changed
			require.Equal(f, []any{loaded.Lifetime, loaded.LoadVersion}, []any{patched.Lifetime, patched.LoadVersion})
			require.Greater(f, patched.Version, loaded.Version)
		}
	})
}

func TestEventsDuringLoadAreReplayedInFullOrDiscardIt(t *testing.T) {
	for payloadBytes, expected := range map[int]testValue{0: 100 + 5000, maxQueueBytes / 4000: 200} {
		runFixture(t, slowLoad, 1<<20, func(f *fixture) {
			f.Preload()
			synctest.Sleep(time.Second)
			for range 5000 {
				f.increment(payloadBytes)
				synctest.Wait()
			}
			f.requireValue(Freshness{}, expected, false)
		})
	}
}

func TestReloadDiscardsLoadInProgressButCannotStarveClients(t *testing.T) {
	runFixture(t, slowLoad, 1<<20, func(f *fixture) {
		f.Preload()
		stormEnd := time.Now().Add(100 * slowLoad)
		go func() {
			for time.Now().Before(stormEnd) {
				time.Sleep(slowLoad / 7)
				f.Notify(Reload)
			}
		}()
		f.requireValue(Freshness{}, 200, false)
		synctest.Sleep(time.Until(stormEnd) + slowLoad)
		require.InDelta(f, 11, f.loadCount.Load(), 1, "one load per ten load times")
	})
}

func TestRefreshKeepsServingAndInvalidateDoesNot(t *testing.T) {
	runFixture(t, slowLoad, 1<<20, func(f *fixture) {
		f.requireValue(Freshness{}, 100, false)
		f.Notify(Refresh)
		f.requireValue(Freshness{}, 100, true)
		synctest.Sleep(slowLoad)
		f.requireValue(Freshness{}, 200, true)
		f.Notify(Reload) // within ten load times of the last
		f.requireValue(Freshness{}, 200, true)
		f.Notify(Invalidate)
		f.requireValue(Freshness{}, 300, false)
	})
}

func TestFailedReloadDropsSnapshotThatLacksAChange(t *testing.T) {
	runFixture(t, slowLoad, 1<<20, func(f *fixture) {
		f.requireValue(Freshness{}, 100, false)
		f.loadErr.Store(new(errors.New("down")))
		f.Notify(Refresh)
		synctest.Sleep(slowLoad)
		_, _, err := f.Get(f.Context(), Freshness{MaxStale: Unlimited})
		require.EqualError(f, err, "down")
		require.EqualValues(f, 2, f.loadCount.Load(), "the error is cached for a second")
	})
}

func TestFailedPreloadIsRetriedWithBackoff(t *testing.T) {
	for err, expectedLoads := range map[error]int64{errors.New("down"): 24, errPersistent: 5} {
		runFixture(t, fastLoad, 1<<20, func(f *fixture) {
			f.loadErr.Store(&err)
			f.Preload()
			synctest.Sleep(10 * time.Minute)
			require.Equal(f, expectedLoads, f.loadCount.Load(), err)
		})
	}
}

func TestClientsCannotRepeatAPersistentFailure(t *testing.T) {
	runFixture(t, fastLoad, 1<<20, func(f *fixture) {
		f.loadErr.Store(&errPersistent)
		for range 600 {
			_, _, err := f.Get(f.Context(), Freshness{})
			require.ErrorIs(f, err, errPersistent)
			synctest.Sleep(time.Second)
		}
		require.EqualValues(f, 5, f.loadCount.Load())
	})
}

func TestOversizedResultServesItsClientsAndIsNotRefreshed(t *testing.T) {
	runFixture(t, slowLoad, 5000, func(f *fixture) {
		f.Preload()
		require.True(f, f.requireValue(Freshness{}, 100, false).IsTooLarge)
		synctest.Sleep(time.Hour)
		require.Equal(f, []int64{1, 1}, []int64{f.loadCount.Load(), f.tooLargeCount.Load()})
	})
}

func TestLoadContinuesAfterItsClientHasLeft(t *testing.T) {
	runFixture(t, slowLoad, 1<<20, func(f *fixture) {
		ctx, cancel := context.WithTimeout(f.Context(), time.Second)
		defer cancel()
		_, _, err := f.Get(ctx, Freshness{})
		require.ErrorIs(f, err, context.DeadlineExceeded)
		synctest.Sleep(slowLoad)
		f.requireValue(Freshness{}, 100, true)
	})
}

func TestFloodThatDiscardsEveryLoadBacksOffAndKeepsThePatchedSnapshot(t *testing.T) {
	runFixture(t, slowLoad, 1<<20, func(f *fixture) {
		f.requireValue(Freshness{}, 100, false)
		floodEnd := time.Now().Add(10 * time.Minute)
		go func() {
			for time.Now().Before(floodEnd) {
				f.increment(maxQueueBytes / 2)
				time.Sleep(slowLoad / 7)
			}
		}()
		synctest.Sleep(maxAge - slowLoad - time.Millisecond) // the first refresh has been discarded
		_, isHit, err := f.Get(f.Context(), Freshness{})
		require.Equal(f, []any{true, nil}, []any{isHit, err})
		synctest.Sleep(time.Minute)
		_, _, err = f.Get(f.Context(), Freshness{})
		require.ErrorIs(f, err, ErrTooManyEvents)
		synctest.Sleep(time.Until(floodEnd) + time.Minute)
		require.Less(f, f.loadCount.Load(), int64(25))
		_, isHit, err = f.Get(f.Context(), Freshness{})
		require.Equal(f, []any{true, nil}, []any{isHit, err})
	})
}

func TestRefreshOfAFastResponseRunsAfterAnEarlierFailure(t *testing.T) {
	runFixture(t, fastLoad, 1<<20, func(f *fixture) {
		f.requireValue(Freshness{}, 100, false)
		synctest.Sleep(10 * fastLoad)
		f.loadErr.Store(new(errors.New("down")))
		_, _, err := f.Get(f.Context(), Freshness{})
		require.Error(f, err)
		f.loadErr.Store(nil)
		f.Notify(Refresh)
		synctest.Sleep(errorTTL + fastLoad)
		f.requireValue(Freshness{MaxStale: Unlimited}, 300, true)
	})
}

func TestHitWakesAnIdleMirror(t *testing.T) {
	runFixture(t, slowLoad, 1<<20, func(f *fixture) {
		f.requireValue(Freshness{}, 100, false)
		synctest.Sleep(15 * time.Minute)
		f.Notify(Refresh)
		synctest.Sleep(time.Second)
		loadCount := f.loadCount.Load()
		f.requireValue(Freshness{}, testValue(100*loadCount), true)
		synctest.Sleep(slowLoad)
		f.requireValue(Freshness{}, testValue(100*(loadCount+1)), true)
	})
}
