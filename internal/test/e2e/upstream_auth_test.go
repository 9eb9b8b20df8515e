package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

func withFastAuthRetry(s *app.Settings) { s.AuthRetryInterval = time.Second }

func TestEachConnectionLogsInOnceAndRenewsAnExpiredSession(t *testing.T) {
	t.Parallel()
	for user, method := range map[string]string{"": fakenas.LoginWithAPIKey, fakenas.User: fakenas.LoginEx} {
		nas := startNAS(t, "26", fakenas.Sample())
		f := startFacade(t, nas, cacheNothing, func(s *app.Settings) { s.User = user })
		var expected []string
		for range 2 {
			var waits []func() response
			for _, d := range fakenas.Sample().Datasets[3:18] {
				waits = append(waits, f.sendAsync("POST", listdirPath, pathBody("/mnt/"+d.Name)), f.sendAsync("GET", "pool/dataset", ""))
			}
			for _, wait := range waits {
				wait().requireOK()
			}
			expected = append(expected, method, method, method) // for events and queries, stat, and full listings
			require.Equal(t, expected, nas.CallLog().Logins)
			nas.ExpireLogins()
		}
	}
}

func TestRefusedKeyIsNotRetriedByRequests(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	f := startFacade(t, nas, func(s *app.Settings) { s.User, s.AuthRetryInterval = "nobody", time.Hour })
	f.waitForLog("AUTH_ERR")
	for index := range 30 {
		f.listdir(fmt.Sprint("/mnt/", index)).requireError(502, "refused the facade's key")
	}
	f.get("/readyz").requireError(503, "refused the facade's key")
	f.get("/healthz").requireOK()
	require.Len(t, nas.CallLog().Logins, 1)
}

func TestRotatedKeyFileIsReloaded(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		file := writeFile(t, "\ufeff"+fakenas.Key+"\r\n")
		f := startFacade(t, nas, cacheNothing, func(s *app.Settings) { s.Token, s.TokenFile = "", file })
		f.get("pool").requireOK()
		require.NoError(t, os.WriteFile(file, []byte("2-next\n"), 0o600))
		nas.Change(func(s *fakenas.State) { s.Key = "2-next" })
		nas.ExpireLogins()
		f.get("pool").requireOK()
		f.listdir("/mnt/tank").requireOK()
	})
}

func TestKeyFileWithATypoKeepsThePreviousKeyUntilItIsCorrected(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		const nextKey, mistypedKey = "2-NextKeyNextKey", "2-NextKeyNextKex"
		nas.Change(func(s *fakenas.State) { s.OtherKeys = []string{nextKey} })
		file := writeFile(t, fakenas.Key)
		f := startFacade(t, nas, cacheNothing, withFastAuthRetry, func(s *app.Settings) { s.Token, s.TokenFile = "", file })
		f.get("pool").requireOK()

		require.NoError(t, os.WriteFile(file, []byte(mistypedKey), 0o600))
		f.waitForLog("keeping the previous key")
		f.get("pool").requireOK()
		f.listdir("/mnt/tank").requireOK()
		f.get("/readyz").requireOK()

		require.NoError(t, os.WriteFile(file, []byte(nextKey), 0o600))
		f.waitForLog("switched to the new key")
		nas.Change(func(s *fakenas.State) { s.Key = "" })
		nas.ExpireLogins()
		f.get("pool").requireOK()
		require.NotContains(t, f.log.String(), "NextKey")
	})
}

func TestMissingRightFailsOnlyItsRouteUntilItIsGranted(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, release fakenas.Release) {
		nas.Change(func(s *fakenas.State) { s.Roles, s.Allowlist = []string{"DATASET_READ"}, []string{"GET /pool/dataset"} })
		f := startFacade(t, nas, cacheAll, withFastAuthRetry)
		f.get("pool/dataset").requireOK()
		f.get("pool").requireError(502, "may not call pool.query")
		f.listdir("/mnt/tank").requireError(502, "may not call filesystem.")
		f.waitForLog(map[bool]string{true: "the role " + selectExpectedRole(release, "POOL_READ"), false: "add GET /pool to"}[release.JSONRPC])
		f.waitForLog(map[bool]string{true: "FILESYSTEM_ATTRS_READ", false: "add POST /filesystem/"}[release.JSONRPC])
		f.get("/readyz").requireOK()

		nas.Change(func(s *fakenas.State) { s.Roles, s.Allowlist = nil, nil })
		f.waitForStatus("pool", 200)
		waitUntil(t, "listdir succeeds", func() bool { return f.listdir("/mnt/tank").status == 200 })
		require.Zero(t, nas.CallLog().RateLimitedCount)
	})
}

func TestRefusedSubscriptionIsRetried(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "25.10", fakenas.Sample())
	nas.Change(func(s *fakenas.State) { s.NoSubscribe = true })
	f := startFacade(t, nas, cacheAll, withFastAuthRetry)
	f.get("pool/dataset?name=tank/missed").requireJSON("[]")
	f.waitForLog("may not subscribe")
	nas.CreateDataset(fakenas.Dataset{Name: "tank/missed"})

	nas.Change(func(s *fakenas.State) { s.NoSubscribe = false })
	waitUntil(t, "the datasets are reloaded", func() bool { return len(f.get("pool/dataset?name=tank/missed").list()) == 1 })
	nas.CreateDataset(fakenas.Dataset{Name: "tank/new"})
	waitUntil(t, "the event is applied", func() bool { return len(f.get("pool/dataset?name=tank/new").list()) == 1 })
}

func TestDeletedKeyStopsServingAndValidKeyKeepsTheCache(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, cacheAll, func(s *app.Settings) { s.KeyCheckInterval = 500 * time.Millisecond })
		f.get("pool/dataset").requireOK()
		f.listdir("/mnt/tank").requireOK()
		countKeyChecks := func() int { return len(nas.CallLog().Logins) + nas.CallLog().Count[fakenas.PoolQuery] }
		initialCount := countKeyChecks()
		waitUntil(t, "the key is verified twice", func() bool { return countKeyChecks() >= initialCount+2 })
		f.get("pool/dataset").requireOK()
		require.Equal(t, 1, countDatasetCalls(nas))

		nas.Change(func(s *fakenas.State) { s.Key = "" })
		f.waitForStatus("pool/dataset", 502)
		f.get("/readyz").requireError(503, "refused the facade's key")
		waitUntil(t, "listdir fails", func() bool { return f.listdir("/mnt/tank").status == 502 })
		waitUntil(t, "both connections are closed", func() bool { return nas.SessionCount() == 0 })
	})
}

func TestRemovedLoginMethodNamesTheUserSetting(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "28", fakenas.Sample())
	nas.Change(func(s *fakenas.State) { s.RemovedMethods = []string{fakenas.LoginWithAPIKey} })
	requireDiagnosis(t, settingsFor(nas), "login", "set --truenas.user")
	startFacade(t, nas, func(s *app.Settings) { s.User = fakenas.User }).get("pool").requireOK()
}

func TestUnknownKeyIDOverRESTIsARefusedKey(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "25.04", fakenas.Sample())
	requireDiagnosis(t, settingsFor(nas, func(s *app.Settings) { s.API, s.Token = "rest", "99-unknown" }), "login", "unknown key id; check --truenas.token")
}
