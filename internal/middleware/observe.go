package middleware

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	chimiddleware "github.com/go-chi/chi/v5/middleware"

	"github.com/truenas-facade/truenas-facade/internal/accesslog"
)

// observation is what later stages add for the access log.
type observation struct {
	accesslog.Record
	body []byte
}

// GetRecord returns the request's record for the access log, which Observe writes when the request ends.
func GetRecord(ctx context.Context) *accesslog.Record { return &getObservation(ctx).Record }

func getObservation(ctx context.Context) *observation {
	if o := getValue[*observation](ctx); o != nil {
		return o
	}
	return &observation{}
}

// GetAddress returns the client's IP address: that of the peer, unless a trusted proxy has given another.
func GetAddress(r *http.Request) string {
	if forwarded := chimiddleware.GetClientIP(r.Context()); forwarded != "" {
		return forwarded
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // a TCP address always has a port
	return host
}

// Observe records each request, also if its handler panics.
func Observe(recorder *accesslog.Recorder) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			o := &observation{Record: accesslog.Record{
				StartedAt: time.Now(), Address: GetAddress(r), Method: r.Method, URI: r.RequestURI, Protocol: r.Proto,
				Referer: getHeader(r, "Referer"), UserAgent: getHeader(r, "User-Agent"),
			}}
			r = withValue(r, o)
			wrapped := chimiddleware.NewWrapResponseWriter(w, r.ProtoMajor)
			defer func() {
				cause := recover()
				hasStarted := wrapped.Status() != 0
				if cause != nil {
					o.Err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
					o.Status = http.StatusInternalServerError
				}
				if cause != nil && !hasStarted {
					WriteError(wrapped, r, o.Err)
				}
				o.Status = cmp.Or(o.Status, wrapped.Status(), http.StatusOK)
				o.Bytes = wrapped.BytesWritten()
				if recorder.NeedsTarget() && o.Route != "" {
					o.Target = findTarget(r, o.body)
				}
				recorder.Write(&o.Record)
				if cause != nil && hasStarted {
					panic(http.ErrAbortHandler) // so that the client cannot take a part of the body for the whole
				}
			}()
			next.ServeHTTP(wrapped, r)
		})
	}
}

// getHeader is Header.Get for a name in canonical form, without the cost of converting it.
func getHeader(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// findTarget returns the id in the URL's path, the path in a POST's body, or the parent dataset, as the client sent it.
func findTarget(r *http.Request, body []byte) string {
	if _, id, ok := strings.Cut(r.URL.Path, "/id/"); ok {
		return id
	}
	if r.Method != http.MethodPost {
		return r.URL.Query().Get("parent")
	}
	var fields struct {
		Path string `json:"path"`
	}
	_ = json.Unmarshal(body, &fields, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) // else it has no path
	return fields.Path
}
