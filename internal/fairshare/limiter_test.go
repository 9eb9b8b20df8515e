package fairshare

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func newTestLimiter() *Limiter {
	return New(Config{Name: "tests", Capacity: 4, ClientCapacity: 3, MaxWaiting: 2, Timeout: time.Minute})
}

func mustAcquire(t *testing.T, l *Limiter, client string, weight int) (release func()) {
	release, ok := l.TryAcquire(client, weight)
	require.True(t, ok)
	return release
}

// acquireAsync reports the error, and releases at once.
func acquireAsync(ctx context.Context, l *Limiter, client string) <-chan error {
	result := make(chan error, 1)
	go func() {
		release, err := l.Acquire(ctx, client, 1)
		if err == nil {
			release()
		}
		result <- err
	}()
	synctest.Wait()
	return result
}

func TestBacklogDelaysOnlyItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTestLimiter()
		release := mustAcquire(t, l, "a", 100) // counts as ClientCapacity
		first, second := acquireAsync(t.Context(), l, "a"), acquireAsync(t.Context(), l, "a")
		require.ErrorIs(t, <-acquireAsync(t.Context(), l, "a"), ErrOverShare)
		require.NoError(t, <-acquireAsync(t.Context(), l, "b"))
		require.Empty(t, first)

		release()
		release()
		require.NoError(t, <-first)
		require.NoError(t, <-second)
		require.Empty(t, l.shares)
	})
}

func TestWaitEndsWithTimeoutOrCancellationAndHoldsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTestLimiter()
		releaseA, releaseB := mustAcquire(t, l, "a", 2), mustAcquire(t, l, "b", 2)
		_, ok := l.TryAcquire("c", 1)
		require.False(t, ok)
		startedAt := time.Now()
		require.ErrorIs(t, <-acquireAsync(t.Context(), l, "a"), ErrTimeout)
		require.Equal(t, time.Minute, time.Since(startedAt))
		ctx, cancel := context.WithCancel(t.Context())
		cancelled := acquireAsync(ctx, l, "a")
		cancel()
		require.ErrorIs(t, <-cancelled, context.Canceled)

		releaseB()
		mustAcquire(t, l, "a", 1)()
		releaseA()
		require.Empty(t, l.shares)
	})
}
