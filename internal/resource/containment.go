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

	"github.com/truenas-facade/truenas-facade/internal/accesslog"
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const (
	statBatchSize = 4
	maxAttempts   = 3
)

// ErrPathUnstable is the error for a path that changes during each attempt to verify it.
var ErrPathUnstable = errors.New("a directory on the path and its parent kept changing, so the path could not be verified")

// loadVerified lists a directory only if no component of its path is a symlink, before, during or after.
// TrueNAS lists any directory as root, and share users can create symlinks. See docs/containment.md.
func (l *listing) loadVerified(ctx context.Context) (*Snapshot, error) {
	components := l.store.config.Instance.ListPathComponents(l.directory)
	for attempt := range maxAttempts {
		before, err := l.statDownward(ctx, components)
		if err != nil {
			return nil, err
		}
		var directoryStat policy.FileStat // /mnt has no components
		if len(before) > 0 {
			directoryStat = before[len(before)-1].FileStat
		}
		if err := l.checkBackoff(&directoryStat); err != nil {
			return nil, err
		}
		waitForTicks(before, attempt)

		result, listErr := l.list(ctx)
		if listErr == nil && result.Value.entries.provesPath {
			return result, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		// An error too can describe a symlink's target, so it waits for the second check.
		after, err := l.statUpward(ctx, components)
		switch {
		case err != nil:
			return nil, err
		case hasHung(listErr) && len(components) > 0: // stat works, so the NAS as a whole does not hang
			return nil, l.startBackoff(listErr, firstTimeoutDelay, directoryStat)
		case errors.Is(listErr, ErrListingTooLarge): // too costly to repeat, even if the path changed
			return nil, l.startBackoff(listErr, firstTooLargeDelay, directoryStat)
		case listErr == nil && result.Value.entries.Len() == 0: // it shows nothing of any directory
			return result, nil
		case before.MayHaveBeenSwapped(after):
			continue
		case listErr == nil && result.Value.entries.otherSpelling != "":
			return nil, newLetterCaseError(l.directory, result.Value.entries.otherSpelling)
		default:
			return result, listErr
		}
	}
	return nil, ErrPathUnstable
}

// statVerified returns the stats of components, each a real directory that was reached through no symlink.
func (l *listing) statVerified(ctx context.Context, components []string) (policy.PathStats, error) {
	for attempt := range maxAttempts {
		// The last component is read only once, so it cannot differ between two reads.
		ancestors, err := l.statDownward(ctx, components[:len(components)-1])
		if err != nil {
			return nil, err
		}
		waitForTicks(ancestors, attempt)
		last, lastErr := l.statComponent(ctx, components[len(components)-1])
		after, err := l.statUpward(ctx, components[:len(components)-1])
		if err != nil {
			return nil, err
		}
		if !ancestors.MayHaveBeenSwapped(after) {
			return append(after, last), lastErr
		}
	}
	return nil, ErrPathUnstable
}

// waitForTicks waits for at most about a second. A first attempt waits only where no comparison could succeed.
func waitForTicks(stats policy.PathStats, attempt int) {
	settleTime := stats.SettleTime(attempt > 0)
	time.Sleep(settleTime)
	stats.AddAge(settleTime)
}

// statDownward checks the components from the top in small batches. It returns only the topmost error:
// one for a component below a symlink would reveal whether that path exists outside the scope.
func (l *listing) statDownward(ctx context.Context, components []string) (policy.PathStats, error) {
	stats, errs := make(policy.PathStats, len(components)), make([]error, len(components))
	for first := 0; first < len(components); first += statBatchSize {
		var batch sync.WaitGroup
		for i := first; i < min(first+statBatchSize, len(components)); i++ {
			batch.Go(func() { stats[i], errs[i] = l.statComponent(ctx, components[i]) })
		}
		batch.Wait()
		if err := cmp.Or(cmp.Or(errs...), ctx.Err()); err != nil {
			return nil, err
		}
	}
	return stats, nil
}

// statUpward repeats statDownward from the bottom, one call at a time, as MayHaveBeenSwapped requires.
func (l *listing) statUpward(ctx context.Context, components []string) (policy.PathStats, error) {
	stats, errs := make(policy.PathStats, len(components)), make([]error, len(components))
	for i, component := range slices.Backward(components) {
		stats[i], errs[i] = l.statComponent(ctx, component)
		if cause, ok := errors.AsType[*truenas.Error](errs[i]); ok && cause.Kind != truenas.MethodError {
			return nil, cause
		}
	}
	err := cmp.Or(errs...)
	if errors.Is(err, policy.ErrSymlink) {
		l.store.config.Log.Warn("a directory was replaced by a symlink while its path was verified",
			zap.String("path", accesslog.HideCredentials(l.directory)), zap.String("client", l.client))
	}
	return stats, err
}

// statComponent fails unless component is a real directory. Its errors name l.directory.
func (l *listing) statComponent(ctx context.Context, component string) (policy.ComponentStat, error) {
	ctx, cancel := l.newCallContext(ctx)
	defer cancel()
	var stat policy.FileStat
	request := truenas.Request{Method: StatMethod, Params: []any{component}}
	_, err := l.store.call(ctx, request, func(in *jsontext.Decoder) error {
		text, err := in.ReadValue()
		if err == nil && (json.Unmarshal(text, &stat, jsonvalue.Lenient) != nil || stat.ChangeTime == 0) {
			return jsonvalue.ErrUnexpectedKind
		}
		return err
	})
	if err != nil {
		return policy.ComponentStat{}, mapPathError(l.directory, err, false)
	}
	if err := stat.VerifyDirectory(component); err != nil {
		return policy.ComponentStat{}, &PathError{Path: l.directory, Err: err}
	}
	return policy.ComponentStat{FileStat: stat, ChangeTimeAge: l.measureAge(stat.ChangeTime)}, nil
}

// measureAge returns how long ago TrueNAS first reported changeTime, or less if that has been evicted.
func (s *listingStore) measureAge(changeTime float64) time.Duration {
	if firstReportedAt, ok := s.changeTimes.Get(changeTime); ok {
		return time.Since(firstReportedAt)
	}
	s.changeTimes.ContainsOrAdd(changeTime, time.Now())
	return 0
}
