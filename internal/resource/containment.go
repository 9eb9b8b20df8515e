package resource

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const (
	statBatchSize      = 4
	maxListingAttempts = 3
)

// ErrPathUnstable is the error for a path that changes during each attempt to list it.
var ErrPathUnstable = errors.New("the directory and its parent kept changing during the listing, so its path could not be verified")

// loadVerified lists a directory only if no component of its path is a symlink, before or after.
// TrueNAS lists any directory as root and, before 26, follows the symlinks that share users can create.
func (l *listing) loadVerified(ctx context.Context) (*Snapshot, error) {
	components := l.store.config.Instance.ListPathComponents(l.directory)
	for range maxListingAttempts {
		before, err := l.statBeforeListing(ctx, components)
		if err != nil {
			return nil, err
		}
		result, listErr := l.list(ctx)
		if listErr == nil {
			switch isProven, err := l.verifyRealpaths(result.Value.entries); {
			case err != nil:
				return nil, l.rejectPath(err)
			case isProven:
				return result, nil
			}
		} else if ctx.Err() != nil && !hasHung(listErr) {
			return nil, ctx.Err()
		}
		// An error too can tell of a symlink's target, so it waits for the second check.
		after, err := l.statAfterListing(ctx, components)
		switch {
		case err != nil:
			return nil, l.rejectPath(err)
		case hasHung(listErr) && len(components) > 0: // stat works, so the NAS as a whole does not hang
			return nil, l.rememberFailure(listErr)
		case errors.Is(listErr, ErrListingTooLarge): // too costly to repeat, even if the path changed
			return nil, l.rememberFailure(listErr)
		case !before.MayHaveBeenSwapped(after):
			return result, listErr
		}
	}
	return nil, ErrPathUnstable
}

// rejectPath makes a symlink that appeared after the first check costly to repeat.
func (l *listing) rejectPath(err error) error {
	if !errors.Is(err, policy.ErrSymlink) {
		return err
	}
	l.store.config.Log.Warn("a directory was replaced by a symlink during its listing", zap.String("path", l.directory), zap.String("client", l.client))
	return l.rememberFailure(err)
}

// verifyRealpaths reports whether the entries prove the path. From 24.10, which also added xattrs,
// each realpath is fully resolved.
func (l *listing) verifyRealpaths(entries *jsonvalue.PackedList) (isProven bool, _ error) {
	for row := range entries.Len() {
		if entries.Field(row, "type").Text() == "SYMLINK" {
			continue
		}
		realpath := entries.Field(row, "realpath")
		if realpath.Kind() != jsonvalue.String {
			return false, truenas.NewDecodeError(errors.New("a directory entry has no realpath"))
		}
		if err := policy.VerifyRealpath(l.directory, entries.Field(row, "name").Text(), realpath.Text()); err != nil {
			return false, &PathError{Path: l.directory, Err: err}
		}
		isProven = isProven || entries.Field(row, "xattrs") != nil
	}
	return isProven, nil
}

// statBeforeListing checks the components from the top in small batches. Only the topmost failure
// counts: those below a symlink tell of what lies outside.
func (l *listing) statBeforeListing(ctx context.Context, components []string) (policy.PathStats, error) {
	stats, errs := make([]policy.FileStat, len(components)), make([]error, len(components))
	for first := 0; first < len(components); first += statBatchSize {
		var batch sync.WaitGroup
		for i := first; i < min(first+statBatchSize, len(components)); i++ {
			batch.Go(func() { stats[i], errs[i] = l.statComponent(ctx, components[i]) })
		}
		batch.Wait()
		if err := cmp.Or(cmp.Or(errs...), ctx.Err()); err != nil {
			return policy.PathStats{}, err
		}
	}
	before := policy.PathStats{Components: stats, ReadAt: time.Now()}
	time.Sleep(before.GetSettleTime())
	return before, ctx.Err()
}

// statAfterListing goes from the bottom, one call at a time. Each component is thus read between the
// two reads of its parent, which show that the parent was not swapped meanwhile.
func (l *listing) statAfterListing(ctx context.Context, components []string) ([]policy.FileStat, error) {
	stats, errs := make([]policy.FileStat, len(components)), make([]error, len(components))
	for i, component := range slices.Backward(components) {
		stats[i], errs[i] = l.statComponent(ctx, component)
		if cause, ok := errors.AsType[*truenas.Error](errs[i]); ok && cause.Kind != truenas.MethodError {
			return nil, cause
		}
	}
	return stats, cmp.Or(errs...)
}

// statComponent fails unless component is a real directory. Its errors name the listed directory.
func (l *listing) statComponent(ctx context.Context, component string) (stat policy.FileStat, err error) {
	callCtx, cancel := l.newCallContext(ctx)
	defer cancel()
	_, err = l.store.call(callCtx, truenas.Request{Method: StatMethod, Params: []any{component}}, func(in *jsontext.Decoder) error {
		text, err := in.ReadValue()
		if err == nil && json.Unmarshal(text, &stat, jsonvalue.Lenient) != nil {
			return jsonvalue.ErrUnexpectedKind
		}
		return err
	})
	if err != nil {
		return stat, mapPathError(l.directory, err, false)
	}
	if err := stat.VerifyDirectory(); err != nil {
		return stat, &PathError{Path: l.directory, Err: err}
	}
	return stat, nil
}
