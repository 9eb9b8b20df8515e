package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const listdirPath, resolvePath = "filesystem/listdir", "filesystem/resolve"

type request struct {
	path, body   string
	upstreamPath string // replaces path for the peers and a direct call, where TrueNAS has another form of the query
	isCompressed bool
	cacheKey     string // a new value makes the peers miss
	clientIndex  int
	headers      map[string]string
}

func (r request) String() string { return fmt.Sprintf("%s %.200s", r.path, r.body) }

var (
	poolList         = request{path: "pool"}
	datasetList      = request{path: "pool/dataset", isCompressed: true}
	uncompressedList = request{path: "pool/dataset"}
	// datasetTree is the form in which a facade requests the datasets.
	datasetTree = request{path: "pool/dataset?extra.flat=false"}
	// firstDataset loads a facade's tree, and has a small response.
	firstDataset = request{path: "pool/dataset?limit=1&extra.retrieve_children=false"}
)

// acceptGzip is the header of Prometheus, and of most HTTP libraries.
var acceptGzip = map[string]string{"Accept-Encoding": "gzip"}

// newPickerLevel is the dataset picker's request for the children of parent, without in_scope, which a baseline may lack.
func newPickerLevel(parent string) request {
	const fields = "name,child_count,type,mountpoint,locked,encrypted,readonly.parsed,used.parsed,available.parsed"
	return request{
		path:         "pool/dataset?extra.retrieve_children=false&sort=name&fields=" + fields + "&parent=" + parent,
		upstreamPath: "pool/dataset?extra.retrieve_children=false&name__regex=" + url.QueryEscape("^"+parent+"/[^/]+$"),
		isCompressed: true,
	}
}

// newListing uses the keys of TrueNAS 25.10, so that a direct call accepts it.
func newListing(directory, queryOptions string) request {
	return request{path: listdirPath, body: fmt.Sprintf(`{"path":%q,"query_filters":[],"query_options":{%s}}`, directory, queryOptions)}
}

var httpClient = &http.Client{
	Timeout:   5 * time.Minute,
	Transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64, ReadBufferSize: 256 << 10},
}

func (b *benchmarkTarget) newHTTPRequest(ctx context.Context, r request) *http.Request {
	method, path := http.MethodGet, r.path
	if path == listdirPath || path == resolvePath {
		method = http.MethodPost
	}
	if b.isPeer() || b.name == directCall {
		path = cmp.Or(r.upstreamPath, path)
	}
	httpRequest := must(http.NewRequestWithContext(ctx, method, b.baseURL+path, strings.NewReader(r.body)))
	httpRequest.Header.Set("Accept-Encoding", "identity")
	if r.isCompressed {
		httpRequest.Header.Set("Accept-Encoding", "gzip, deflate, br, zstd") // as browsers send it
	}
	if b.tokens != nil {
		httpRequest.Header.Set("Authorization", "Bearer "+b.tokens[r.clientIndex])
	}
	if r.cacheKey != "" {
		httpRequest.Header.Set("X-Cache-Key", r.cacheKey)
	}
	for name, value := range r.headers {
		httpRequest.Header.Set(name, value)
	}
	return httpRequest
}

type response struct {
	status        int
	contentCoding string
	body          []byte  // as transferred
	waitMs        float64 // until the last byte
}

func (b *benchmarkTarget) sendRequest(r request) response {
	httpRequest, startTime := b.newHTTPRequest(context.Background(), r), time.Now()
	httpResponse, err := httpClient.Do(httpRequest)
	check(err)
	defer httpResponse.Body.Close()
	body := bytes.NewBuffer(make([]byte, 0, max(httpResponse.ContentLength, 0)+bytes.MinRead))
	must(body.ReadFrom(httpResponse.Body))
	return response{httpResponse.StatusCode, httpResponse.Header.Get("Content-Encoding"), body.Bytes(), toMilliseconds(time.Since(startTime))}
}

func (b *benchmarkTarget) requireOK(r request) response {
	result := b.sendRequest(r)
	if result.status != http.StatusOK {
		panic(fmt.Errorf("%s returned %d for %v: %.500s", b.name, result.status, r, result.decompress()))
	}
	return result
}

// requireString is requireOK for a response that must contain the JSON string expected.
func (b *benchmarkTarget) requireString(r request, expected string) response {
	result := b.requireOK(r)
	if text := result.decompress(); !containsString(text, expected) {
		panic(fmt.Errorf("the response of %s to %v lacks %q: %.500s", b.name, r, expected, text))
	}
	return result
}

func fillCaches(targets []*benchmarkTarget, r request) {
	runConcurrently(targets, func(_ int, b *benchmarkTarget) { b.requireOK(r) })
}

var zstdDecoder = must(zstd.NewReader(nil))

func (r response) decompress() []byte {
	switch r.contentCoding {
	case "gzip":
		return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(r.body)))))
	case "zstd":
		return must(zstdDecoder.DecodeAll(r.body, nil))
	default:
		return r.body
	}
}

func containsString(jsonText []byte, value string) bool {
	return bytes.Contains(jsonText, []byte(`"`+value+`"`))
}

func toMilliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
