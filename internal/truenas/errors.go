package truenas

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// ErrorKind classifies a failed call.
type ErrorKind string

// The error kinds.
const (
	Unreachable ErrorKind = "unreachable"
	KeyRefused  ErrorKind = "key_refused"
	Forbidden   ErrorKind = "forbidden" // the key is valid, but lacks the role or allowlist entry
	BadResponse ErrorKind = "bad_reply"
	Timeout     ErrorKind = "timeout"
	Busy        ErrorKind = "busy" // the deadline passed in the client's own queue
	TooLarge    ErrorKind = "too_large"
	MethodError ErrorKind = "method_error" // the method itself failed; see Error.Errno
)

// MetricLabel returns the outcome label of a call of m that failed with k.
func (k ErrorKind) MetricLabel(m *Method) string {
	switch {
	case k == MethodError && m.Isolated:
		return "bad_path"
	case k == MethodError, k == TooLarge:
		return string(BadResponse)
	default:
		return string(k)
	}
}

// Linux's error numbers, which TrueNAS reports, whatever system the facade runs on.
const (
	ENOENT       = 2
	EIO          = 5
	E2BIG        = 7
	EACCES       = 13
	EFAULT       = 14 // TrueNAS's default for an error that it raises itself
	EBUSY        = 16
	ENOTDIR      = 20
	EINVAL       = 22 // a validation error, or an unexpected exception
	ENAMETOOLONG = 36
	ELOOP        = 40
	EILSEQ       = 84 // a file name is not UTF-8
	ETIMEDOUT    = 110
)

// retryPolicy is the condition under which callWithRetry resends a failed request.
type retryPolicy int

const (
	noRetry             retryPolicy = iota
	retryAfterReset                 // unless the call may have hung
	retryOnNewTransport             // if a new dial gives another protocol, key or login
)

// Error is a failed call.
type Error struct {
	Kind    ErrorKind
	Errno   int    // set for a MethodError
	Message string // for clients: contains no text or address of the NAS
	Detail  string // for the operator: the cause and the next step
	Reason  string // the NAS's own text, with the key redacted; never for clients
	// Hung is set for a Timeout if the request was sent and no response began, as opposed to a
	// timeout while connecting or reading.
	Hung bool

	retry         retryPolicy
	isKeyInvalid  bool // the NAS judged the key, as opposed to a rate limit or an expired session
	isServerError bool // a 5xx status, as from TrueNAS's nginx while its middleware starts
	isRouteStatus bool // a REST status that one route can have while the others work
}

func (e *Error) Error() string {
	if e.Detail == "" {
		return e.Message
	}
	return e.Message + ": " + e.Detail
}

// newError formats Detail. Pass text from the NAS as %q, so that it stays text in a log.
func newError(kind ErrorKind, message, detailFormat string, args ...any) *Error {
	return &Error{Kind: kind, Message: message, Detail: fmt.Sprintf(detailFormat, args...)}
}

func (e *Error) withRetry(policy retryPolicy) *Error {
	e.retry = policy
	return e
}

// redact returns a copy without the key, which the NAS may have echoed. It truncates afterwards,
// so that no part of the key remains.
func (e *Error) redact(key *Key) *Error {
	const endBytes = 400
	redacted := *e
	for _, text := range []*string{&redacted.Detail, &redacted.Reason} {
		if *text = key.Redact(*text); len(*text) > 2*endBytes+len("...") {
			*text = (*text)[:endBytes] + "..." + (*text)[len(*text)-endBytes:]
		}
	}
	return &redacted
}

var (
	errClosed        = &Error{Kind: Unreachable, Message: "the facade is shutting down"}
	errNoResponseYet = &Error{Kind: Unreachable, Message: "TrueNAS has not responded yet"}
	errNotSent       = &Error{Kind: Unreachable, Message: "the connection to TrueNAS was replaced"}
	errNoPong        = newError(Timeout, timeoutMessage,
		"no response to a ping on any connection; check the NAS's load and the network")
	errQueueTimeout = newError(Busy, "too many calls are waiting for TrueNAS", "upstream queue timeout: limit=%d", maxConcurrentCalls)
)

// NewDecodeError is the error for a response that is not JSON of the expected form.
func NewDecodeError(cause error) *Error {
	return newError(BadResponse, "TrueNAS sent a response that is not the expected JSON",
		"%q; check that --truenas.url is the NAS itself, not a login page or a proxy", cause)
}

func newInvalidKeyError(cause string) *Error {
	err := newError(KeyRefused, "TrueNAS refused the facade's key",
		"%s; check --truenas.token or its file, and that the key is not deleted, revoked or expired", cause)
	err.isKeyInvalid = true
	return err
}

// newForbiddenError names what the key lacks for m on the releases that use protocol.
func newForbiddenError(m *Method, protocol Protocol, release Release) *Error {
	message := "the facade's key may not call " + m.Name
	switch {
	case protocol == REST:
		return newError(Forbidden, message, "add %s %s to the key's allowlist; from 25.04, REST needs the role FULL_ADMIN, "+
			"so leave --truenas.api at auto", m.HTTPMethod, m.Path).withRetry(retryOnNewTransport)
	case m.Role == "":
		return newError(Forbidden, message, "give the key's user a privilege with any role")
	default:
		return newError(Forbidden, message, "%s", release.formatRoleAdvice(m.Role))
	}
}

func newTooLargeError(maxBytes int) *Error {
	return newError(TooLarge, "TrueNAS's response is over the limit of "+humanize.IBytes(uint64(maxBytes))+" (--truenas.max-reply)",
		"raise the limit if a response of that size is expected")
}

// newEncodingError is the error for parameters that JSON cannot represent.
func newEncodingError(m *Method, cause error) *Error {
	err := newError(MethodError, "the parameters of "+m.Name+" are not valid UTF-8", "%q", cause)
	err.Errno = EILSEQ
	return err
}

// newRejectedRequestError is the error for a request that TrueNAS rejected outside the method.
func newRejectedRequestError(m *Method, reason string) *Error {
	err := newError(BadResponse, "TrueNAS failed to run "+m.Name, "%q; see /var/log/middlewared.log on the NAS", reason)
	err.Reason = reason
	return err
}

// These patterns are anchored, because the rest of a reason may contain a client's path.
var (
	osErrorPattern      = regexp.MustCompile(`^\[Errno (\d{1,4})\] (Too many levels of symbolic links)?`)
	unicodeErrorPattern = regexp.MustCompile(`^'utf-8' codec can't (en|de)code `)
)

// newMethodError takes the errno from reason if that is the text of a Python exception, for which
// TrueNAS reports EINVAL or no errno.
func newMethodError(m *Method, errno int, reason string) *Error {
	switch match := osErrorPattern.FindStringSubmatch(reason); {
	case match != nil && match[2] != "": // FreeBSD has another number for it
		errno = ELOOP
	case match != nil:
		errno, _ = strconv.Atoi(match[1])
	case unicodeErrorPattern.MatchString(reason):
		errno = EILSEQ
	case errno == 0:
		errno = EINVAL
	}
	err := newRejectedRequestError(m, strings.TrimSpace(reason))
	err.Kind, err.Errno = MethodError, errno
	return err
}
