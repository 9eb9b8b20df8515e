package server

import (
	"context"
	"io"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/accesslog"
	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/service"
	"github.com/truenas-facade/truenas-facade/internal/spec"
)

// The server has no store and no response cache here, so a request that got past authorization would be a 500.
func TestEveryOperationIsBehindAuthenticationAndAuthorization(t *testing.T) {
	contract, err := spec.Load()
	require.NoError(t, err)
	instance, err := resource.NewInstanceScope(policy.Grant{Routes: resource.ListRoutes(false)})
	require.NoError(t, err)
	noRoutes, err := instance.Narrow(policy.Grant{Routes: []string{}})
	require.NoError(t, err)
	handler := New(Config{
		Spec: contract, Instance: instance, Service: service.New(resource.Config{Instance: instance}, nil),
		Recorder: &accesslog.Recorder{Output: io.Discard, RedactKey: func(text string) string { return text }, Log: zap.NewNop()},
		Authenticator: middleware.Authenticator{Authenticate: func(_ context.Context, token string) (*authn.Client, error) {
			if token == "" {
				return nil, authn.ErrUnauthenticated
			}
			return &authn.Client{Name: token, Scope: noRoutes}, nil
		}},
	})
	for _, operation := range contract.Operations {
		path := strings.Replace(operation.Path, "{id}", "a%2Fb", 1)
		for _, target := range []string{BasePath + path, NativeBasePath + path + "/"} {
			for authorization, expected := range map[string]int{"": 401, "Bearer named": 403} {
				r, recorder := httptest.NewRequest(operation.Method, target, nil), httptest.NewRecorder()
				r.Header.Set("Authorization", authorization)
				handler.ServeHTTP(recorder, r)
				require.Equal(t, expected, recorder.Code, target)
				require.Equal(t, "no-store", recorder.Header().Get("Cache-Control"))
			}
		}
	}
}
