package middleware

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"github.com/truenas-facade/truenas-facade/internal/apierror"
	"github.com/truenas-facade/truenas-facade/internal/service"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const maxBodyBytes = 64 << 10

var errBodyTooLarge = &apierror.Error{Status: http.StatusRequestEntityTooLarge, Errno: truenas.E2BIG, Message: "the body is over 64 KiB"}

// requestBody is a body without a byte order mark.
type requestBody []byte

// ReadBody reads the body, which is part of the response cache's key, and passes it in the context.
var ReadBody = newStage(func(r *http.Request) (*http.Request, error) {
	switch {
	case r.ContentLength == 0:
		return r, nil
	case r.ContentLength > maxBodyBytes:
		return nil, errBodyTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	switch {
	case err != nil:
		return nil, service.InputError{Err: fmt.Errorf("the body is incomplete: %w", err)}
	case len(body) > maxBodyBytes:
		return nil, errBodyTooLarge
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff")) // as Windows saves it
	getObservation(r.Context()).body = body
	return withValue(r, requestBody(body)), nil
})
