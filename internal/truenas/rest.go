package truenas

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	restBasePath = "/api/v2.0"
	// restDetectionTTL limits how long a detection of REST holds. An upgraded NAS may still respond
	// over REST, but raises an alert for it.
	restDetectionTTL = time.Minute
)

type restTransport struct {
	session
	expiry    time.Time
	isRetired atomic.Bool
	// underscoreMethods holds the names of the methods whose body keys need underscores, as
	// filesystem.listdir does on 25.04 and 25.10.
	underscoreMethods sync.Map
}

func newRESTTransport(newSession session) *restTransport {
	return &restTransport{session: newSession, expiry: time.Now().Add(restDetectionTTL)}
}

func (t *restTransport) isUsable() bool {
	return !t.isRetired.Load() && time.Now().Before(t.expiry) && t.hasCurrentKey()
}

func (t *restTransport) retire()               { t.isRetired.Store(true) }
func (t *restTransport) closeWithError(*Error) { t.retire() }

// isSameRESTKey reports whether a call over next would only repeat the one over previous.
func isSameRESTKey(previous, next transport) bool {
	previousREST, wasREST := previous.(*restTransport)
	nextREST, isREST := next.(*restTransport)
	return wasREST && isREST && previousREST.key == nextREST.key
}

func (t *restTransport) send(ctx context.Context, r Request) (*responseBody, *Error) {
	_, useUnderscores := t.underscoreMethods.Load(r.Method.Name)
	response, err := t.roundTrip(ctx, r, useUnderscores)
	if err != nil {
		if err.retry == retryAfterReset {
			t.retire() // the NAS may have restarted into another release
			t.client.recordConnectionLoss()
		}
		return nil, err
	}
	if response.StatusCode == http.StatusBadGateway { // nginx runs, and the middleware does not
		t.client.recordConnectionLoss()
	} else {
		t.client.recordContact()
	}
	if response.StatusCode == http.StatusOK {
		if response.ContentLength > int64(r.MaxResponseBytes) {
			response.Body.Close()
			return nil, newTooLargeError(r.MaxResponseBytes)
		}
		return &responseBody{reader: response.Body, httpBody: response.Body, maxBytes: r.MaxResponseBytes}, nil
	}
	body, err := readPage(response)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusBadRequest && !useUnderscores && bytes.Contains(body, []byte("query-filters")) {
		t.underscoreMethods.Store(r.Method.Name, true)
		return t.send(ctx, r)
	}
	err = parseRESTError(r.Method, response, body)
	err.isRouteStatus = response.StatusCode != http.StatusUnauthorized
	return nil, err
}

func (t *restTransport) roundTrip(ctx context.Context, r Request, useUnderscores bool) (*http.Response, *Error) {
	body, err := r.encodeRESTBody(useUnderscores)
	if err != nil {
		return nil, newEncodingError(r.Method, err)
	}
	var isSent atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { isSent.Store(true) }})
	request := t.client.http.R().SetContext(ctx).SetAuthToken(t.key)
	if body != nil {
		request.SetHeader("Content-Type", "application/json").SetBody(body)
	}
	switch response, err := request.Execute(r.Method.HTTPMethod, restBasePath+r.Method.Path); {
	case err == nil:
		return response.RawResponse, nil
	case isSent.Load():
		return nil, newSendError(err)
	default:
		return nil, NewTransportError(err)
	}
}

func parseRESTError(m *Method, response *http.Response, body []byte) *Error {
	errno, reason, isFromMethod := parseRESTErrorBody(body)
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized && !isProxyChallenge(response):
		return newInvalidKeyError("status 401").withRetry(retryOnNewTransport)
	case status == http.StatusForbidden && bytes.HasPrefix(body, []byte("<")): // nginx's page
		return newAddressRefusedError()
	case status == http.StatusForbidden:
		return newForbiddenError(m, REST, Release{})
	case status == http.StatusNotFound:
		return newError(Unreachable, "TrueNAS has no REST API at this address",
			"it ends with TrueNAS 25.10; check --truenas.url, and leave --truenas.api at auto, "+
				"or set it to jsonrpc if /api/versions does not list the NAS's versions").withRetry(retryOnNewTransport)
	case status == http.StatusBadRequest && isFromMethod:
		return newRejectedRequestError(m, reason)
	case (status == http.StatusUnprocessableEntity || status == http.StatusInternalServerError) && isFromMethod:
		return newMethodError(m, errno, reason)
	case status == http.StatusInternalServerError && bytes.HasPrefix(body, []byte("500 Internal Server Error")):
		// This is aiohttp's page for an exception before the method, in authentication.
		return newInvalidKeyError("status 500, with which 25.04 and 25.10 respond to an unknown key id").withRetry(retryOnNewTransport)
	case status == http.StatusGatewayTimeout:
		err := newStatusError(response, body)
		err.Hung = true
		return err
	default:
		return newStatusError(response, body).withRetry(retryOnNewTransport)
	}
}

// parseRESTErrorBody reads a call error or a validation error. It omits the traceback.
func parseRESTErrorBody(body []byte) (errno int, reason string, ok bool) {
	type errorBody struct {
		Message *string `json:"message"`
		Errno   int     `json:"errno"`
	}
	var callError errorBody
	if json.Unmarshal(body, &callError, decoderOptions) == nil && callError.Message != nil {
		return callError.Errno, *callError.Message, true
	}
	var validationErrors map[string][]errorBody
	if json.Unmarshal(body, &validationErrors, decoderOptions) == nil {
		for _, attribute := range slices.Sorted(maps.Keys(validationErrors)) {
			if list := validationErrors[attribute]; len(list) > 0 && list[0].Message != nil {
				return list[0].Errno, attribute + ": " + *list[0].Message, true
			}
		}
	}
	return 0, "", false
}
