// Package accesslog records each finished request of every front end, in the access log and the metrics.
package accesslog

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/authn"
)

// Format is a value of --log.access-format.
type Format string

// The formats.
const (
	Combined Format = "combined"
	JSON     Format = "json"
)

// Record is one request. The Recorder hides credentials in all its text, and escapes it.
type Record struct {
	StartedAt time.Time
	Address   string
	Client    *authn.Client // nil if it was not authenticated

	Method, URI, Protocol, Referer, UserAgent string

	Route  string // the name in --allow.routes; empty outside the API
	Target string // the path or id; needed only if Recorder.NeedsTarget

	Status, Bytes int
	IsHit         bool
	Err           error // the cause of a status 500, for the facade's own log
}

// Recorder is safe for concurrent use.
type Recorder struct {
	Output      io.Writer
	Format      Format
	RedactKey   func(string) string
	TokenHeader string // a parameter of this name is hidden too; may be empty
	Log         *zap.Logger
	// OnRequest counts a request in the metrics. It may be nil.
	OnRequest func(route string, status int, isHit bool, duration time.Duration)

	lastTime atomic.Pointer[formattedTime]
}

// NeedsTarget reports whether the format has Record.Target.
func (r *Recorder) NeedsTarget() bool { return r.Format == JSON }

var linePool = sync.Pool{New: func() any { return new([]byte) }}

// Write records a finished request.
func (r *Recorder) Write(record *Record) {
	line := linePool.Get().(*[]byte)
	defer linePool.Put(line)
	if r.Format == JSON {
		*line = r.appendJSON((*line)[:0], record)
	} else {
		*line = r.appendCombined((*line)[:0], record)
	}
	_, _ = r.Output.Write(*line) // a broken log must not fail requests
	if record.Status == http.StatusInternalServerError && record.Err != nil {
		r.Log.Error("a request failed; please report this", zap.String("error", r.redact(record.Err.Error())))
	}
	if r.OnRequest != nil {
		r.OnRequest(record.Route, record.Status, record.IsHit, time.Since(record.StartedAt))
	}
}
