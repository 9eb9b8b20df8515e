package api_test

import (
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/api"
)

func newStubClient(t *testing.T, handler http.HandlerFunc) *api.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := api.NewClient(server.URL)
	require.NoError(t, err)
	return client
}

func newClientWithBody(t *testing.T, body string) *api.Client {
	return newStubClient(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	})
}

func readCase(t *testing.T, name string) string {
	body, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(body)
}

// decodePools returns the pools in body, after checking that both clients decode the same ones.
func decodePools(t *testing.T, body string) []api.Pool {
	client := newClientWithBody(t, body)
	pools, err := client.Pools(t.Context(), nil)
	require.NoError(t, err)
	response, err := (&api.ClientWithResponses{ClientInterface: client}).ListPoolsWithResponse(t.Context(), nil)
	require.NoError(t, err)
	require.Equal(t, pools, *response.JSON200)
	return pools
}

// encodeJSON returns value's JSON, after checking that both versions of encoding/json give the same.
func encodeJSON(t *testing.T, value any) string {
	v1, err := jsonv1.Marshal(value)
	require.NoError(t, err)
	v2, err := json.Marshal(value)
	require.NoError(t, err)
	require.JSONEq(t, string(v1), string(v2))
	return string(v2)
}

func TestCounterAboveInt64IsDecoded(t *testing.T) {
	pools := decodePools(t, readCase(t, "pool-unsigned-counter.json"))
	require.Len(t, pools, 2)
	assert.Equal(t, uint64(18446744073709547520), *pools[0].Scan.BytesIssued)
}

func TestSizeAboveInt64BecomesNegative(t *testing.T) {
	pools := decodePools(t, `[{"name":"tank","size":9223372036854775807,"allocated":null,"free":18446744073709547520}]`)
	expected := []api.Pool{{Name: "tank", Size: new(int64(1<<63 - 1)), Free: new(int64(-4096))}}
	assert.Equal(t, expected, pools)
	assert.Equal(t, expected, decodePools(t, encodeJSON(t, pools)))

	dataset, err := newClientWithBody(t, `{"used":{"parsed":18446744073709551615,"rawvalue":"x"}}`).Dataset(t.Context(), "tank", nil)
	require.NoError(t, err)
	assert.Equal(t, api.IntegerProperty{Parsed: new(int64(-1)), Rawvalue: "x"}, dataset.Used)

	for _, size := range []string{"18446744073709551616", "1.5", `"1"`} {
		_, err := newClientWithBody(t, `[{"free":`+size+`}]`).Pools(t.Context(), nil)
		assert.ErrorContains(t, err, "decoding the response body", size)
	}
}

func TestDRAIDStatsAreDecoded(t *testing.T) {
	stats := decodePools(t, readCase(t, "pool-draid.json"))[0].Topology.Data[0].Stats
	assert.Equal(t, api.VdevStats{Size: 8000, DraidParity: new(int64(2)), DraidDataDisks: new(int64(4)), DraidSpareDisks: new(int64(1))}, stats)
}

func TestEncodingKeepsZeroValuesAndAddsNoNull(t *testing.T) {
	encoded := encodeJSON(t, decodePools(t, readCase(t, "pool-zero-values.json")))
	assert.Contains(t, encoded, `"healthy":false`)
	assert.Contains(t, encoded, `"read_errors":0`)
	assert.NotContains(t, encoded, "null")

	body := `{"id":"tank","name":"tank","pool":"tank","children":[],"user_properties":{},"encrypted":false,"key_loaded":false,"locked":false,
		"child_count":0,"used":{"parsed":0},"readonly":{"parsed":false},"origin":{"parsed":"","rawvalue":""},"xattr":{"parsed":false,"rawvalue":"off"}}`
	dataset, err := newClientWithBody(t, body).Dataset(t.Context(), "tank", nil)
	require.NoError(t, err)
	assert.JSONEq(t, body, encodeJSON(t, dataset))
}

