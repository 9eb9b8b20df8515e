package fairshare

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

// request is a call of Acquire in a goroutine of its own. Read it after synctest.Wait.
type request struct {
	client  string
	weight  int
	cancel  context.CancelCauseFunc
	lease   *Lease
	err     error
	revoked bool
}

func startAcquire(t *testing.T, limiter *Limiter, client string, weight int) *request {
	ctx, cancel := context.WithCancelCause(t.Context())
	r := &request{client: client, weight: weight, cancel: cancel}
	go func() { r.lease, r.err = limiter.Acquire(ctx, client, weight) }()
	synctest.Wait()
	return r
}

func requireGranted(t *testing.T, limiter *Limiter, client string, weight int) *request {
	t.Helper()
	r := startAcquire(t, limiter, client, weight)
	require.True(t, r.isGranted(), "client=%s weight=%d", client, weight)
	return r
}

func requireWaiting(t *testing.T, limiter *Limiter, client string, weight int) *request {
	t.Helper()
	r := startAcquire(t, limiter, client, weight)
	require.False(t, r.isGranted(), "client=%s weight=%d", client, weight)
	return r
}

func (r *request) isGranted() bool { return r.lease != nil }

func (r *request) release() {
	r.lease.Release()
	synctest.Wait()
}

func (r *request) makeRevocable() *request {
	r.lease.SetRevoke(func() {
		if r.revoked {
			panic("revoke was called twice")
		}
		r.revoked = true
	})
	return r
}

func TestReserveIsLeftForOtherClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(Config{Capacity: 10, Reserve: 2})
		requireGranted(t, limiter, "a", 5)
		requireGranted(t, limiter, "a", 3)
		requireWaiting(t, limiter, "a", 1)
		requireGranted(t, limiter, "b", 2)
		requireWaiting(t, limiter, "c", 1)
	})
}

func TestWeightIsClamped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(Config{Capacity: 10, Reserve: 2})
		requireGranted(t, limiter, "a", 1000)
		requireGranted(t, limiter, "b", 0)
		requireGranted(t, limiter, "b", -5)
		requireWaiting(t, limiter, "b", 1)
	})
}

func TestClientIsLimitedToHalfOnlyWhileAnotherWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(Config{Capacity: 10})
		requireGranted(t, limiter, "a", 5)
		requireGranted(t, limiter, "b", 1)
		other := requireWaiting(t, limiter, "b", 9)
		pastHalf := requireWaiting(t, limiter, "a", 1)
		cause := errors.New("queue timeout")
		other.cancel(cause)
		synctest.Wait()
		require.Equal(t, cause, other.err)
		require.True(t, pastHalf.isGranted())
	})
}

func TestLeastHeldClientIsServedFirstInFIFOOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(Config{Capacity: 10})
		requireGranted(t, limiter, "a", 3)
		requireGranted(t, limiter, "b", 1)
		requireGranted(t, limiter, "c", 3)
		first, second := requireGranted(t, limiter, "d", 1), requireGranted(t, limiter, "e", 2)
		a := requireWaiting(t, limiter, "a", 1)
		bLarge, bSmall := requireWaiting(t, limiter, "b", 2), requireWaiting(t, limiter, "b", 1)
		first.release()
		require.False(t, a.isGranted() || bLarge.isGranted() || bSmall.isGranted())
		second.release()
		require.True(t, bLarge.isGranted())
		require.True(t, a.isGranted(), "a and b hold 3 each, and a has waited longer")
		require.False(t, bSmall.isGranted())
	})
}

func TestSmallWeightsDoNotStarveALargeWeight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(Config{Capacity: 10})
		first := requireGranted(t, limiter, "a", 1)
		large := requireWaiting(t, limiter, "b", 10)
		requireWaiting(t, limiter, "a", 1)
		requireWaiting(t, limiter, "c", 1)
		first.release()
		require.True(t, large.isGranted())
	})
}

func TestCapacityOneIsARoundRobinMutex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(Config{Capacity: 1})
		var requests []*request
		for _, client := range "aaaabbc" {
			requests = append(requests, startAcquire(t, limiter, string(client), 1))
		}
		var order string
		for len(requests) > 0 {
			index := slices.IndexFunc(requests, (*request).isGranted)
			holder := requests[index]
			requests = slices.Delete(requests, index, index+1)
			require.False(t, slices.ContainsFunc(requests, (*request).isGranted))
			order += holder.client
			holder.release()
		}
		require.Equal(t, "abcabaa", order)
	})
}

