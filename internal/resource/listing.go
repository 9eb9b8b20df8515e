package resource

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/truenas-facade/truenas-facade/internal/cache"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const (
	maxListings      = 8 // loads at once; TrueNAS runs 10 calls per connection
	reservedListings = 2 // of those, for clients other than the busiest
	// Listings over largeListingBytes are decoded one at a time, which bounds their memory.
	largeListingBytes = 2 << 20

	// After a large listing, the client's listings use the bulk connection for this long.
	bulkClientTTL = time.Hour
)

// ErrListingQueueTimeout means that a listing has waited --truenas.timeout for a slot.
var ErrListingQueueTimeout = errors.New("listing queue timeout: too many calls are waiting for TrueNAS")

func (s *Store) newListingRequest(plan *Plan, client string) *cache.Request[*Snapshot] {
	upstreamRequest := plan.newUpstreamRequest()
	l := &listingLoader{store: s, request: upstreamRequest, key: upstreamRequest.Key(), directory: plan.directory, client: client}
	return &cache.Request[*Snapshot]{Key: cache.NewKey(l.key), Group: plan.directory, Admit: l.admit, Load: l.loadVerified}
}

// invalidateListings drops the listings that a change to a dataset can affect: those in its directory,
// and those above it, since TrueNAS may have created its ancestors. An empty name affects all.
func (s *Store) invalidateListings(dataset string) {
	changed := policy.ToDirectory(dataset)
	s.listings.Invalidate(func(directory string) bool {
		return dataset == "" || policy.IsInSubtree(directory, changed) || policy.IsInSubtree(changed, directory)
	})
}

// listingLoader loads one directory.
type listingLoader struct {
	store                  *Store
	request                truenas.Request
	key, directory, client string
}

func (l *listingLoader) admit(ctx context.Context) (release func(), err error) {
	for _, key := range []string{l.key, swapKeyPrefix + l.client} {
		if err := l.store.findRejection(key); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, l.store.config.Timeout, ErrListingQueueTimeout)
	defer cancel()
	lease, err := l.store.listingSlots.Acquire(ctx, l.client, 1)
	if err != nil {
		return nil, err
	}
	return lease.Release, nil
}

// newCallContext outlives ctx. TrueNAS cannot cancel a call, so its slot stays taken until the call ends.
func (l *listingLoader) newCallContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), l.store.config.Timeout)
}

// hasHung reports whether TrueNAS received a call and never began to respond.
func hasHung(err error) bool {
	cause, ok := errors.AsType[*truenas.Error](err)
	return ok && cause.Hung
}

// list calls listdir and decodes its response, with no containment check.
func (l *listingLoader) list(ctx context.Context) (result cache.Result[*Snapshot], err error) {
	var entries *jsonvalue.PackedList
	var size int
	var decodeSlot *fairshare.Lease
	limit, startedAt := l.store.maxListingBytes(), time.Now()
	callCtx, cancel := l.newCallContext(ctx)
	defer cancel()
	request := l.request
	request.IsBulk = l.store.isBulkClient(l.client)
	duration, err := l.store.call(callCtx, request, func(in *jsontext.Decoder) (err error) {
		entries, size, err = jsonvalue.DecodePacked(in, l.store.getSchema("listDirectory"), func(size int) (err error) {
			if size > limit {
				return l.newTooLargeError(humanize.IBytes(uint64(limit)) + " of memory (3/8 of --cache.size)")
			}
			if size > largeListingBytes && decodeSlot == nil {
				if decodeSlot, err = l.store.decodeSlot.Acquire(callCtx, l.client, 1); err != nil {
					return ErrListingQueueTimeout
				}
			}
			return ctx.Err()
		})
		return err
	})
	if decodeSlot != nil {
		decodeSlot.Release()
		duration = time.Since(startedAt) // decoding it again would be slow, however fast the NAS is
	}
	cause, _ := errors.AsType[*truenas.Error](err)
	isOversized := cause != nil && cause.Kind == truenas.TooLarge
	if size > min(largeListingBytes, limit) || isOversized {
		l.store.bulkClients.Add(l.client, time.Now().Add(bulkClientTTL))
	}
	switch {
	case err == nil:
		return l.store.newResult(&Snapshot{entries: entries}, size, startedAt, duration, PerDirectory), nil
	case isOversized:
		return result, l.newTooLargeError(humanize.IBytes(uint64(l.store.config.MaxResponseBytes)) + " of JSON (--truenas.max-reply)")
	default:
		return result, mapPathError(l.directory, err, true)
	}
}

func (l *listingLoader) newTooLargeError(limit string) error {
	return &PathError{Path: l.directory, Err: fmt.Errorf(`%w: the listing is over the limit of %s; the filter ["type","=","DIRECTORY"] lists only its subdirectories`, ErrListingTooLarge, limit)}
}
