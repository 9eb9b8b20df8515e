// Package apierror describes errors to clients. Its table is the only way in which an error's text leaves
// the facade, on every front end.
package apierror

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/service"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// StatusClientClosed is what nginx logs for a client that has left. Nobody receives it.
const StatusClientClosed = 499

// Error is all that a client learns of a failure.
type Error struct {
	Status       int // of HTTP
	Errno        int
	Message      string
	RetryAfter   int       // seconds; zero means none
	AllowedPaths *[]string // for a path outside the scope
}

func (e *Error) Error() string { return e.Message }

// knownErrors are those whose text is for clients.
var knownErrors = []struct {
	err                       error
	status, errno, retryAfter int
}{
	{service.ErrQueryTimeout, http.StatusBadRequest, truenas.EINVAL, 0},
	{service.ErrRouteNotExposed, http.StatusUnauthorized, truenas.EACCES, 0},
	{authn.ErrUnauthenticated, http.StatusUnauthorized, truenas.EACCES, 0},
	{authn.ErrNoMatchingClaim, http.StatusForbidden, truenas.EACCES, 0},
	{service.ErrRouteNotGranted, http.StatusForbidden, truenas.EACCES, 0},
	{policy.ErrOutsideScope, http.StatusForbidden, truenas.EACCES, 0},
	{policy.ErrSymlink, http.StatusForbidden, truenas.ELOOP, 0},
	{query.ErrNoMatch, http.StatusNotFound, truenas.ENOENT, 0},
	{resource.ErrNotExist, http.StatusUnprocessableEntity, truenas.ENOENT, 0},
	{policy.ErrLetterCase, http.StatusUnprocessableEntity, truenas.ENOENT, 0},
	{policy.ErrNotDirectory, http.StatusUnprocessableEntity, truenas.ENOTDIR, 0},
	{resource.ErrUnlistable, http.StatusUnprocessableEntity, truenas.EFAULT, 0},
	{resource.ErrListingTooLarge, http.StatusUnprocessableEntity, truenas.E2BIG, 0},
	{fairshare.ErrOverShare, http.StatusTooManyRequests, truenas.EBUSY, 1},
	{context.Canceled, StatusClientClosed, truenas.EIO, 0},
	{fairshare.ErrTimeout, http.StatusServiceUnavailable, truenas.EBUSY, 1},
	{mirror.ErrTooManyEvents, http.StatusServiceUnavailable, truenas.EBUSY, 1},
	{resource.ErrPathUnstable, http.StatusServiceUnavailable, truenas.EBUSY, 1},
	{authn.ErrIssuerUnavailable, http.StatusServiceUnavailable, truenas.EIO, 5},
}

// delayedError is an error that is returned without a new attempt for some time.
type delayedError interface {
	error
	RetryAfter() time.Duration
}

// Describe returns err as a client may see it. An unknown error has status 500, and the caller logs it.
func Describe(err error) *Error {
	described := classify(err)
	if cause, ok := errors.AsType[delayedError](err); ok {
		described.RetryAfter = max(1, int(math.Ceil(cause.RetryAfter().Seconds())))
	}
	if cause, ok := errors.AsType[*resource.PathError](err); ok {
		addPathDetails(described, cause)
	}
	return described
}

func classify(err error) *Error {
	if described, ok := errors.AsType[*Error](err); ok {
		return new(*described)
	}
	for _, known := range knownErrors {
		if errors.Is(err, known.err) {
			return &Error{Status: known.status, Errno: known.errno, Message: err.Error(), RetryAfter: known.retryAfter}
		}
	}
	if _, ok := errors.AsType[service.InputError](err); ok {
		return &Error{Status: http.StatusBadRequest, Errno: truenas.EINVAL, Message: err.Error()}
	}
	switch cause, isUpstream := errors.AsType[*truenas.Error](err); {
	case isUpstream && cause.Kind == truenas.Timeout:
		return &Error{Status: http.StatusGatewayTimeout, Errno: truenas.ETIMEDOUT, Message: cause.Message}
	case isUpstream && cause.Kind == truenas.Busy:
		return &Error{Status: http.StatusServiceUnavailable, Errno: truenas.EBUSY, Message: cause.Message, RetryAfter: 1}
	case isUpstream:
		return &Error{Status: http.StatusBadGateway, Errno: truenas.EIO, Message: cause.Message}
	default:
		return &Error{Status: http.StatusInternalServerError, Errno: truenas.EIO, Message: "the facade failed; see its log"}
	}
}

func addPathDetails(described *Error, cause *resource.PathError) {
	if errors.Is(cause, resource.ErrNotExist) {
		described.Message = "Directory " + cause.Path + " does not exist" // TrueNAS's wording
	}
	if strings.TrimSpace(cause.Path) != cause.Path {
		described.Message += " (the path ends in white space)"
	}
	if errors.Is(cause, policy.ErrOutsideScope) {
		described.AllowedPaths = &cause.AllowedPaths
	}
}
