package truenas

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

func TestGrantedRoleTakesEffectWithin30Seconds(t *testing.T) {
	for _, r := range []Request{poolRequest, newListdirRequest("/mnt")} {
		runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
			n.update(func() { n.denied, n.delays[datasetQuery.Name] = []string{r.Method.Name}, 3*time.Minute })
			slowCall := n.startCall(datasetRequest, 5*time.Minute)
			for range 60 {
				err := n.call(r)
				requireKind(t, Forbidden, err)
				require.Contains(t, err.Detail, map[Protocol]string{REST: r.Method.HTTPMethod + " " + r.Method.Path, JSONRPC: r.Method.Role}[n.protocol])
				synctest.Sleep(time.Second)
			}
			require.LessOrEqual(t, n.countLogins(), 6)
			n.update(func() { n.denied = nil })
			synctest.Sleep(30 * time.Second)
			require.Nil(t, n.call(r))
			require.Nil(t, <-slowCall)
			require.Equal(t, 1, n.countCalls(datasetQuery.Name))
			require.Equal(t, map[Protocol][]Event{JSONRPC: {{Type: Gap}}}[n.protocol], n.takeEvents(), "only the grant is a Gap")
			require.Zero(t, n.client.ConnectionEpoch())
			require.LessOrEqual(t, n.countSessions(), 2, "replaced connections are closed")
		})
	}
}

func TestRefusedSubscriptionIsRetriedAndEmitsGapWhenGranted(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		n.update(func() { n.denied = []string{datasetQuery.Name} })
		require.Nil(t, n.call(poolRequest))
		synctest.Sleep(time.Minute)
		require.Empty(t, n.takeEvents())
		require.Equal(t, 1, n.logs.FilterField(zap.String("detail", "give the key's user the role DATASET_READ")).Len())

		n.update(func() { n.denied = nil })
		synctest.Sleep(30 * time.Second)
		n.sendEvent("tank/a")
		require.Equal(t, []Event{{Type: Gap}, {Type: Removed, ID: "tank/a"}}, n.takeEvents())
		loginCount := n.countLogins()
		synctest.Sleep(time.Minute)
		require.Equal(t, loginCount, n.countLogins())
	})
}

func TestDeletedKeyIsNoticedWithin15MinutesWithoutCalls(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		synctest.Sleep(time.Hour + time.Second)
		require.Nil(t, n.call(newListdirRequest("/mnt")))
		require.Empty(t, n.takeEvents(), "verifying a valid key emits no Gap")
		require.LessOrEqual(t, n.countLogins(), 8)

		n.update(func() { n.key = "2-other" })
		synctest.Sleep(15*time.Minute + time.Second)
		requireKind(t, KeyRefused, n.client.Health())
		require.Zero(t, n.countSessions())
		requireKind(t, KeyRefused, n.call(newListdirRequest("/mnt")))
		n.update(func() { require.Equal(t, 1, n.keyRefusedCount) })

		n.update(func() { n.key = testKey })
		synctest.Sleep(30 * time.Second)
		require.Nil(t, n.client.Health())
	})
}

func TestRefusedKeyIsRetriedOnlyAfterAuthRetryInterval(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		n.update(func() { n.key = "2-other" })
		for range 14 {
			requireKind(t, KeyRefused, n.call(poolRequest))
			requireKind(t, KeyRefused, n.call(newListdirRequest("/mnt")))
			synctest.Sleep(time.Second)
		}
		require.Equal(t, 1, n.countLogins())
		synctest.Sleep(15 * time.Minute)
		require.InDelta(t, 5760/96, n.countLogins(), 2, "docs/connecting.md states 5,760 a day")
	})
}

func TestLoginsStayUnderTheRateLimitOfTrueNAS(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		for start := time.Now(); time.Since(start) < time.Minute; n.dropConnections() {
			require.Nil(t, n.call(newListdirRequest("/mnt")))
		}
		require.Less(t, n.countLogins(), 20)
	})
}

