package truenas

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
)

func TestHungListingsStarveNoOtherCall(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		require.LessOrEqual(t, n.countSessions(), 1, "the isolated connection is dialled lazily")
		const roundCount, hungCount = 4, 6
		for range roundCount {
			var hungCalls []<-chan *Error
			for range hungCount {
				hungCalls = append(hungCalls, n.startCall(newListdirRequest("/hang"), testTimeout))
				start := time.Now()
				require.Nil(t, n.call(newListdirRequest("/mnt")))
				require.Zero(t, time.Since(start))
			}
			for _, done := range hungCalls {
				requireKind(t, Timeout, <-done)
			}
		}
		require.Equal(t, 2*roundCount*hungCount, n.countCalls(listdir.Name), "no call is resent")
		require.LessOrEqual(t, n.countSessions(), 2)
		require.Empty(t, n.takeEvents())
		require.Nil(t, n.client.Health())
	})
}

func TestAtMostTenIsolatedCallsRunAtOnce(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
		n.update(func() { n.delays[listdir.Name] = 10 * time.Second })
		var calls []<-chan *Error
		for range 15 {
			calls = append(calls, n.startCall(newListdirRequest("/mnt"), testTimeout))
		}
		require.Equal(t, 10, n.countCalls(listdir.Name))
		requireKind(t, Busy, <-n.startCall(newListdirRequest("/mnt"), time.Second))
		require.Nil(t, n.call(poolRequest))
		for _, done := range calls {
			require.Nil(t, <-done)
		}
	})
}

func TestIsolatedCallNeverWaitsBehindFullListings(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
		for range 2 * maxConcurrentCalls {
			n.startCall(newBulkRequest("/hang"), testTimeout)
		}
		require.Equal(t, maxConcurrentCalls, n.countCalls(listdir.Name))
		start := time.Now()
		require.Nil(t, n.call(newListdirRequest("/mnt")))
		require.Zero(t, time.Since(start))
	})
}

func TestLostConnectionResendsAListingOnlyIfItCannotHaveHung(t *testing.T) {
	for age, expectedCount := range map[time.Duration]int{hangThreshold / 2: 2, hangThreshold: 1} {
		runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
			done := n.startCall(newListdirRequest("/hang"), testTimeout)
			synctest.Sleep(age)
			n.dropConnections()
			require.NotNil(t, <-done)
			require.Equal(t, expectedCount, n.countCalls(listdir.Name))
		})
	}
}

func newSizedRequest(size, maxBytes int) Request {
	r := newListdirRequest(fmt.Sprint("/size/", size))
	r.MaxResponseBytes = maxBytes
	return r
}

func TestLimitIsExactAndFailsOnlyTheOversizedCall(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		for _, limit := range []int{100, spoolChunkBytes, 2 << 20} {
			result, err := n.callWithTimeout(newSizedRequest(limit, limit), testTimeout)
			require.Nil(t, err)
			require.Len(t, result, limit)
			requireKind(t, TooLarge, n.call(newSizedRequest(limit+1, limit)))
			requireKind(t, TooLarge, n.call(newSizedRequest(5<<20, limit)))
		}
		n.update(func() { n.delays[listdir.Name] = time.Second })
		oversized := n.startCall(newSizedRequest(5<<20, 100), testTimeout)
		synctest.Sleep(time.Second / 2)
		require.Nil(t, n.call(newSizedRequest(50, 100)))
		requireKind(t, TooLarge, <-oversized)
		require.LessOrEqual(t, n.countLogins(), 2)
		require.Nil(t, n.client.Health())
	})
}

func TestEndlessResponseFailsAtTheLimitAndItsConnectionIsClosed(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		done := n.startCall(newListdirRequest("/hang"), time.Hour)
		var conn *websocket.Conn
		n.update(func() { conn = n.sessions[0].conn })
		go func() {
			writer, err := conn.Writer(context.Background(), websocket.MessageText)
			for chunk := fmt.Appendf(nil, `{"jsonrpc": "2.0", "result": %500000s`, ""); err == nil; time.Sleep(2 * time.Second) {
				_, err = writer.Write(chunk)
			}
		}()
		start := time.Now()
		requireKind(t, TooLarge, <-done)
		require.Less(t, time.Since(start), 20*time.Second)
		synctest.Sleep(testTimeout + 10*time.Second)
		require.False(t, n.client.isolated.currentTransport().isUsable())
	})
}

func TestBlockedDecodeDelaysNoOtherCallAndIsNotPartOfDuration(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
		n.update(func() { n.delays[listdir.Name] = time.Second })
		const blockedCount = maxConcurrentCalls + 2
		durations := make(chan time.Duration, blockedCount)
		for range blockedCount {
			go func() {
				ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
				defer cancel()
				timing, _ := n.client.Call(ctx, newSizedRequest(300<<10, 0), func(decoder *jsontext.Decoder) error {
					time.Sleep(30 * time.Second)
					return decoder.SkipValue()
				})
				durations <- timing.Duration
			}()
		}
		synctest.Sleep(3 * time.Second)
		require.Nil(t, <-n.startCall(newListdirRequest("/mnt"), 2*time.Second))
		for range blockedCount {
			require.Equal(t, time.Second, <-durations)
		}
	})
}

func TestListingWaitsForALoginThatABusyNASDelays(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		n.update(func() { n.delays["auth.login_with_api_key"] = 32 * time.Second })
		require.Nil(t, n.call(newListdirRequest("/mnt")))
	})
}
