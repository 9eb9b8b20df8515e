package truenas

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
)

const timeoutMessage = "TrueNAS did not respond in time"

// NewTransportError diagnoses a failure of the network or of TLS.
func NewTransportError(err error) *Error {
	netErr, isNetError := errors.AsType[net.Error](err)
	opErr, isOpError := errors.AsType[*net.OpError](err)
	_, isCertificateError := errors.AsType[*tls.CertificateVerificationError](err)
	_, isRecordError := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case isNetError && netErr.Timeout(), errors.Is(err, context.DeadlineExceeded):
		return newError(Timeout, timeoutMessage, "check the NAS's load, or raise --truenas.timeout")
	case isCertificateError, errors.Is(err, errFingerprintMismatch):
		return newError(Unreachable, "TrueNAS's certificate is not trusted",
			"%q; set --tls.ca-file, or --tls.fingerprint to what `truenas-facade check` prints", err)
	case isRecordError, errors.Is(err, http.ErrSchemeMismatch):
		return newError(Unreachable, "TrueNAS's port does not use TLS", "set --truenas.url to the HTTPS port")
	case isOpError && strings.HasSuffix(opErr.Error(), "tls: unrecognized name"): // crypto/tls does not export the alert
		return newError(Unreachable, "a server in front of TrueNAS rejected the TLS server name",
			"use the host name that the proxy serves in --truenas.url, not an IP address or another name")
	}
	return newError(Unreachable, "TrueNAS is unreachable", "%q; check --truenas.url and that the NAS is up", err).withRetry(retryAfterReset)
}

// newSendError diagnoses a failure between sending a request and the start of its response.
func newSendError(err error) *Error {
	diagnosis := NewTransportError(err)
	diagnosis.Hung = diagnosis.Kind == Timeout
	return diagnosis
}

func newAddressRefusedError() *Error {
	return newError(Unreachable, "TrueNAS refused the facade's address", "add it to the allowed IP addresses in TrueNAS's settings")
}

// isProxyChallenge reports whether a proxy demands a login. TrueNAS's own 401 has no challenge.
func isProxyChallenge(response *http.Response) bool {
	return response.StatusCode == http.StatusUnauthorized && response.Header.Get("WWW-Authenticate") != ""
}

// newStatusError diagnoses an HTTP response that is neither a success nor from a TrueNAS method.
func newStatusError(response *http.Response, body []byte) *Error {
	switch status := response.StatusCode; {
	case status/100 == 3:
		return newError(Unreachable, "TrueNAS responded with a redirect, which the facade does not follow",
			"the location is %q; set --truenas.url to that address if it is the NAS", response.Header.Get("Location"))
	case isProxyChallenge(response):
		return newError(Unreachable, "a proxy in front of TrueNAS demands its own login",
			"status 401 with the challenge %q; exempt /api/ from the proxy's authentication, or set --truenas.url to the NAS itself",
			response.Header.Get("WWW-Authenticate"))
	case status == http.StatusBadRequest && response.TLS == nil && bytes.Contains(body, []byte("HTTPS")):
		return newError(Unreachable, "TrueNAS's port expects TLS", "use https:// in --truenas.url")
	case status == http.StatusGatewayTimeout:
		return newError(Timeout, timeoutMessage, "status 504: the timeout of its web server or of a proxy expired; check the NAS's load")
	default:
		err := newError(Unreachable, fmt.Sprintf("TrueNAS responded with status %d", status),
			"it may be starting; if not, check --truenas.url and --truenas.api")
		err.isServerError = status >= http.StatusInternalServerError
		return err
	}
}

// newUpgradeError diagnoses a response to the WebSocket handshake. A server that received the
// request without its Upgrade header responds with 400 or 426.
func newUpgradeError(response *http.Response) *Error {
	if status := response.StatusCode; status == http.StatusBadRequest || status == http.StatusUpgradeRequired || status <= http.StatusOK {
		return newError(Unreachable, "the WebSocket upgrade to TrueNAS failed",
			"status %d; a proxy in front of the NAS must forward the Upgrade and Connection headers over HTTP/1.1", status)
	}
	return newStatusError(response, nil)
}
