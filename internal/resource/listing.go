package resource

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// Listings over largeListingBytes are decoded one at a time for each kind, which bounds their memory.
const largeListingBytes = 2 << 20

var errDecodeQueueTimeout = fmt.Errorf("%w: too many large listings are being decoded", fairshare.ErrTimeout)

func (l *listing) newCallContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, l.store.config.Timeout)
}

// hasHung reports whether TrueNAS received a call and never began to respond.
func hasHung(err error) bool {
	cause, ok := errors.AsType[*truenas.Error](err)
	return ok && cause.Hung
}

// list calls listdir and decodes its response, with no containment check.
func (l *listing) list(ctx context.Context) (*Snapshot, error) {
	ctx, cancel := l.newCallContext(ctx)
	defer cancel()
	var packed *jsonvalue.PackedList
	var packedBytes int
	var decodeDuration time.Duration
	timing, err := l.store.call(ctx, l.request, func(in *jsontext.Decoder) (err error) {
		decodeStart := time.Now()
		packed, packedBytes, err = l.decodeEntries(ctx, in)
		decodeDuration = time.Since(decodeStart)
		return err
	})
	if isTooLargeError(err) {
		return nil, l.newTooLargeError(l.store.config.MaxResponseBytes, "JSON (--truenas.max-reply)")
	}
	if err != nil {
		return nil, mapPathError(l.directory, err, true)
	}
	entries, err := classifyEntries(l.directory, packed, timing.Release)
	if err != nil {
		return nil, err
	}
	data := &Data{entries: entries, bytes: packedBytes + entryRowBytes*cap(entries.rows)}
	lifetime := l.store.config.NewLifetime(timing.StartedAt, max(timing.Duration, decodeDuration))
	return &Snapshot{Value: data, Lifetime: lifetime}, nil
}

func (l *listing) decodeEntries(ctx context.Context, in *jsontext.Decoder) (_ *jsonvalue.PackedList, bytes int, _ error) {
	limit := l.store.config.CacheBytes / 8 * 3
	hasDecodeSlot := false
	defer func() {
		if hasDecodeSlot {
			l.decodeSlot.Release(1)
		}
	}()
	return jsonvalue.DecodePacked(in, l.store.getSchema(listdirUpstream), func(size int) error {
		if size > limit {
			return l.newTooLargeError(limit, "memory (3/8 of --cache.size)")
		}
		if size > largeListingBytes && !hasDecodeSlot {
			if l.decodeSlot.Acquire(ctx, 1) != nil {
				return errDecodeQueueTimeout
			}
			hasDecodeSlot = true
		}
		return nil
	})
}

func (l *listing) newTooLargeError(limitBytes int, limitName string) error {
	const format = `%w: the listing is over the limit of %s of %s; the filter ["type","=","DIRECTORY"] lists only its subdirectories`
	return &PathError{Path: l.directory, Err: fmt.Errorf(format, ErrListingTooLarge, humanize.IBytes(uint64(limitBytes)), limitName)}
}
