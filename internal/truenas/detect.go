package truenas

import (
	"context"
	"encoding/json/v2"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Protocol is one of TrueNAS's APIs.
type Protocol string

// The values of --truenas.api.
const (
	Auto    Protocol = "auto"
	REST    Protocol = "rest"    // CORE 13 to 24.10
	JSONRPC Protocol = "jsonrpc" // 25.04 and later
)

// maxPageBytes limits how much is read of an HTTP response that is not a method's result.
const maxPageBytes = 256 << 10

// Detect returns the newest protocol that the NAS has, whatever Config.API says. It never sends the key.
func (c *Client) Detect(ctx context.Context) (Protocol, Release, error) {
	protocol, release, err := c.detect(ctx)
	if err != nil {
		return "", Release{}, err.redact(c.config.Key)
	}
	return protocol, release, nil
}

// selectProtocol applies Config.API to the result of detection. A forced protocol works without a release.
func (c *Client) selectProtocol(timeout time.Duration) (Protocol, Release, *Error) {
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	c.http.GetClient().CloseIdleConnections() // they may have gone silent along with the previous transport
	protocol, release, err := c.detect(ctx)
	switch {
	case c.config.API == Auto:
		return protocol, release, err
	case c.config.API == JSONRPC && protocol != JSONRPC: // a proxy has responded, so its redirect proves nothing
		return JSONRPC, Release{}, nil
	default:
		return c.config.API, release, nil
	}
}

func (c *Client) detect(ctx context.Context) (Protocol, Release, *Error) {
	response, body, err := c.getWithoutKey(ctx, "/api/versions") //nolint:bodyclose // readPage has closed it
	if err != nil {
		return "", Release{}, err
	}
	var versions []string
	switch status := response.StatusCode; {
	case status == http.StatusOK && json.Unmarshal(body, &versions) == nil && len(versions) > 0:
		return JSONRPC, parseRelease(versions), nil
	case status/100 == 3 && isWebUIURL(response.Header.Get("Location")):
		return REST, Release{PredatesAPIVersions: true}, nil
	case isProxyChallenge(response):
		// A proxy that protects the web UI may still forward the REST API.
		rest, _, err := c.getWithoutKey(ctx, restBasePath+"/core/ping") //nolint:bodyclose // readPage has closed it
		if err == nil && !isProxyChallenge(rest) {
			return REST, Release{}, nil
		}
	case status == http.StatusOK, status == http.StatusNotFound, status == http.StatusUnauthorized:
		return REST, Release{}, nil
	}
	return "", Release{}, newStatusError(response, body)
}

// getWithoutKey returns a response and the start of its body. It retries once after a reset connection.
func (c *Client) getWithoutKey(ctx context.Context, path string) (*http.Response, []byte, *Error) {
	get := func() (*http.Response, []byte, *Error) {
		response, err := c.http.R().SetContext(ctx).Get(path)
		if err != nil {
			return nil, nil, NewTransportError(err)
		}
		body, readErr := readPage(response.RawResponse)
		return response.RawResponse, body, readErr
	}
	response, body, err := get()
	if err != nil && err.retry == retryAfterReset {
		return get()
	}
	return response, body, err
}

// readPage reads at most maxPageBytes of the response's body, and closes it.
func readPage(response *http.Response) ([]byte, *Error) {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxPageBytes))
	if err != nil {
		return nil, NewTransportError(err)
	}
	return body, nil
}

func isWebUIURL(location string) bool {
	target, err := url.Parse(location)
	return err == nil && strings.Contains(target.Path+"/", "/ui/")
}
