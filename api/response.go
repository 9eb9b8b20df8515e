package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzhttp"
)

// StatusError is any response but 200.
type StatusError struct {
	Status     int
	Body       Error         // empty if the response is not the facade's, such as a proxy's
	RetryAfter time.Duration // from the Retry-After header of a 429 or 503; else 0
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("truenas-facade: %d %s: %s", e.Status, http.StatusText(e.Status), e.Body.Message)
}

// allowInvalidUTF8 keeps one file name that is not UTF-8 from failing its directory's listing.
var allowInvalidUTF8 = jsontext.AllowInvalidUTF8(true)

// readBody returns the body of a 200 response, and a *StatusError for any other status.
func readBody(response *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		statusError := &StatusError{Status: response.StatusCode, RetryAfter: time.Duration(seconds) * time.Second}
		_ = json.UnmarshalRead(response.Body, &statusError.Body, allowInvalidUTF8) // a proxy's body is not JSON
		return nil, statusError
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("truenas-facade: reading the response body: %w", err)
	}
	return body, nil
}

// decodeJSON decodes the result of readBody.
func decodeJSON[T any](body []byte, err error) (T, error) {
	var value, zero T
	if err != nil {
		return zero, err
	}
	if err := json.Unmarshal(body, &value, allowInvalidUTF8); err != nil {
		return zero, fmt.Errorf("truenas-facade: decoding the response body: %w", err)
	}
	return value, nil
}

// withCompression returns a copy of c that accepts zstd as well as gzip, whatever its HttpRequestDoer.
// Only zstd's window is large enough to find the subtrees that a flat dataset list repeats.
func (c *Client) withCompression() *Client {
	client := *c
	client.Client = requestFunc(gzhttp.Transport(requestFunc(c.Client.Do)).RoundTrip)
	return &client
}

// requestFunc is both an HttpRequestDoer and an http.RoundTripper.
type requestFunc func(*http.Request) (*http.Response, error)

func (f requestFunc) Do(r *http.Request) (*http.Response, error)        { return f(r) }
func (f requestFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
