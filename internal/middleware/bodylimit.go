package middleware

import (
	"errors"
	"fmt"
	"io"
	"net/http"
)

const maxBodyBytes = 64 << 10

// ErrBodyTooLarge is the error of ReadBody.
var ErrBodyTooLarge = errors.New("the body is over 64 KiB")

// ReadBody reads the body, which is part of the response cache's key.
func ReadBody(writeError ErrorWriter) func(http.Handler) http.Handler {
	return newGuard(writeError, func(state *State, r *http.Request) (err error) {
		switch {
		case r.ContentLength == 0:
			return nil
		case r.ContentLength > maxBodyBytes:
			return ErrBodyTooLarge
		}
		state.body, err = io.ReadAll(http.MaxBytesReader(state.ResponseWriter, r.Body, maxBodyBytes))
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return ErrBodyTooLarge
		}
		if err != nil {
			return BadRequestError{fmt.Errorf("the body is incomplete: %w", err)}
		}
		return nil
	})
}
