package fakenas

import (
	"fmt"
	"net/http"
)

// errno is a Linux error number, or one of TrueNAS's own.
type errno int

const (
	enoent            errno = 2
	eacces            errno = 13
	efault            errno = 14
	ebusy             errno = 16
	enotdir           errno = 20
	einval            errno = 22
	enametoolong      errno = 36
	eloop             errno = 40
	enotauthenticated errno = 207
)

var errnoNames = map[errno]string{
	enoent: "ENOENT", eacces: "EACCES", efault: "EFAULT", ebusy: "EBUSY", enotdir: "ENOTDIR", einval: "EINVAL",
	eloop: "ELOOP", enotauthenticated: "ENOTAUTHENTICATED",
}

var errnoTexts = map[errno]string{
	enoent: "No such file or directory", enotdir: "Not a directory", enametoolong: "File name too long",
	eloop: "Too many levels of symbolic links",
}

// callError is a Python exception raised by a method. Its class decides how each protocol reports it.
type callError struct {
	class     string
	errno     errno
	message   string
	attribute string // of a validation error
}

const (
	classCallError  = "CallError"
	classValidation = "ValidationErrors"
	classNoMatch    = "MatchNotFound"
	classException  = "Exception"

	// traceText stands for a traceback, which on a real NAS includes local variables.
	traceText = "secret locals"
)

var (
	errHang             = &callError{} // the call never returns
	errNoMatch          = &callError{class: classNoMatch, errno: einval}
	errNotAuthorized    = newCallError(eacces, "Not authorized")
	errNotAuthenticated = newCallError(enotauthenticated, "Not authenticated")
	errSessionExpired   = newCallError(eacces, "Session is expired")
	errRateLimited      = newCallError(ebusy, "Rate Limit Exceeded")
)

func newCallError(code errno, format string, args ...any) *callError {
	return &callError{class: classCallError, errno: code, message: fmt.Sprintf(format, args...)}
}

func newValidationError(attribute, message string) *callError {
	return &callError{class: classValidation, errno: einval, message: message, attribute: attribute}
}

// newException returns an exception that the method does not handle. Only its text names the cause.
func newException(format string, args ...any) *callError {
	return &callError{class: classException, errno: einval, message: fmt.Sprintf(format, args...)}
}

// newOSError returns an unhandled OSError. SCALE calls statx through a wrapper that omits the path.
func (r Release) newOSError(code errno, path string) *callError {
	if r.isCORE() {
		return newException("[Errno %d] %s: '%s'", code, errnoTexts[code], path)
	}
	return newException("[Errno %d] %s", code, errnoTexts[code])
}

func (e *callError) formatREST() (status int, body object) {
	switch e.class {
	case classCallError:
		return http.StatusUnprocessableEntity, object{"message": e.message, "errno": e.errno}
	case classValidation:
		return http.StatusUnprocessableEntity, object{e.attribute: []object{{"message": e.message, "errno": e.errno}}}
	case classNoMatch:
		return http.StatusNotFound, object{"message": ""}
	default:
		return http.StatusInternalServerError, object{"message": e.message, "traceback": traceText}
	}
}

func (e *callError) formatJSONRPC() object {
	data := object{
		"error": e.errno, "errname": errnoNames[e.errno], "reason": e.message, "extra": nil,
		"trace": object{"class": e.class, "formatted": traceText},
	}
	switch e.class {
	case classCallError:
		data["reason"] = fmt.Sprintf("[%s] %s", errnoNames[e.errno], e.message)
	case classNoMatch:
		data["reason"] = "MatchNotFound()"
	case classValidation:
		data["reason"], data["extra"] = fmt.Sprintf("[EINVAL] %s: %s\n", e.attribute, e.message), [][]any{{e.attribute, e.message, e.errno}}
		return object{"code": -32602, "message": "Invalid params", "data": data}
	}
	return object{"code": -32001, "message": "Method call error", "data": data}
}
