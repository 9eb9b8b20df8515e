package apierror

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/service"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

type testDelayedError struct{ error }

func (e testDelayedError) Unwrap() error           { return e.error }
func (testDelayedError) RetryAfter() time.Duration { return 2500 * time.Millisecond }

func TestErrorsMapToStatusWithoutOperatorDetail(t *testing.T) {
	timeout := &truenas.Error{Kind: truenas.Timeout, Message: "late", Reason: "secret"}
	for _, c := range []struct {
		err                error
		status, retryAfter int
		expectedMessage    string
	}{
		{service.InputError{Err: errors.New("bad")}, 400, 0, "bad"},
		{service.ErrQueryTimeout, 400, 0, "query timeout"},
		{service.ErrRouteNotExposed, 401, 0, "not exposed"},
		{&resource.PathError{Path: "/mnt/x\n", Err: resource.ErrNotExist}, 422, 0, "does not exist (the path ends in white space)"},
		{fairshare.ErrOverShare, 429, 1, "share"},
		{fairshare.ErrTimeout, 503, 1, "queue timeout"},
		{fmt.Errorf("secret: %w", &truenas.Error{Kind: truenas.KeyRefused, Message: "refused", Detail: "secret"}), 502, 0, "refused"},
		{timeout, 504, 0, "late"},
		{testDelayedError{timeout}, 504, 3, "late"},
		{errors.New("secret"), 500, 0, "see its log"},
	} {
		described := Describe(c.err)
		require.Equal(t, []int{c.status, c.retryAfter}, []int{described.Status, described.RetryAfter}, c.err)
		require.Contains(t, described.Message, c.expectedMessage)
		require.NotContains(t, described.Message, "secret")
	}
}

func TestPathOutsideScopeNamesTheAllowedPaths(t *testing.T) {
	described := Describe(service.InputError{Err: &resource.PathError{Path: "/x", Err: policy.ErrOutsideScope, AllowedPaths: []string{"/mnt"}}})
	require.Equal(t, []any{403, &[]string{"/mnt"}}, []any{described.Status, described.AllowedPaths})
}
