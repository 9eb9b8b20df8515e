package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/api/apiserver"
	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/responsecache"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// statusClientClosed is what nginx logs for a client that has left. Nobody receives it.
const statusClientClosed = 499

// errorStatuses maps each error whose text is for clients.
var errorStatuses = []struct {
	err                       error
	status, errno, retryAfter int
}{
	{responsecache.ErrQueryTimeout, http.StatusBadRequest, truenas.EINVAL, 0},
	{middleware.ErrRouteNotExposed, http.StatusUnauthorized, truenas.EACCES, 0},
	{authn.ErrUnauthenticated, http.StatusUnauthorized, truenas.EACCES, 0},
	{authn.ErrNoMatchingClaim, http.StatusForbidden, truenas.EACCES, 0},
	{middleware.ErrRouteNotGranted, http.StatusForbidden, truenas.EACCES, 0},
	{middleware.ErrHostNotAllowed, http.StatusForbidden, truenas.EACCES, 0},
	{policy.ErrOutsideScope, http.StatusForbidden, truenas.EACCES, 0},
	{policy.ErrSymlink, http.StatusForbidden, truenas.EACCES, 0},
	{query.ErrNoMatch, http.StatusNotFound, truenas.ENOENT, 0},
	{middleware.ErrBodyTooLarge, http.StatusRequestEntityTooLarge, truenas.E2BIG, 0},
	{resource.ErrNotExist, http.StatusUnprocessableEntity, truenas.ENOENT, 0},
	{policy.ErrLetterCase, http.StatusUnprocessableEntity, truenas.ENOENT, 0},
	{policy.ErrNotDirectory, http.StatusUnprocessableEntity, truenas.ENOTDIR, 0},
	{resource.ErrUnlistable, http.StatusUnprocessableEntity, truenas.EFAULT, 0},
	{resource.ErrListingTooLarge, http.StatusUnprocessableEntity, truenas.E2BIG, 0},
	{fairshare.ErrOverShare, http.StatusTooManyRequests, truenas.EBUSY, 1},
	{resource.ErrSwapPenalty, http.StatusTooManyRequests, truenas.EBUSY, int(resource.SwapPenalty / time.Second)},
	{context.Canceled, statusClientClosed, truenas.EIO, 0},
	{fairshare.ErrFull, http.StatusServiceUnavailable, truenas.EBUSY, 1},
	{resource.ErrListingQueueTimeout, http.StatusServiceUnavailable, truenas.EBUSY, 1},
	{resource.ErrPathUnstable, http.StatusServiceUnavailable, truenas.EBUSY, 1},
	{responsecache.ErrRenderQueueTimeout, http.StatusServiceUnavailable, truenas.EBUSY, 1},
	{responsecache.ErrMemoryQueueTimeout, http.StatusServiceUnavailable, truenas.EBUSY, 1},
	{authn.ErrIssuerUnavailable, http.StatusServiceUnavailable, truenas.EIO, 5},
}

type notReadyError string

func (e notReadyError) Error() string { return string(e) }

type errorMapper struct {
	notExposedHint string
	log            *zap.Logger
}

func newErrorMapper(instance *policy.Scope, log *zap.Logger) *errorMapper {
	routes := slices.DeleteFunc(resource.ListRoutes(false), func(route string) bool { return instance.ForRoute(route) == nil })
	return &errorMapper{fmt.Sprintf("; the facade serves %s under %s (--allow.routes)", strings.Join(routes, ", "), BasePath), log}
}

func newErrorResponse(status, errno, retryAfter int, message string) errorResponse {
	response := errorResponse{StatusCode: status, Body: apiserver.Error{Errno: errno, Message: message}}
	if retryAfter > 0 {
		response.Headers.RetryAfter = &retryAfter
	}
	return response
}

func (m *errorMapper) mapError(err error) errorResponse {
	for _, known := range errorStatuses {
		if errors.Is(err, known.err) {
			response := newErrorResponse(known.status, known.errno, known.retryAfter, err.Error())
			m.addDetails(&response.Body, err)
			return response
		}
	}
	if _, ok := errors.AsType[middleware.BadRequestError](err); ok {
		return newErrorResponse(http.StatusBadRequest, truenas.EINVAL, 0, err.Error())
	}
	if _, ok := errors.AsType[notReadyError](err); ok {
		return newErrorResponse(http.StatusServiceUnavailable, truenas.EIO, 1, err.Error())
	}
	switch cause, isUpstream := errors.AsType[*truenas.Error](err); {
	case isUpstream && cause.Kind == truenas.Timeout:
		return newErrorResponse(http.StatusGatewayTimeout, truenas.ETIMEDOUT, 0, cause.Message)
	case isUpstream && cause.Kind == truenas.Busy:
		return newErrorResponse(http.StatusServiceUnavailable, truenas.EBUSY, 1, cause.Message)
	case isUpstream:
		return newErrorResponse(http.StatusBadGateway, truenas.EIO, 0, cause.Message)
	default:
		m.log.Error("a request failed; please report this", zap.Error(err))
		return newErrorResponse(http.StatusInternalServerError, truenas.EIO, 0, "the facade failed; see its log")
	}
}

func (m *errorMapper) addDetails(body *apiserver.Error, err error) {
	if errors.Is(err, middleware.ErrRouteNotExposed) {
		body.Message += m.notExposedHint
	}
	cause, ok := errors.AsType[*resource.PathError](err)
	if !ok {
		return
	}
	if errors.Is(cause, resource.ErrNotExist) {
		body.Message = "Directory " + cause.Path + " does not exist" // TrueNAS's wording
	}
	if strings.TrimSpace(cause.Path) != cause.Path {
		body.Message += " (the path ends in white space)"
	}
	if errors.Is(cause, policy.ErrOutsideScope) {
		body.AllowedPaths = &cause.AllowedPaths
	}
}

// writeError is for the stages before a handler, which have no operation's response type.
func (m *errorMapper) writeError(w http.ResponseWriter, err error) {
	response := m.mapError(err)
	w.Header().Set("Content-Type", "application/json")
	if seconds := response.Headers.RetryAfter; seconds != nil {
		w.Header().Set("Retry-After", strconv.Itoa(*seconds))
	}
	w.WriteHeader(response.StatusCode)
	_ = json.NewEncoder(w).Encode(response.Body) // it escapes HTML, since some clients show the body in a page
}

// describeBindingError replaces the binder's text, which names Go types.
func describeBindingError(r *http.Request, err error) error {
	if cause, ok := errors.AsType[*apiserver.InvalidParamFormatError](err); ok {
		declaredType := middleware.GetState(r.Context()).Route.Operation.Parameters[cause.ParamName]
		err = fmt.Errorf("parameter %q must be %s", cause.ParamName, map[bool]string{true: "true or false", false: "an integer"}[declaredType == "boolean"])
	}
	return middleware.BadRequestError{Err: err}
}
