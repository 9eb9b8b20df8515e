package cache

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests run on synctest's clock, so minutes pass at once and times are exact.

const (
	slowLatency = 3 * time.Second
	maxAge      = 2 * time.Minute
	idleTimeout = 15 * time.Minute
	maxBytes    = 8 << 20
)

var errDown = errors.New("down")

// fixture is a cache in front of an upstream whose value is 100 times the number of the call.
type fixture struct {
	*testing.T
	cache     *Cache[int]
	request   *Request[int]
	callCount atomic.Int32
	isDown    atomic.Bool
}

func runFixture(t *testing.T, latency time.Duration, config Config[int], test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		config.MaxBytes, config.SweepInterval, config.ErrorTTL = func() int { return maxBytes }, time.Second, time.Second
		f := &fixture{T: t, cache: New(config)}
		defer f.cache.Close()
		f.request = &Request[int]{Key: NewKey("key"), Group: "group", Load: func(ctx context.Context) (Result[int], error) {
			result := Result[int]{Value: 100 * int(f.callCount.Add(1)), Bytes: 100, StartedAt: time.Now(), TTL: maxAge, Refreshable: true}
			if f.isDown.Load() {
				return result, errDown
			}
			select {
			case <-time.After(latency):
				return result, nil
			case <-ctx.Done():
				return result, ctx.Err()
			}
		}}
		test(f)
	})
}

var keepWarm = Config[int]{KeepWarm: true, IdleTimeout: idleTimeout}

// requireGet advances the clock, and checks the result of a Get.
func (f *fixture) requireGet(delay time.Duration, expectedValue int, expectedHit bool) *Entry[int] {
	f.Helper()
	time.Sleep(delay)
	entry, hit, err := f.cache.Get(f.Context(), f.request)
	require.NoError(f, err)
	require.Equal(f, []any{expectedValue, expectedHit}, []any{entry.Value, hit})
	return entry
}

func (f *fixture) invalidate() {
	f.cache.Invalidate(func(group string) bool { return group == "group" })
}

// getAsync starts a Get, and returns once it is blocked.
func (f *fixture) getAsync(ctx context.Context) (wait func() (int, error)) {
	var entry *Entry[int]
	var err error
	var done sync.WaitGroup
	done.Go(func() { entry, _, err = f.cache.Get(ctx, f.request) })
	synctest.Wait()
	return func() (int, error) {
		if done.Wait(); err != nil {
			return 0, err
		}
		return entry.Value, nil
	}
}

func increment(value int) (int, int, bool) { return value + 1, 0, true }

func TestTTLCountsFromStartOfLoad(t *testing.T) {
	runFixture(t, 8*time.Second, keepWarm, func(f *fixture) {
		f.requireGet(0, 100, false)
		f.isDown.Store(true)
		f.requireGet(maxAge-8*time.Second-time.Millisecond, 100, true)
		time.Sleep(time.Millisecond)
		_, _, err := f.cache.Get(f.Context(), f.request)
		require.ErrorIs(f, err, errDown)
	})
}

func TestPollerWithinIdleTimeoutNeverWaits(t *testing.T) {
	for _, latency := range []time.Duration{500 * time.Millisecond, 11 * time.Second, 50 * time.Second} {
		for _, interval := range []time.Duration{time.Second, 5 * time.Minute} {
			runFixture(t, latency, keepWarm, func(f *fixture) {
				f.requireGet(0, 100, false)
				for range 20 * time.Minute / interval {
					time.Sleep(interval)
					_, hit, err := f.cache.Get(f.Context(), f.request)
					require.NoError(f, err)
					require.True(f, hit)
				}
				require.LessOrEqual(f, f.callCount.Load(), int32(22))
				time.Sleep(idleTimeout + time.Minute)
				idleCount := f.callCount.Load()
				time.Sleep(time.Hour)
				require.Equal(f, idleCount, f.callCount.Load())
				require.Zero(f, f.cache.Bytes())
			})
		}
	}
}

func TestZeroIdleTimeoutRefreshesThroughAnOutage(t *testing.T) {
	runFixture(t, slowLatency, Config[int]{KeepWarm: true}, func(f *fixture) {
		f.requireGet(0, 100, false)
		f.isDown.Store(true)
		time.Sleep(time.Hour)
		require.Less(f, f.callCount.Load(), int32(130), "it backs off")
		f.isDown.Store(false)
		time.Sleep(24 * time.Hour)
		require.NotNil(f, f.cache.Lookup(f.request.Key))
	})
}

