package service

import (
	"context"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/fairshare"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/spec"
	"github.com/truenas-facade/truenas-facade/internal/test/stub"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// runWithService serves pools and alerts, to a client that has only the pool tank.
func runWithService(t *testing.T, test func(*testing.T, *Service, Client, *stub.NAS)) {
	synctest.Test(t, func(t *testing.T) {
		contract, err := spec.Load()
		require.NoError(t, err)
		instance, err := resource.NewInstanceScope(policy.Grant{Routes: []string{"pool", "alert/list"}})
		require.NoError(t, err)
		scope, err := instance.Narrow(policy.Grant{Datasets: []string{"tank"}})
		require.NoError(t, err)
		nas := stub.NewNAS(func(truenas.Request) stub.Response { return stub.Response{JSON: `[{"name":"tank"},{"name":"fast"}]`} })
		config := resource.Config{Spec: contract, Instance: instance, Log: zap.NewNop(), CacheBytes: 1 << 20, Timeout: time.Minute}
		store := resource.NewStore(config, nas)
		defer store.Close()
		test(t, New(config, store), Client{Client: &authn.Client{Name: "team", Scope: scope}, Address: "192.0.2.1"}, nas)
	})
}

func TestQueryAppliesTheScopeBeforeTheQuery(t *testing.T) {
	runWithService(t, func(t *testing.T, s *Service, client Client, _ *stub.NAS) {
		input := Input{Query: query.Input{Undeclared: url.Values{"select": {"name"}, "sort": {"name"}, "limit": {"1"}}}}
		result, err := s.Query(t.Context(), client, resource.Pools, input)
		require.NoError(t, err)
		defer result.Close()
		body, err := result.Evaluate(t.Context())
		require.NoError(t, err)
		var text strings.Builder
		_, err = body.WriteTo(&text)
		require.Equal(t, []any{`[{"name":"tank"}]`, 1, nil}, []any{text.String(), body.Total, err})
	})
}

func TestRejectedRequestMakesNoCallAndHoldsNothing(t *testing.T) {
	runWithService(t, func(t *testing.T, s *Service, client Client, nas *stub.NAS) {
		anonymous := Client{Client: &authn.Client{Scope: client.Scope}}
		for _, c := range []struct {
			client    Client
			operation *resource.Descriptor
			expected  error
		}{
			{client, nil, ErrRouteNotExposed}, {client, resource.Datasets, ErrRouteNotExposed},
			{client, resource.Alerts, ErrRouteNotGranted}, {anonymous, resource.Alerts, authn.ErrUnauthenticated},
		} {
			_, err := s.Query(t.Context(), c.client, c.operation, Input{})
			require.ErrorIs(t, err, c.expected)
		}
		for range 2 { // each takes the client's whole share
			_, err := s.Query(t.Context(), client, resource.Pools, Input{Query: query.Input{Undeclared: url.Values{"nope": {"1"}}}, Bytes: 1 << 20})
			require.ErrorAs(t, err, &InputError{})
		}
		require.Zero(t, nas.CountCalls("pool.query")+nas.CountCalls("alert.list"))
	})
}

func TestRequestPastTheShareWaitsUntilAResultIsClosed(t *testing.T) {
	runWithService(t, func(t *testing.T, s *Service, client Client, _ *stub.NAS) {
		queryPools := func(ctx context.Context, client Client, bytes int) (*Result, error) {
			return s.Query(ctx, client, resource.Pools, Input{Bytes: bytes})
		}
		large, err := queryPools(t.Context(), client, maxClientAdmitted*admissionUnitBytes)
		require.NoError(t, err)
		_, err = queryPools(t.Context(), client, 0)
		require.ErrorIs(t, err, fairshare.ErrTimeout)
		_, err = queryPools(t.Context(), Client{client.Client, "192.0.2.2"}, 0)
		require.NoError(t, err)
		time.AfterFunc(time.Second, large.Close)
		_, err = queryPools(t.Context(), client, 0)
		require.NoError(t, err)
	})
}

func TestShareIDIsTheCredentialOrTheAddress(t *testing.T) {
	for address, expected := range map[string]string{
		"192.0.2.1": "192.0.2.1", "::ffff:192.0.2.1": "192.0.2.1", "2001:db8:1:2:3::4": "2001:db8:1:2::/64", "fe80::1%eth0": "fe80::/64",
	} {
		require.Equal(t, expected, Client{&authn.Client{}, address}.ShareID())
		require.Equal(t, "token", Client{&authn.Client{ShareKey: "token"}, address}.ShareID())
	}
}
