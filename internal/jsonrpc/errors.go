package jsonrpc

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/truenas-facade/truenas-facade/internal/apierror"
	"github.com/truenas-facade/truenas-facade/internal/service"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// The error codes of JSON-RPC 2.0, and TrueNAS's own.
const (
	codeParseError     = -32700
	codeInvalidRequest = -32600
	codeInvalidParams  = -32602
	codeTooManyCalls   = -32000
	codeCallError      = -32001
)

// errnoNotAuthenticated is TrueNAS's own error number.
const errnoNotAuthenticated = 207

var errnoNames = map[int]string{
	truenas.ENOENT: "ENOENT", truenas.EIO: "EIO", truenas.E2BIG: "E2BIG", truenas.EACCES: "EACCES",
	truenas.EFAULT: "EFAULT", truenas.EBUSY: "EBUSY", truenas.ENOTDIR: "ENOTDIR", truenas.EINVAL: "EINVAL",
	truenas.ELOOP: "ELOOP", truenas.ETIMEDOUT: "ETIMEDOUT", errnoNotAuthenticated: "ENOTAUTHENTICATED",
}

// rpcError is the error member of a response.
type rpcError struct {
	Code    int        `json:"code"`
	Message string     `json:"message"`
	Data    *errorData `json:"data,omitzero"`

	status int // the equivalent HTTP status, for the access log and the metrics; 0 means 400
}

type errorData struct {
	Errno   int    `json:"error"`
	Errname string `json:"errname"`
	Reason  string `json:"reason"`
	Trace   any    `json:"trace"` // always null; the Python client requires the member
	Extra   any    `json:"extra"` // null, or a list of [attribute, message, errno]
}

func (e *rpcError) Error() string { return e.Message }

// toRPCError gives an error of the service the errno and the message that HTTP clients get.
func toRPCError(err error) *rpcError {
	if failure, ok := errors.AsType[*rpcError](err); ok {
		return failure
	}
	described := apierror.Describe(err)
	if _, ok := errors.AsType[service.InputError](err); ok && described.Errno == truenas.EINVAL {
		return newParamError("params", described.Message)
	}
	return newCallError(described.Status, described.Errno, described.Message)
}

// newCallError returns the error of a method that failed.
func newCallError(status, errno int, message string) *rpcError {
	name := errnoNames[errno]
	data := &errorData{Errno: errno, Errname: name, Reason: fmt.Sprintf("[%s] %s", name, message)}
	return &rpcError{Code: codeCallError, Message: "Method call error", Data: data, status: status}
}

// newParamError returns the error of an invalid parameter.
func newParamError(attribute, message string) *rpcError {
	data := &errorData{
		Errno: truenas.EINVAL, Errname: "EINVAL",
		Reason: fmt.Sprintf("[EINVAL] %s: %s\n", attribute, message),
		Extra:  [][]any{{attribute, message, truenas.EINVAL}},
	}
	return &rpcError{Code: codeInvalidParams, Message: "Invalid params", Data: data}
}

// newInstanceError returns the error of get_instance for an id that is missing or outside the scope.
func newInstanceError(recordName, id string) *rpcError {
	message := fmt.Sprintf("%s %.300s does not exist", recordName, id)
	data := &errorData{
		Errno: truenas.EINVAL, Errname: "EINVAL",
		Reason: "[ENOENT] None: " + message,
		Extra:  [][]any{{nil, message, truenas.ENOENT}},
	}
	return &rpcError{Code: codeInvalidParams, Message: "Invalid params", Data: data, status: http.StatusNotFound}
}

// Clients compare these with TrueNAS's, so they have its wording.
var (
	errNotAuthenticated = newCallError(http.StatusUnauthorized, errnoNotAuthenticated, "Not authenticated")
	errNotAuthorized    = newCallError(http.StatusForbidden, truenas.EACCES, "Not authorized")
	errMatchNotFound    = &rpcError{
		Code: codeCallError, Message: "Method call error", status: http.StatusNotFound,
		Data: &errorData{Errno: truenas.EINVAL, Errname: "EINVAL", Reason: "MatchNotFound()"},
	}
)

var (
	errTooManySocketCalls = &rpcError{
		Code: codeTooManyCalls, status: http.StatusTooManyRequests,
		Message: fmt.Sprintf("Maximum number of concurrent calls (%d) has exceeded", maxSocketCalls),
	}
	errTooManyClientCalls = &rpcError{
		Code: codeTooManyCalls, status: http.StatusTooManyRequests,
		Message: fmt.Sprintf("too many concurrent calls: limit=%d for one client, %d in all; each %d bytes count as a call",
			maxClientCalls, maxCalls, callUnitBytes),
	}
)