func TestWithoutKeepWarmOnlyAHitCausesOneRefresh(t *testing.T) {
	runFixture(t, slowLatency, Config[int]{}, func(f *fixture) {
		f.requireGet(0, 100, false)
		f.requireGet(maxAge, 200, false)
		f.requireGet(time.Second, 200, true)
		time.Sleep(time.Hour)
		require.EqualValues(f, 3, f.callCount.Load())
	})
}

func TestErrorIsCachedForErrorTTL(t *testing.T) {
	runFixture(t, slowLatency, keepWarm, func(f *fixture) {
		f.isDown.Store(true)
		for range 100 {
			_, _, err := f.cache.Get(f.Context(), f.request)
			require.ErrorIs(f, err, errDown)
			time.Sleep(10 * time.Millisecond)
		}
		f.isDown.Store(false)
		f.requireGet(0, 200, false)
	})
}

func TestInvalidateDropsCachedError(t *testing.T) {
	runFixture(t, 0, Config[int]{}, func(f *fixture) {
		f.isDown.Store(true)
		_, _, err := f.cache.Get(f.Context(), f.request)
		require.ErrorIs(f, err, errDown)
		f.isDown.Store(false)
		f.invalidate()
		f.requireGet(0, 200, false)
	})
}

func TestClientAfterInvalidationRejectsEarlierLoad(t *testing.T) {
	for name, invalidate := range map[string]func(*fixture){
		"Invalidate":    (*fixture).invalidate,
		"failing Patch": func(f *fixture) { f.cache.Patch("group", func(int) (int, int, bool) { return 0, 0, false }) },
	} {
		runFixture(t, slowLatency, keepWarm, func(f *fixture) {
			earlier := f.getAsync(f.Context())
			invalidate(f)
			later := f.getAsync(f.Context())
			value, _ := earlier()
			require.Equal(f, 100, value, name)
			value, _ = later()
			require.Equal(f, 200, value, name)
		})
	}
}

func TestInvalidationDuringRefreshDoesNotEndRefreshing(t *testing.T) {
	runFixture(t, slowLatency, keepWarm, func(f *fixture) {
		entry := f.requireGet(0, 100, false)
		for f.callCount.Load() < 2 {
			time.Sleep(100 * time.Millisecond)
		}
		f.invalidate()
		require.False(f, entry.IsFresh(time.Now()))
		f.requireGet(3*slowLatency, 300, true)
		f.requireGet(maxAge, 400, true)
	})
}

func TestStormOfReloadsTakesATenthOfUpstreamTime(t *testing.T) {
	runFixture(t, 2*time.Second, keepWarm, func(f *fixture) {
		f.requireGet(0, 100, false)
		missCount := 0
		for startedAt := time.Now(); time.Since(startedAt) < 200*time.Second; time.Sleep(200 * time.Millisecond) {
			f.cache.Reload("group")
			if _, hit, _ := f.cache.Get(f.Context(), f.request); !hit {
				missCount++
			}
		}
		require.Equal(f, 1, missCount, "only the first change makes a client wait")
		synctest.Wait() // a sweep may be due at this instant
		stormCount := f.callCount.Load()
		require.LessOrEqual(f, stormCount, int32(1+1+200/20), "the first load, the first reload, and one more per 20 s")
		f.cache.Reload("group")
		time.Sleep(25 * time.Second)
		require.Equal(f, stormCount+1, f.callCount.Load(), "the last change is not lost")
	})
}

func TestPatchKeepsLifetimeAndIsReplayedOnLoad(t *testing.T) {
	runFixture(t, slowLatency, keepWarm, func(f *fixture) {
		wait := f.getAsync(f.Context())
		f.cache.Patch("group", increment)
		f.cache.Patch("other", increment)
		value, _ := wait()
		require.Equal(f, 101, value)
		before := f.requireGet(0, 101, true)
		f.cache.Patch("group", increment)
		require.Same(f, before.Lifetime, f.requireGet(0, 102, true).Lifetime)
		f.cache.Patch("group", func(int) (int, int, bool) { return 0, 0, false })
		f.requireGet(0, 200, false)
	})
}

func TestLoadIsCancelledWhenLastClientLeavesUnlessKeptWarm(t *testing.T) {
	for expected, config := range map[int]Config[int]{100: keepWarm, 200: {}} {
		runFixture(t, slowLatency, config, func(f *fixture) {
			ctx, cancel := context.WithCancel(f.Context())
			first, second := f.getAsync(ctx), f.getAsync(ctx)
			cancel()
			for _, wait := range []func() (int, error){first, second} {
				_, err := wait()
				require.ErrorIs(f, err, context.Canceled)
			}
			f.requireGet(0, expected, false)
		})
	}
}