func TestEveryModelFieldIsTaggedToKeepZeroAndOmitNil(t *testing.T) {
	visited := map[reflect.Type]bool{}
	var checkTags func(reflect.Type)
	checkTags = func(model reflect.Type) {
		for model.Kind() == reflect.Pointer || model.Kind() == reflect.Slice || model.Kind() == reflect.Map {
			model = model.Elem()
		}
		if model.Kind() != reflect.Struct || visited[model] {
			return
		}
		visited[model] = true
		for field := range model.Fields() {
			_, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch field.Type.Kind() {
			case reflect.Pointer, reflect.Interface:
				assert.Equal(t, "omitzero", options, "%s.%s", model, field.Name)
			case reflect.Bool, reflect.Int64, reflect.Uint64, reflect.Float64:
				assert.Empty(t, options, "%s.%s", model, field.Name)
			default:
				assert.NotContains(t, options, "omitempty", "%s.%s", model, field.Name)
			}
			checkTags(field.Type)
		}
	}
	for _, model := range []any{api.Pool{}, api.Dataset{}, api.DirectoryEntry{}, api.ResolvedPath{}, api.SystemInfo{}, api.Alert{}, api.ReplicationTask{}} {
		checkTags(reflect.TypeOf(model))
	}
}

func TestRequestBodyHasOnlyTheGivenMembers(t *testing.T) {
	assert.JSONEq(t, `{"path":"/mnt"}`, encodeJSON(t, api.ListdirRequest{Path: "/mnt"}))
	assert.JSONEq(t, `{"path":"/mnt","query-options":{"limit":1}}`, encodeJSON(t, api.ListdirRequest{Path: "/mnt", QueryOptions: api.QueryOptions{Limit: 1}}))
}

func TestUnknownStatusIsDecoded(t *testing.T) {
	pools := decodePools(t, `[{"status":"ONLINE"},{"status":"HIBERNATING"}]`)
	assert.Equal(t, []api.Pool{{Status: api.PoolStatusONLINE}, {Status: "HIBERNATING"}}, pools)
}

func TestNameThatIsNotUTF8DoesNotFailTheListing(t *testing.T) {
	entries, err := newClientWithBody(t, readCase(t, "listdir-latin1.json")).Directory(t.Context(), api.ListdirRequest{Path: "/mnt/tank"})
	require.NoError(t, err)
	require.Len(t, entries, 2)
	assert.Equal(t, "gr\ufffdn", entries[0].Name)
}

func TestZstdResponseIsDecompressed(t *testing.T) {
	client := newStubClient(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.Header.Get("Accept-Encoding"), "zstd")
		w.Header().Set("Content-Encoding", "zstd")
		encoder, _ := zstd.NewWriter(w)
		_, _ = io.WriteString(encoder, `[{"name":"tank"}]`)
		encoder.Close()
	})
	datasets, err := client.Datasets(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, []api.Dataset{{Name: "tank"}}, datasets)
}

func TestStatusErrorHasStatusBodyAndRetryAfter(t *testing.T) {
	for body, expected := range map[string]api.StatusError{
		`{"errno":16,"message":"busy"}`: {Status: 429, Body: api.Error{Errno: 16, Message: "busy"}, RetryAfter: 2 * time.Second},
		`<html>Bad Gateway</html>`:      {Status: 502, RetryAfter: 2 * time.Second},
	} {
		_, err := newStubClient(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(expected.Status)
			_, _ = io.WriteString(w, body)
		}).Datasets(t.Context(), nil)
		statusError, ok := errors.AsType[*api.StatusError](err)
		require.True(t, ok, err)
		assert.Equal(t, expected, *statusError)
	}
}

func TestTruncatedDatasetListIsAnError(t *testing.T) {
	datasets, err := newClientWithBody(t, `[{"children":[{"name":"a"}]},{"name":"a"}`).Datasets(t.Context(), nil)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Nil(t, datasets)
}
