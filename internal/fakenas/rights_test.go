package fakenas

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDefaultKeyCanCallEveryMethod(t *testing.T) {
	t.Parallel()
	for _, release := range Releases {
		nas := startNAS(t, release.Name, Sample())
		if release.JSONRPC {
			client := nas.logIn()
			for method := range methodSpecs {
				client.requireResult(method, choose(isFilesystemMethod(method), []any{"/mnt/tank"}, nil)...)
			}
			continue
		}
		for _, route := range []string{"/pool", "/pool/dataset", "/system/info", "/system/version", "/core/ping", "/alert/list", "/replication"} {
			require.Equal(t, http.StatusOK, nas.callREST(route, nil).status, route)
		}
		require.Equal(t, http.StatusOK, nas.callREST("/filesystem/stat", "/mnt/tank").status)
		require.Equal(t, http.StatusOK, nas.callREST("/filesystem/listdir", object{"path": "/mnt/tank"}).status)
	}
}

func TestRolesAreFixedAtLogin(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", Sample())
	nas.Change(func(s *State) { s.Roles = []string{"POOL_READ"} })
	first := nas.logIn()
	nas.Change(func(s *State) { s.Roles = []string{"DATASET_WRITE"} })
	first.requireResult(PoolQuery)
	first.requireError("Not authorized", DatasetQuery)
	first.requireError("Not authorized", subscribe, DatasetQuery)

	second := nas.logIn()
	second.requireError("Not authorized", PoolQuery)
	second.requireResult(DatasetQuery)
	second.requireResult(subscribe, DatasetQuery)
	require.Equal(t, 1, nas.SubscriberCount(DatasetQuery))
	require.Equal(t, []string{DatasetQuery, DatasetQuery}, nas.CallLog().Subscriptions)
}

func TestDeniedMethodsAndSubscriptionsAreForbidden(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "25.10", Sample())
	nas.Change(func(s *State) { s.FullAdmin, s.NoSubscribe, s.Denied = true, true, []string{PoolQuery} })
	client := nas.logIn()
	client.requireError("Not authorized", PoolQuery)
	client.requireError("Not authorized", subscribe, DatasetQuery)
	client.requireResult(DatasetQuery)
	require.Equal(t, http.StatusForbidden, nas.callREST("/pool", nil).status)
}

func TestSessionOutlivesDeletedKey(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "25.04", Sample())
	client := nas.logIn()
	nas.Change(func(s *State) { s.Key = "" })
	client.requireResult(PoolQuery)
	require.Equal(t, false, nas.dial().requireResult(LoginWithAPIKey, Key))
}

func TestExpiredLoginFailsOnlyCallsThatNeedRole(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "25.04", Sample())
	client := nas.logIn()
	nas.ExpireLogins()
	client.requireError("Session is expired", PoolQuery)
	client.requireResult(Ping)
}

func TestUnknownKeyIDOverREST(t *testing.T) {
	t.Parallel()
	for name, expected := range map[string]int{"24.10": 401, "25.04": 500, "25.10": 500, "26": 404} {
		nas := startNAS(t, name, Sample())
		response, err := nas.sendREST(t.Context(), "7"+Key, "GET", restPrefix+"/pool", nil)
		require.NoError(t, err)
		require.Equal(t, expected, response.status, name)
	}
}

func TestLoginRateLimitCountsEachMethodBeforeLogin(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", Sample())
	loggedIn, anonymous := nas.logIn(), nas.dial()
	for range rateLimitCalls - 1 {
		require.Equal(t, false, anonymous.requireResult(LoginWithAPIKey, "1-wrong"))
	}
	anonymous.requireError("[EBUSY] Rate Limit Exceeded", LoginWithAPIKey, Key)
	require.Equal(t, true, loggedIn.requireResult(LoginWithAPIKey, Key))
	anonymous.requireResult(LoginEx, credentials{Mechanism: "API_KEY_PLAIN", User: User, Key: Key})
	anonymous.requireResult(PoolQuery)
	require.Equal(t, 1, nas.CallLog().RateLimitedCount)
}

func TestSnapshotCountNeedsWriteRoleOn2504(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "25.04", Sample())
	options := object{"extra": object{"snapshots_count": true}}
	nas.logIn().requireError("snapshot_count: Field was not expected", DatasetQuery, []any{}, options)
	nas.Change(func(s *State) { s.Roles = []string{"DATASET_WRITE"} })
	require.Contains(t, nas.logIn().requireResult(DatasetQuery, []any{}, options).([]any)[0], "snapshot_count")
}

func TestKeyLoginIsMarkedAsRemovedOn28(t *testing.T) {
	t.Parallel()
	for name, expected := range map[string]int{"26": 0, "27": 0, "28": 1} {
		nas := startNAS(t, name, Sample())
		nas.logIn()
		require.Equal(t, expected, nas.CallLog().RemovedLoginCount, name)
	}
}

func TestDatasetReadIncludesResourceEventsOnlyOn28(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		release, role string
		isAllowed     bool
	}{
		{"28", "DATASET_READ", true}, {"28", "READONLY_ADMIN", true}, {"28", "POOL_READ", false},
		{"27", "DATASET_READ", false}, {"27", "READONLY_ADMIN", false}, {"27", "FULL_ADMIN", true},
	} {
		nas := startNAS(t, c.release, Sample())
		nas.Change(func(s *State) { s.Roles = []string{c.role} })
		require.Equal(t, c.isAllowed, nas.logIn().call(subscribe, ResourceList)["error"] == nil, c)
	}
}

func TestAuthMeHasRolesOfLogin(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", Sample())
	listRoles := func(c *rpcClient) any {
		return c.requireResult(AuthMe).(object)["privilege"].(object)["roles"].(object)["$set"]
	}
	nas.Change(func(s *State) { s.Roles = []string{"DATASET_WRITE", "ALERT_LIST_READ"} })
	first := nas.logIn()
	nas.Change(func(s *State) { s.Denied, s.NoSubscribe = []string{AlertList}, true })
	require.Equal(t, []any{"ALERT_LIST_READ", "DATASET_READ", "DATASET_WRITE"}, listRoles(first))
	require.Equal(t, []any{"DATASET_READ", "DATASET_WRITE", noSubscribeRole}, listRoles(nas.logIn()))
	require.Empty(t, nas.CallLog().Count)
}

func TestRemovedMethodDoesNotExist(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "28", Sample())
	nas.Change(func(s *State) { s.RemovedMethods = []string{LoginWithAPIKey} })
	nas.dial().requireError(`"code":-32601`, LoginWithAPIKey, Key)
}

func TestSeveralKeysAreValidAtOnce(t *testing.T) {
	t.Parallel()
	const otherKey = "2-other"
	nas := startNAS(t, "25.10", Sample())
	for _, validKeys := range [][]string{{Key, otherKey}, {otherKey}} {
		nas.Change(func(s *State) { s.Key, s.OtherKeys, s.FullAdmin = validKeys[0], validKeys[1:], true })
		for _, key := range []string{Key, otherKey, ""} {
			isValid := slices.Contains(validKeys, key)
			require.Equal(t, isValid, nas.dial().requireResult(LoginWithAPIKey, key), key)
			require.Equal(t, isValid, must(nas.sendREST(t.Context(), key, "GET", restPrefix+"/pool", nil)).status == 200, key)
		}
	}
}
