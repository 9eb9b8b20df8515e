package resource

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"path"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/spec"
	"github.com/truenas-facade/truenas-facade/internal/test/stub"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const listingTestTimeout = time.Minute // the default of --truenas.timeout

// listingFixture is a store in front of a NAS of an unknown release, on synctest's clock. Every path is a
// directory with one file, and has a ctime in whole seconds.
type listingFixture struct {
	*testing.T
	*stub.NAS
	store *Store

	// Only the test's goroutine writes these, and only between listings.
	getChangeTime func(directory string) int64
	listdirErr    error
	hangs         bool

	connectionEpoch atomic.Uint64
}

func runListingFixture(t *testing.T, test func(*listingFixture)) {
	synctest.Test(t, func(t *testing.T) {
		contract, err := spec.Load()
		require.NoError(t, err)
		instance, err := NewInstanceScope(policy.Grant{})
		require.NoError(t, err)
		f := &listingFixture{T: t, getChangeTime: func(directory string) int64 { return int64(len(directory)) }}
		f.NAS = stub.NewNAS(f.respond)
		f.store = NewStore(Config{
			Spec: contract, Instance: instance, Log: zap.NewNop(), CacheBytes: 1 << 20, Timeout: listingTestTimeout,
		}, f)
		defer f.store.Close()
		test(f)
	})
}

func (f *listingFixture) ConnectionEpoch() uint64 { return f.connectionEpoch.Load() }

func (f *listingFixture) respond(request truenas.Request) stub.Response {
	directory := request.Params[0].(string)
	switch {
	case request.Method == StatMethod:
		return stub.Response{JSON: fmt.Sprintf(`{"type":"DIRECTORY","ctime":%d}`, f.getChangeTime(directory))}
	case f.hangs:
		return stub.Response{Duration: time.Hour}
	default:
		realpath, _ := jsontext.AppendQuote(nil, path.Join(directory, "a"))
		return stub.Response{JSON: fmt.Sprintf(`[{"name":"a","type":"FILE","realpath":%s}]`, realpath), Err: f.listdirErr}
	}
}

func (f *listingFixture) listDirectory(directory string) error {
	_, _, err := f.store.listings.newListing(directory, false, "").Get(context.Background(), mirror.Freshness{})
	return err
}

func (f *listingFixture) measureListing(directory string) time.Duration {
	start := time.Now()
	require.NoError(f, f.listDirectory(directory))
	return time.Since(start)
}

func (f *listingFixture) countListings() int { return f.CountCalls(listdirMethod.Name) }

// requireTimeout lists /mnt/tank/a, and returns the error's RetryAfter.
func (f *listingFixture) requireTimeout() time.Duration {
	err := f.listDirectory("/mnt/tank/a")
	require.True(f, hasHung(err), err)
	cause, ok := errors.AsType[*backoffError](err)
	require.True(f, ok)
	return cause.RetryAfter()
}

func TestListingsDoNotWaitWhateverTheClockOfTheNAS(t *testing.T) {
	for _, offset := range []time.Duration{2 * time.Hour, 0, -2 * time.Hour} {
		runListingFixture(t, func(f *listingFixture) {
			nasTime := time.Now().Add(offset).Unix()
			f.getChangeTime = func(directory string) int64 { return nasTime - int64(len(directory)) }
			require.Zero(t, f.measureListing("/mnt/tank/home/alice"))

			f.getChangeTime = func(string) int64 { return nasTime }
			require.GreaterOrEqual(t, f.measureListing("/mnt/tank/home"), time.Second, "equal ctimes can hide a swap")
			for index := range 200 {
				require.Zero(t, f.measureListing(fmt.Sprint("/mnt/tank/home/user", index)))
			}
		})
	}
}

func TestBusyDirectoryInUnchangedParentWaitsOnce(t *testing.T) {
	runListingFixture(t, func(f *listingFixture) {
		var lastChangeTime atomic.Int64
		f.getChangeTime = func(directory string) int64 {
			if directory == "/mnt/tank/busy" {
				return 1000 + lastChangeTime.Add(1)
			}
			return 1
		}
		require.Less(t, f.measureListing("/mnt/tank/busy"), 2*time.Second)
		require.Zero(t, f.measureListing("/mnt/tank/busy"))
		require.Equal(t, 3, f.countListings())
	})
}

func TestBackoffDoublesUntilSuccess(t *testing.T) {
	runListingFixture(t, func(f *listingFixture) {
		f.hangs = true
		for index, expected := range []time.Duration{5 * time.Second, 10 * time.Second, 20 * time.Second} {
			require.Equal(t, expected, f.requireTimeout())
			time.Sleep(expected - time.Second)
			require.Equal(t, time.Second, f.requireTimeout())
			require.Equal(t, index+1, f.countListings())
			time.Sleep(time.Second)
		}
		f.hangs = false
		require.NoError(t, f.listDirectory("/mnt/tank/a"))
		f.hangs = true
		require.Equal(t, firstTimeoutDelay, f.requireTimeout())
	})
}

func TestNewConnectionEndsBackoff(t *testing.T) {
	runListingFixture(t, func(f *listingFixture) {
		f.hangs = true
		f.requireTimeout()
		time.Sleep(listingErrorTTL)
		f.connectionEpoch.Add(1)
		require.Equal(t, firstTimeoutDelay, f.requireTimeout())
		require.Equal(t, 2, f.countListings())
	})
}

func TestFIFOCostsFewThreadsAndItsRemovalEndsLongBackoff(t *testing.T) {
	runListingFixture(t, func(f *listingFixture) {
		f.hangs = true
		for start := time.Now(); time.Since(start) < time.Hour; time.Sleep(time.Second) {
			f.requireTimeout()
		}
		require.LessOrEqual(t, f.countListings(), 16)

		for count := f.countListings(); f.countListings() == count; time.Sleep(time.Second) {
			f.requireTimeout() // until a backoff of maxUnchangedDelay has just begun
		}
		f.hangs = false
		f.getChangeTime = func(directory string) int64 { return 1000 + int64(len(directory)) }
		time.Sleep(maxChangedDelay)
		require.NoError(t, f.listDirectory("/mnt/tank/a"))
	})
}

func TestListingOverLimitIsRetriedWithinAMinute(t *testing.T) {
	runListingFixture(t, func(f *listingFixture) {
		f.listdirErr = &truenas.Error{Kind: truenas.TooLarge}
		require.ErrorIs(t, f.listDirectory("/mnt/tank/a"), ErrListingTooLarge)
		f.listdirErr = nil
		time.Sleep(firstTooLargeDelay - time.Second)
		require.ErrorIs(t, f.listDirectory("/mnt/tank/a"), ErrListingTooLarge)
		time.Sleep(time.Second)
		require.NoError(t, f.listDirectory("/mnt/tank/a"))
	})
}
