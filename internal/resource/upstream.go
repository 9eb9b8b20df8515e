package resource

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/accesslog"
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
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
	SubscribeIfExists(collection, role string, handler func(truenas.Event))
	ConnectionEpoch() uint64
}

func (s *Store) newMirrorSource(upstream *Upstream) mirror.Source[*Data] {
	cachePolicy := s.config.Policy
	if upstream.MaxAge > 0 {
		cachePolicy.MaxAge = min(cachePolicy.MaxAge, upstream.MaxAge)
		cachePolicy.MinLatency = mirror.Unlimited
	}
	return mirror.Source[*Data]{
		Key: upstream.NewRequest().Key(), Policy: cachePolicy,
		Load: func(ctx context.Context) (*Data, mirror.Lifetime, error) {
			data, timing, err := s.loadFixed(ctx, upstream)
			return data, cachePolicy.NewLifetime(timing.StartedAt, timing.Duration), err
		},
		IsPersistent: isTooLargeError,
		OnTooLarge: func(bytes int) {
			s.config.Log.Warn("an upstream response does not fit in the cache, so each request for it calls TrueNAS; raise --cache.size",
				zap.String("method", upstream.Method.Name), zap.Int("bytes", bytes))
		},
	}
}

func isTooLargeError(err error) bool {
	cause, ok := errors.AsType[*truenas.Error](err)
	return ok && cause.Kind == truenas.TooLarge
}

// loadFixed reports the longer of the call's and the decoding's duration: repeating either would be slow.
func (s *Store) loadFixed(ctx context.Context, upstream *Upstream) (*Data, truenas.Timing, error) {
	ctx, cancel := context.WithTimeout(ctx, fixedCallTimeouts*s.config.Timeout)
	defer cancel()
	data := &Data{}
	var decodeDuration time.Duration
	timing, err := s.call(ctx, upstream.NewRequest(), func(in *jsontext.Decoder) (err error) {
		decodeStart := time.Now()
		data.value, data.bytes, err = jsonvalue.Decode(in, s.getSchema(upstream))
		decodeDuration = time.Since(decodeStart)
		return err
	})
	if cause, ok := errors.AsType[*truenas.Error](err); ok && upstream.ExplainError != nil {
		err = upstream.ExplainError(cause)
	}
	if err != nil {
		return nil, timing, err
	}
	if upstream.NewData != nil {
		data = upstream.NewData(data.value, data.bytes)
	}
	if s.config.MaxAge > 0 && timing.Duration > s.config.MaxAge/2 {
		s.config.Log.Warn("a call took over half of --cache.max-age, so clients will wait for it; raise --cache.max-age",
			zap.String("method", upstream.Method.Name), zap.Stringer("duration", timing.Duration))
	}
	timing.Duration = max(timing.Duration, decodeDuration)
	return data, timing, nil
}

// getSchema returns the allowlist of an upstream's response.
func (s *Store) getSchema(upstream *Upstream) *jsonvalue.Schema {
	response := s.config.Spec.Operations[upstream.OperationID].Response
	if upstream.Fields == nil {
		return response
	}
	record := &jsonvalue.Schema{Container: jsonvalue.Object, Fields: map[string]*jsonvalue.Schema{}}
	list := &jsonvalue.Schema{Container: jsonvalue.Array, Items: record}
	for _, name := range upstream.Fields {
		record.Fields[name] = response.Items.Fields[name]
		if record.Fields[name].Items == response.Items {
			record.Fields[name] = list
		}
	}
	return list
}

// call logs a failure once, however many clients share it.
func (s *Store) call(ctx context.Context, request truenas.Request, decode func(*jsontext.Decoder) error) (truenas.Timing, error) {
	timing, err := s.nas.Call(ctx, request, decode)
	if errors.Is(err, jsonvalue.ErrUnexpectedKind) {
		err = truenas.NewDecodeError(err)
	}
	if cause, ok := errors.AsType[*truenas.Error](err); ok && !errors.Is(ctx.Err(), context.Canceled) {
		level := zap.WarnLevel
		if _, isPathError := errors.AsType[*PathError](mapPathError("", err, true)); isPathError && request.Method.Isolated {
			level = zap.DebugLevel
		}
		s.config.Log.Log(level, cause.Message, zap.String("method", request.Method.Name), zap.String("detail", accesslog.HideCredentials(cause.Detail)))
	}
	return timing, err
}
