package jsonrpc

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEventQueueLimitsTheBacklogAndNotTheBatch(t *testing.T) {
	var total atomic.Int64
	newBatch := func(eventCount int) *batch { return &batch{events: make([]event, eventCount), totalCount: &total} }
	reading, stalled := newEventQueue(), newEventQueue()

	large := newBatch(maxUnreadEvents + 1)
	require.True(t, reading.push(large))
	require.True(t, stalled.push(large))
	require.EqualValues(t, maxUnreadEvents+1, total.Load(), "a shared batch counts once")
	require.Same(t, large, reading.pop())
	require.True(t, reading.push(newBatch(1)))
	require.False(t, stalled.push(newBatch(1)))

	large.release()
	stalled.pop().release()
	reading.pop().release()
	require.Nil(t, reading.pop())
	require.Zero(t, total.Load())
}

func TestEventQueueAllowsNoBacklogOverTheTotalLimit(t *testing.T) {
	var total atomic.Int64
	newBatch := func(eventCount int) *batch { return &batch{events: make([]event, eventCount), totalCount: &total} }
	reading, stalled := newEventQueue(), newEventQueue()
	require.True(t, stalled.push(newBatch(1)))
	require.True(t, newEventQueue().push(newBatch(maxTotalUnreadEvents)))
	require.True(t, reading.push(newBatch(1)))
	require.False(t, stalled.push(newBatch(1)))
}
