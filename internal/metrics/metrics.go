// Package metrics reports to Prometheus. Every label comes from a fixed set, never from a client.
package metrics

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// Metrics counts what one facade does.
type Metrics struct {
	registry                      *prometheus.Registry
	requests, cacheResults, calls *prometheus.CounterVec
	requestDuration, callDuration *prometheus.HistogramVec
}

// Gauges are read at each scrape.
type Gauges struct {
	CacheBytes                            func() int
	IsReady, IsClientsFileOK, IsKeyFileOK func() bool
}

const prefix = "truenas_facade_"

// New returns the counters and histograms.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(prometheus.WrapRegistererWithPrefix(prefix, registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help, label string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 4, 9)}, []string{label})
	}
	return &Metrics{
		registry:        registry,
		requests:        counter("requests_total", "Requests by route and status.", "route", "status"),
		requestDuration: histogram("request_duration_seconds", "Time to respond.", "route"),
		cacheResults:    counter("cache_answers_total", "Responses, by whether the client had to wait for the NAS (miss).", "route", "result"),
		calls:           counter("nas_calls_total", "Calls to the NAS by outcome.", "method", "outcome"),
		callDuration:    histogram("nas_call_duration_seconds", "Time that the NAS took for a successful call.", "method"),
	}
}

// RegisterGauges adds the gauges. It is called once.
func (m *Metrics) RegisterGauges(gauges Gauges) {
	with := promauto.With(m.registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + "cache_bytes", Help: "Memory that the caches' entries take."},
		func() float64 { return float64(gauges.CacheBytes()) })
	registerFlag := func(name, help string, isSet func() bool) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, func() float64 {
			if isSet() {
				return 1
			}
			return 0
		})
	}
	registerFlag("nas_up", "1 if the NAS accepted the key at the last call.", gauges.IsReady)
	registerFlag("clients_file_ok", "0 if the last reload of the clients file failed, wholly or for an entry.", gauges.IsClientsFileOK)
	registerFlag("key_file_ok", "0 if the key file is unreadable or has a key that the NAS refused, so that an older key is in use.", gauges.IsKeyFileOK)
}

// Handler serves GET /metrics.
func (m *Metrics) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	return mux
}

// ObserveRequest counts one request. Its route is empty outside the API.
func (m *Metrics) ObserveRequest(route string, status int, hit bool, duration time.Duration) {
	label := cmp.Or(route, "other")
	m.requests.WithLabelValues(label, strconv.Itoa(status)).Inc()
	m.requestDuration.WithLabelValues(label).Observe(duration.Seconds())
	if route != "" && status < http.StatusBadRequest {
		result := "miss"
		if hit {
			result = "hit"
		}
		m.cacheResults.WithLabelValues(label, result).Inc()
	}
}

// ObserveCall counts one call to the NAS. outcome is empty on success.
func (m *Metrics) ObserveCall(method string, outcome truenas.ErrorKind, duration time.Duration) {
	m.calls.WithLabelValues(method, cmp.Or(string(outcome), "ok")).Inc()
	if outcome == "" {
		m.callDuration.WithLabelValues(method).Observe(duration.Seconds())
	}
}
