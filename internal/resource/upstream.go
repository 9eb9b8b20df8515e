package resource

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/cache"
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// fixedCallTimeouts is how many times --truenas.timeout a fixed resource's call may take. Its clients
// get 504 after one, but the result still fills the cache, and no second call starts meanwhile.
const fixedCallTimeouts = 5

var errClientTimeout = &truenas.Error{Kind: truenas.Timeout, Message: "TrueNAS did not respond in time"}

// UpstreamClient is the part of truenas.Client that a store uses.
type UpstreamClient interface {
	Call(context.Context, truenas.Request, func(*jsontext.Decoder) error) (truenas.Timing, error)
	Subscribe(collection, role string, handler func(truenas.Event))
}

func (s *Store) newFixedRequest(plan *Plan) *cache.Request[*Snapshot] {
	plan = &Plan{Params: plan.Params, upstream: plan.upstream} // the cache keeps it, so it must not hold a client's query
	return &cache.Request[*Snapshot]{
		Key: cache.NewKey(plan.newUpstreamRequest().Key()), Group: plan.upstream.Method.Name,
		Load: func(ctx context.Context) (cache.Result[*Snapshot], error) { return s.loadFixed(ctx, plan) },
	}
}

func (s *Store) loadFixed(ctx context.Context, plan *Plan) (cache.Result[*Snapshot], error) {
	ctx, cancel := context.WithTimeout(ctx, fixedCallTimeouts*s.config.Timeout)
	defer cancel()
	upstream, snapshot, size, startedAt := plan.upstream, &Snapshot{}, 0, time.Now()
	var decodeDuration time.Duration
	duration, err := s.call(ctx, plan.newUpstreamRequest(), func(in *jsontext.Decoder) (err error) {
		decodeStart := time.Now()
		snapshot.value, size, err = jsonvalue.Decode(in, s.getSchema(upstream.OperationID))
		decodeDuration = time.Since(decodeStart)
		return err
	})
	if cause, ok := errors.AsType[*truenas.Error](err); ok && upstream.ExplainError != nil {
		err = upstream.ExplainError(cause)
	}
	if err != nil {
		return cache.Result[*Snapshot]{}, err
	}
	if upstream.Normalize != nil {
		upstream.Normalize(snapshot, plan, size)
	}
	if s.config.MaxAge > 0 && duration > s.config.MaxAge/2 {
		s.config.Log.Warn("a call took over half of --cache.max-age, so clients will wait for it; raise --cache.max-age",
			zap.String("method", upstream.Method.Name), zap.Stringer("duration", duration))
	}
	return s.newResult(snapshot, size, startedAt, max(duration, decodeDuration), upstream.CachePolicy), nil
}

// call logs a failure once, however many clients share it.
func (s *Store) call(ctx context.Context, request truenas.Request, decode func(*jsontext.Decoder) error) (time.Duration, error) {
	timing, err := s.nas.Call(ctx, request, decode)
	if errors.Is(err, jsonvalue.ErrUnexpectedKind) {
		err = truenas.NewDecodeError(err)
	}
	if cause, ok := errors.AsType[*truenas.Error](err); ok && !errors.Is(ctx.Err(), context.Canceled) {
		level := zap.WarnLevel
		if _, isPathError := errors.AsType[*PathError](mapPathError("", err, true)); isPathError && request.Method.Isolated {
			level = zap.DebugLevel
		}
		s.config.Log.Log(level, cause.Message, zap.String("method", request.Method.Name), zap.String("detail", cause.Detail))
	}
	return timing.Duration, err
}