func TestExpiredSessionIsRenewedWithoutAnError(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		n.update(func() { n.sessions[0].isExpired = true })
		require.Nil(t, n.call(poolRequest))
		require.Equal(t, []int{2, 1}, []int{n.countLogins(), n.countSessions()})
	})
}

func TestWithdrawnRoleTakesEffectAtTheNextKeyCheck(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(newListdirRequest("/mnt")))
		n.update(func() { n.denied = []string{listdir.Name} })
		synctest.Sleep(10*time.Minute + time.Second)
		requireKind(t, Forbidden, n.call(newListdirRequest("/mnt")))
	})
}

func TestConnectionWithUnknownRolesIsReplacedAtEachKeyCheck(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		n.update(func() { n.denied = []string{"auth.me"} })
		require.Nil(t, n.call(poolRequest))
		synctest.Sleep(21 * time.Minute)
		require.Equal(t, []Event{{Type: Gap}, {Type: Gap}}, n.takeEvents())
		require.Equal(t, 1, n.countSessions())
		require.Nil(t, n.client.Health())
	})
}

// docs/connecting.md states these counts. A login and its logout are one audit record each.
func TestLoginsPerDay(t *testing.T) {
	countDailyLogins := func(n *fakeNAS) int {
		initialCount := n.countLogins()
		for range 24 {
			n.call(poolRequest) //nolint:errcheck // it may be forbidden
			synctest.Sleep(time.Hour)
		}
		return n.countLogins() - initialCount
	}
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		require.Equal(t, 1+144, countDailyLogins(n))
	}, withRarePings)
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		n.update(func() { n.denied = []string{poolQuery.Name, datasetQuery.Name} })
		require.InDelta(t, 180, countDailyLogins(n), 5)
		require.Equal(t, 144, countDailyLogins(n))
		require.Empty(t, n.takeEvents())

		n.update(func() { n.denied = nil })
		n.client.ReloadKey()
		synctest.Wait()
		require.Nil(t, n.call(poolRequest), "ReloadKey skips the backoff")
	}, withRarePings)
}

func TestRoleGrantedAfterFourMinutesTakesEffectWithin30Seconds(t *testing.T) {
	for delay := 200 * time.Second; delay <= 240*time.Second; delay += 5 * time.Second {
		runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
			n.update(func() { n.denied = []string{poolQuery.Name} })
			requireKind(t, Forbidden, n.call(poolRequest))
			synctest.Sleep(delay)
			n.update(func() { n.denied = nil })
			synctest.Sleep(30 * time.Second)
			require.Nil(t, n.call(poolRequest))
		})
	}
}

func TestLoginErrorsNameTheNextStep(t *testing.T) {
	missingMethod, rateLimit := &rpcError{Code: -32601, Message: "Method does not exist"}, &rpcError{Code: codeCallError}
	rateLimit.Data.Errno = EBUSY
	require.Contains(t, parseLoginError("auth.login_with_api_key", missingMethod, "").Detail, "set --truenas.user")
	require.False(t, parseLoginError("auth.login_ex", rateLimit, "facade").isKeyInvalid, "a rate limit must not end the open connections")
}

func TestKeyIsNeverSentOverPlainWebSocket(t *testing.T) {
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		require.Equal(t, ErrKeyOverPlainText, n.call(poolRequest))
		require.Zero(t, n.countLogins())
	}, func(config *Config) { config.URL.Scheme, config.API = "http", JSONRPC })
}

func TestKeyIsNotPrinted(t *testing.T) {
	key, err := NewKey(testKey)
	require.NoError(t, err)
	require.NotContains(t, fmt.Sprintf("%v %+v %#v", key, key, key), testKey)
	for _, text := range []string{"", " \n", `"1-a"`, "1-a b", "1-é"} {
		_, err := NewKey(text)
		require.Error(t, err, text)
	}
}
