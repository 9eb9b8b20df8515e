package metrics

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestScrapeHasReleasedNamesAndLabels(t *testing.T) {
	m := New()
	isTrue := func() bool { return true }
	m.RegisterGauges(Gauges{CacheBytes: func() int { return 7 }, IsReady: isTrue, IsClientsFileOK: func() bool { return false }, IsKeyFileOK: isTrue})
	m.ObserveRequest("pool", 200, true, time.Second)
	m.ObserveRequest("pool", 429, false, time.Second)
	m.ObserveRequest("", 200, false, time.Second)
	m.ObserveCall("pool.query", "", time.Second)
	m.ObserveCall("pool.query", "timeout", time.Second)
	recorder := httptest.NewRecorder()
	m.Handler().ServeHTTP(recorder, httptest.NewRequest("GET", "/metrics", nil))
	for _, line := range []string{
		"cache_bytes 7", "nas_up 1", "clients_file_ok 0", "key_file_ok 1", `requests_total{route="pool",status="429"} 1`, `requests_total{route="other",status="200"} 1`,
		`cache_answers_total{result="hit",route="pool"} 1`, `nas_calls_total{method="pool.query",outcome="timeout"} 1`, `nas_call_duration_seconds_count{method="pool.query"} 1`,
	} {
		require.Contains(t, recorder.Body.String(), "\n"+prefix+line+"\n")
	}
	require.NotContains(t, recorder.Body.String(), `result="miss"`)
}
