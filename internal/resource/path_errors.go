package resource

import (
	"errors"
	"fmt"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// The causes of a PathError, beside those of package policy.
var (
	ErrNotExist        = errors.New("does not exist")
	ErrUnlistable      = errors.New("cannot be listed by TrueNAS")
	ErrListingTooLarge = errors.New("has too many entries")
)

// PathError is a reason for which a directory is not listed. It never holds the NAS's own text,
// which could name another path.
type PathError struct {
	Path         string
	Err          error
	AllowedPaths []string // with policy.ErrOutsideScope
}

func (e *PathError) Error() string { return "Path " + e.Path + " " + e.Err.Error() }
func (e *PathError) Unwrap() error { return e.Err }

// newLetterCaseError names the spelling of directory that the NAS stores.
func newLetterCaseError(directory, spelling string) error {
	return &PathError{Path: directory, Err: fmt.Errorf("%w, %q", policy.ErrLetterCase, spelling)}
}

// mapPathError rewords the errors of a filesystem method that concern the path.
func mapPathError(directory string, err error, isListing bool) error {
	cause, ok := errors.AsType[*truenas.Error](err)
	if !ok || cause.Kind != truenas.MethodError {
		return err
	}
	switch {
	case cause.Errno == truenas.ENOENT:
		err = ErrNotExist
	case cause.Errno == truenas.ENOTDIR && !isListing:
		err = policy.ErrNotDirectory
	case cause.Errno == truenas.ELOOP && !isListing:
		err = policy.ErrSymlink
	case cause.Errno == truenas.ELOOP:
		err = fmt.Errorf("%w: it holds a symlink loop", ErrUnlistable)
	case cause.Errno == truenas.ENOTDIR:
		err = fmt.Errorf("%w: it holds a symlink that leads through a file", ErrUnlistable)
	case cause.Errno == truenas.EILSEQ:
		err = fmt.Errorf("%w: it holds a name that is not UTF-8", ErrUnlistable)
	case cause.Errno == truenas.EFAULT:
		err = ErrUnlistable
	case cause.Errno == truenas.ENAMETOOLONG:
		err = fmt.Errorf("%w: a name in it is too long", ErrUnlistable)
	case cause.Errno == truenas.EINVAL && strings.Contains(cause.Reason, "Line breaks are not allowed"):
		err = fmt.Errorf("%w: this release accepts no line break in a path", ErrUnlistable)
	default:
		return err
	}
	return &PathError{Path: directory, Err: err}
}