func TestOldestLeasesAreRevokedOnlyAsNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(Config{Capacity: 10, Reserve: 1})
		requireGranted(t, limiter, "a", 1).makeRevocable().lease.SetRevoke(nil)
		var held []*request
		for range 4 {
			held = append(held, requireGranted(t, limiter, "a", 2).makeRevocable())
		}
		getRevoked := func() []bool { return []bool{held[0].revoked, held[1].revoked, held[2].revoked, held[3].revoked} }
		requireWaiting(t, limiter, "a", 1)
		requireGranted(t, limiter, "b", 1)
		require.Equal(t, []bool{false, false, false, false}, getRevoked())

		b := requireWaiting(t, limiter, "b", 2)
		require.Equal(t, []bool{true, false, false, false}, getRevoked())
		held[0].release()
		require.True(t, b.isGranted())

		requireWaiting(t, limiter, "c", 5)
		require.Equal(t, []bool{true, true, false, false}, getRevoked(), "a keeps its half")
	})
}

func TestSetRevokeServesAClientThatAlreadyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(Config{Capacity: 10})
		a := requireGranted(t, limiter, "a", 10)
		b := requireWaiting(t, limiter, "b", 1)
		a.lease.SetRevoke(a.lease.Release) // would deadlock if revoke ran under the lock
		synctest.Wait()
		require.True(t, b.isGranted())
	})
}

func TestClientPastItsShareCausesNoRevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(Config{Capacity: 10})
		a := requireGranted(t, limiter, "a", 6).makeRevocable()
		requireGranted(t, limiter, "b", 4)
		requireWaiting(t, limiter, "b", 2)
		_, err := limiter.TryAcquire("c", 1)
		require.ErrorIs(t, err, ErrFull)
		require.False(t, a.revoked)
	})
}

func TestTryAcquireNamesTheCause(t *testing.T) {
	limiter := New(Config{Capacity: 10, Reserve: 2})
	for index, step := range []struct {
		client   string
		weight   int
		expected error
	}{{"a", 8, nil}, {"a", 1, ErrOverShare}, {"b", 3, ErrFull}, {"b", 2, nil}, {"b", 1, ErrFull}, {"c", 8, ErrFull}} {
		_, err := limiter.TryAcquire(step.client, step.weight)
		require.Equal(t, step.expected, err, "step %d", index)
	}
	require.Len(t, limiter.accounts, 2)
}

func TestAcquireFailsWithAnEndedContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := New(Config{Capacity: 1}).Acquire(ctx, "a", 1)
	require.ErrorIs(t, err, context.Canceled)
}

func TestInvalidConfigPanics(t *testing.T) {
	for _, config := range []Config{{}, {Capacity: 2, Reserve: 2}, {Capacity: 2, Reserve: -1}} {
		require.Panics(t, func() { New(config) })
	}
}

func TestCancellationThatRacesWithAGrantLeaksNothing(t *testing.T) {
	limiter := New(Config{Capacity: 3, Reserve: 1})
	var group sync.WaitGroup
	var holderCount atomic.Int32
	for index := range 8 {
		group.Go(func() {
			for range 300 {
				ctx, cancel := context.WithCancel(t.Context())
				go cancel()
				if lease, err := limiter.Acquire(ctx, fmt.Sprint(index%3), 1); err == nil {
					if holderCount.Add(1) > 3 {
						t.Error("more holders than Capacity")
					}
					lease.SetRevoke(cancel)
					holderCount.Add(-1)
					lease.Release()
				}
			}
		})
	}
	group.Wait()
	require.Zero(t, limiter.held)
	require.Empty(t, limiter.accounts)
}

// model derives the expected state from the results of Acquire alone.
type model struct {
	Config
	holding, waiting []*request
}

func (m *model) sumHeld(matches func(*request) bool) (total int) {
	for _, r := range m.holding {
		if matches(r) {
			total += r.weight
		}
	}
	return total
}

func (m *model) heldBy(client string) int {
	return m.sumHeld(func(r *request) bool { return r.client == client })
}