func TestLoadContinuesForRemainingClient(t *testing.T) {
	runFixture(t, slowLatency, Config[int]{}, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		f.getAsync(ctx)
		remaining := f.getAsync(f.Context())
		cancel()
		value, err := remaining()
		require.NoError(f, err)
		require.Equal(f, 100, value)
	})
}

func TestClientDoesNotWaitInAnotherClientsQueue(t *testing.T) {
	runFixture(t, slowLatency, Config[int]{}, func(f *fixture) {
		admitted, queued := make(chan struct{}), *f.request
		var releaseCount atomic.Int32
		queued.Admit = func(context.Context) (func(), error) {
			<-admitted
			return func() { releaseCount.Add(1) }, nil
		}
		var done sync.WaitGroup
		done.Go(func() {
			_, _, err := f.cache.Get(f.Context(), &queued)
			assert.NoError(f, err)
		})
		synctest.Wait()
		f.requireGet(0, 100, false)
		close(admitted)
		done.Wait()
		require.Equal(f, []int32{1, 1}, []int32{f.callCount.Load(), releaseCount.Load()})
	})
}

func TestRefreshThatIsNotAdmittedAffectsNoOtherClient(t *testing.T) {
	for _, queueTime := range []time.Duration{0, time.Hour} {
		runFixture(t, slowLatency, Config[int]{}, func(f *fixture) {
			first := *f.request
			first.Admit = func(ctx context.Context) (func(), error) {
				if f.callCount.Load() == 0 {
					return func() {}, nil
				}
				ctx, cancel := context.WithTimeout(ctx, queueTime)
				defer cancel()
				<-ctx.Done()
				return nil, errDown
			}
			_, _, err := f.cache.Get(f.Context(), &first)
			require.NoError(f, err)
			for range 10 * 2 * maxAge / time.Second {
				time.Sleep(100 * time.Millisecond)
				startedAt := time.Now()
				_, _, err := f.cache.Get(f.Context(), f.request)
				require.NoError(f, err)
				require.LessOrEqual(f, time.Since(startedAt), slowLatency)
			}
		})
	}
}

func TestPanicInLoadIsAnError(t *testing.T) {
	runFixture(t, 0, Config[int]{}, func(f *fixture) {
		f.request.Load = func(context.Context) (Result[int], error) { panic("defect") }
		_, _, err := f.cache.Get(f.Context(), f.request)
		require.ErrorContains(f, err, "defect")
	})
}

func (f *fixture) store(key Key, bytes int) {
	_, _, err := f.cache.Get(f.Context(), &Request[int]{Key: key, Load: func(context.Context) (Result[int], error) {
		return Result[int]{Value: bytes, Bytes: bytes, StartedAt: time.Now(), TTL: time.Hour}, nil
	}})
	require.NoError(f, err)
}

func TestKeysWithEqualDigestsAreDistinguished(t *testing.T) {
	runFixture(t, 0, Config[int]{}, func(f *fixture) {
		key := NewKey("admin")
		colliding := Key{key.digest, "guest"}
		f.store(key, 1)
		require.Nil(f, f.cache.Lookup(colliding))
		f.store(colliding, 2)
		require.Equal(f, 1, f.cache.Lookup(key).Value)
	})
}

func TestScanDoesNotEvictRefreshedEntryAndByteLimitHolds(t *testing.T) {
	runFixture(t, slowLatency, Config[int]{}, func(f *fixture) {
		f.requireGet(0, 100, false)
		for range 100 {
			f.requireGet(time.Millisecond, 100, true)
		}
		time.Sleep(maxAge) // the refresh replaces the entry, which nobody reads during the scan
		random := rand.New(rand.NewPCG(1, 0))
		for i := range 3 * maxKeys {
			// Small entries make the ARC evict by count, and large ones make the cache evict by size.
			bytes := random.IntN(100)
			if i > 2*maxKeys {
				bytes = random.IntN(maxBytes / 50)
			}
			if f.store(NewKey(fmt.Sprint(i)), bytes); i%1000 == 0 {
				time.Sleep(time.Second)
			}
			require.LessOrEqual(f, f.cache.Bytes(), maxBytes)
		}
		f.store(NewKey("too large"), maxBytes)
		f.requireGet(0, 200, true)
	})
}