// checkInvariants moves the granted requests to m.holding.
func (m *model) checkInvariants(t *testing.T) {
	var granted, stillWaiting []*request
	firstWaiting := map[string]*request{}
	for _, r := range m.waiting {
		switch {
		case r.isGranted():
			require.Nil(t, firstWaiting[r.client], "FIFO order within a client")
			granted = append(granted, r)
		case r.err == nil:
			stillWaiting = append(stillWaiting, r)
			if firstWaiting[r.client] == nil {
				firstWaiting[r.client] = r
			}
		}
	}
	m.holding, m.waiting = append(m.holding, granted...), stillWaiting
	total := m.sumHeld(func(*request) bool { return true })
	require.LessOrEqual(t, total, m.Capacity)
	for _, r := range granted {
		held := m.heldBy(r.client)
		require.LessOrEqual(t, held, m.Capacity-m.Reserve)
		if slices.ContainsFunc(m.waiting, func(other *request) bool { return other.client != r.client }) {
			require.True(t, held == r.weight || held <= m.Capacity/2, "granted past half while another client waits")
		}
	}

	// Of the least-held clients that are within their share, one must be waiting for capacity.
	limit := m.Capacity - m.Reserve
	if len(firstWaiting) > 1 {
		limit = min(limit, m.Capacity/2)
	}
	leastHeld, blocked := m.Capacity+1, true
	for client, r := range firstWaiting {
		if held := m.heldBy(client); held <= leastHeld && (held == 0 || held+r.weight <= limit) {
			blocked = total+r.weight > m.Capacity || (held == leastHeld && blocked)
			leastHeld = held
		}
	}
	require.True(t, blocked, "a request waits although it fits")
}

func TestRandomOperationsKeepTheInvariants(t *testing.T) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			t.Logf("seed=%d", seed)
			random := rand.New(rand.NewPCG(seed, 0))
			m := &model{Config: Config{Capacity: 1 + random.IntN(16)}}
			m.Reserve = random.IntN(m.Capacity)
			limiter := New(m.Config)
			releaseRandom := func() {
				index := random.IntN(len(m.holding))
				released := m.holding[index]
				m.holding = slices.Delete(m.holding, index, index+1)
				released.release()
				released.release() // idempotent
			}
			for range 100 {
				switch operation := random.IntN(10); {
				case operation < 4:
					weight := 1 + random.IntN(1+random.IntN(m.Capacity-m.Reserve))
					m.waiting = append(m.waiting, startAcquire(t, limiter, fmt.Sprint(random.IntN(4)), weight))
				case operation < 7 && len(m.holding) > 0:
					releaseRandom()
				case operation < 8 && len(m.waiting) > 0:
					m.waiting[random.IntN(len(m.waiting))].cancel(nil)
					synctest.Wait()
				case len(m.holding) > 0:
					m.holding[random.IntN(len(m.holding))].makeRevocable()
				}
				m.checkInvariants(t)
				for _, r := range m.holding {
					if r.revoked {
						require.Greater(t, m.heldBy(r.client), m.Capacity/2, "revoked from a client within its half")
						require.True(t, slices.ContainsFunc(m.waiting, func(other *request) bool { return other.client != r.client }))
					}
				}
				for {
					index := slices.IndexFunc(m.holding, func(r *request) bool { return r.revoked })
					if index < 0 {
						break
					}
					m.holding[index].release()
					m.holding = slices.Delete(m.holding, index, index+1)
					m.checkInvariants(t)
				}
			}
			for len(m.holding) > 0 {
				releaseRandom()
				m.checkInvariants(t)
			}
			require.Empty(t, m.waiting)
			require.Empty(t, limiter.accounts)
			require.Zero(t, limiter.revoked)
		})
	}
}

func BenchmarkAcquireAndRelease(b *testing.B) {
	for _, waiterCount := range []int{0, 10_000} {
		b.Run(fmt.Sprint("waiters=", waiterCount), func(b *testing.B) {
			limiter := New(Config{Capacity: 10, Reserve: 2})
			for range 1 + waiterCount {
				limiter.enqueue("a", 8)
			}
			b.ReportAllocs()
			for b.Loop() {
				lease, _ := limiter.Acquire(b.Context(), "b", 1)
				lease.Release()
			}
		})
	}
}
