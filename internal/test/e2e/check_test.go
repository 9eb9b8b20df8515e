package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/check"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

func runCheck(t *testing.T, settings app.Settings) (output string, _ error) {
	var out strings.Builder
	err := check.Run(t.Context(), settings, &out)
	require.NotContains(t, out.String(), fakenas.Key)
	return out.String(), err
}

func requireCheckFailure(t *testing.T, settings app.Settings, pattern string) (output string) {
	t.Helper()
	output, err := runCheck(t, settings)
	require.ErrorIs(t, err, check.ErrFailed, output)
	require.Regexp(t, pattern, output)
	return output
}

// requireDiagnosis requires that step fails with a text that contains expected, and that serving logs the same text.
func requireDiagnosis(t *testing.T, settings app.Settings, step, expected string) {
	t.Helper()
	pattern := "FAIL +" + step + " +(.*" + regexp.QuoteMeta(expected) + ".*)"
	diagnosis := regexp.MustCompile(pattern).FindStringSubmatch(requireCheckFailure(t, settings, pattern))[1]
	f := startFacadeWith(t, settings)
	f.get("pool").requireError(502, "")
	f.waitForLog(jsonText(diagnosis))
}

// selectExpectedRole returns the role that advice must name for a method that needs role.
func selectExpectedRole(release fakenas.Release, role string) string {
	if release.Name == "27" || release.Name == "28" {
		return "READONLY_ADMIN"
	}
	return role
}

func TestCheckReportsEachStep(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, release fakenas.Release) {
		pin := truenas.Fingerprint(nas.Certificate())
		output, err := runCheck(t, settingsFor(nas))
		require.NoError(t, err, output)
		protocol, note, advice, missingRight := "rest", "", "allowlist", "add GET /pool/dataset to"
		if release.JSONRPC {
			protocol, note, advice, missingRight = "jsonrpc", `note +login +set --truenas.user.*\n`, "privilege.create", selectExpectedRole(release, "DATASET_READ")
		} else if !release.Allowlists {
			advice = "This is TrueNAS CORE"
		}
		require.Regexp(t, `^ok +reach .*\nok +certificate .*`+pin+`\nok +protocol +`+protocol+`\nok +login .*\n`+note+
			`ok +pool.query +3 records in .*s\nok +pool.dataset.query +21 records in .*s\n`+
			`ok +filesystem.listdir +[23] entries of /mnt in .*s\nok +filesystem.stat +/mnt in .*s\n\n(?s:.*)`+advice, output)

		requireCheckFailure(t, settingsFor(nas, func(s *app.Settings) { s.Fingerprint = "" }), `FAIL +certificate .*--tls.fingerprint=`+pin)
		requireCheckFailure(t, settingsFor(nas, func(s *app.Settings) { s.Token = "9-wrong" }), `FAIL +login .*--truenas.token(?s:.*)midclt`)
		nas.Change(func(s *fakenas.State) { s.Denied = []string{fakenas.DatasetQuery, fakenas.Stat} })
		requireCheckFailure(t, settingsFor(nas), `ok +pool.query .*\nFAIL +pool.dataset.query .*`+missingRight+
			`.*\nok +filesystem.listdir .*\nFAIL +filesystem.stat .*(POST /filesystem/stat|`+selectExpectedRole(release, "FILESYSTEM_ATTRS_READ")+`)`)
		nas.Stop()
		requireCheckFailure(t, settingsFor(nas), `FAIL +reach .*--truenas.url`)
	})
}

func TestKeyThatCheckPrintsIsSufficientAndMinimal(t *testing.T) {
	forReleases(t, []string{"22.12", "24.10", "25.04", "26", "27", "28"}, func(t *testing.T, nas *fakenas.NAS, release fakenas.Release) {
		routes := resource.ListRoutes(false)
		if release.Name == "26" || release.Name == "27" {
			routes = []string{"pool/dataset/id", "filesystem/listdir", "core/ping", "replication"}
		}
		settings := settingsFor(nas, func(s *app.Settings) { s.Allow.Routes, s.User = routes, fakenas.User })
		output, err := runCheck(t, settings)
		require.NoError(t, err, output)
		require.NotContains(t, output, "note")
		var rights []string
		for _, match := range regexp.MustCompile(`"method": "(\w+)", "resource": "(.*?)"|"(\w+_READ|READONLY_ADMIN)"`).FindAllStringSubmatch(output, -1) {
			rights = append(rights, strings.TrimSpace(strings.Join(match[1:], " ")))
		}
		require.NotEmpty(t, rights)
		grant := func(rights []string) { nas.Change(func(s *fakenas.State) { s.Roles, s.Allowlist = rights, rights }) }
		grant(rights)
		output, err = runCheck(t, settings)
		require.NoError(t, err, output)
		for index, right := range rights {
			grant(append(append([]string{"SYSTEM_GENERAL_READ"}, rights[:index]...), rights[index+1:]...))
			requireCheckFailure(t, settings, "FAIL .*"+right)
		}
	})
}

func TestCheckPrintsRolesWhenRESTIsForcedOn2504(t *testing.T) {
	t.Parallel()
	settings := settingsFor(startNAS(t, "25.04", fakenas.Sample()), func(s *app.Settings) { s.API = "rest" })
	requireCheckFailure(t, settings, `FAIL +pool.query .*leave --truenas.api at auto(?s:.*)privilege.create`)
}

func TestCheckFailsForAScopeThatMatchesNothing(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		settings := settingsFor(nas, func(s *app.Settings) { s.Allow.Datasets = []string{"tank/media", "tank/aps"} })
		requireCheckFailure(t, settings, `FAIL +scope +--allow: dataset "tank/aps" does not exist`)
		require.Equal(t, 1, countDatasetCalls(nas))
		startFacadeWith(t, settings).waitForLog("tank/aps")

		clients := "version: 1\nclients:\n"
		for index, grant := range []string{"datasets: [tank/media]", "datasets: [tank/medai]", "paths: [/mnt/tank/nope]"} {
			clients += fmt.Sprintf("  - {name: c%d, token_sha256: \"%064d\", %s}\n", index, index+1, grant)
		}
		requireCheckFailure(t, settingsFor(nas, func(s *app.Settings) { s.ClientsFile = writeFile(t, clients) }),
			`ok +scope +client c0 .*\nFAIL +scope +client c1: .*"tank/medai".*\nFAIL +scope +client c2: path "/mnt/tank/nope"`)
	})
}

func TestCheckFindsTypoWithoutDatasetRoute(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	for route, typo := range map[string]string{"filesystem/listdir": "tank/aps", "pool": "tnak/apps"} {
		settings := settingsFor(nas, allowDatasets("tank/media"), func(s *app.Settings) { s.Allow.Routes = []string{route} })
		output, err := runCheck(t, settings)
		require.NoError(t, err, output)
		settings.Allow.Datasets = []string{typo}
		requireCheckFailure(t, settings, `FAIL +scope +--allow: .*`+typo)
	}
	require.Zero(t, countDatasetCalls(nas))
}

func TestCheckFailsForPathThatServingRefuses(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		for path, cause := range map[string]string{
			"/mnt/tank/share/photos/2025": "symlink", "/mnt/tank/share/projects": "letter case", "/mnt/.ix-apps": "outside the allowed paths",
		} {
			requireCheckFailure(t, settingsFor(nas, allowPaths(path)), `FAIL +scope +--allow: path .*`+cause)
		}
	})
}

func TestCheckVerifiesOIDCEntryAboveItsPlaceholders(t *testing.T) {
	t.Parallel()
	issuer, nas := oidc.StartIssuer(t), startNAS(t, "26", fakenas.Sample())
	newSettings := func(grant string) app.Settings {
		return settingsFor(nas, allowDatasets("tank"), clientsFile(writeFile(t, "clients:\n"+formatOIDCEntry(issuer, "team-{team}", "    "+grant+"\n"))))
	}
	for _, grant := range []string{`datasets: ["tank/apps/x-{team}/data"]`, `datasets: ["{team}"]`, `paths: ["/mnt/{team}"]`} {
		output, err := runCheck(t, newSettings(grant))
		require.NoError(t, err, output)
	}
	for grant, cause := range map[string]string{
		`datasets: ["tank/aps/{team}"]`: `"tank/aps" does not exist`, `datasets: [fast]`: "outside --allow.datasets", `paths: ["/mnt/tank/aps/{team}"]`: "does not exist",
	} {
		requireCheckFailure(t, newSettings(grant), `FAIL +scope +client .*`+cause)
	}
}

func TestCheckWithoutKeyPrintsCommandsThatTheReleaseAccepts(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, release fakenas.Release) {
		settings := settingsFor(nas, func(s *app.Settings) { s.Token = "" })
		output := requireCheckFailure(t, settings, `ok +certificate (?s:.*)FAIL +login +no key is set(?s:.*)midclt call api_key.create`)
		if release.JSONRPC {
			require.Regexp(t, `on TrueNAS [^,]*`+release.Name, output)
			require.Contains(t, output, `"roles": ["`+selectExpectedRole(release, "POOL_READ")+`"`)
		} else {
			require.Contains(t, output, `"allowlist"`)
		}
		require.Empty(t, nas.CallLog().Logins)
		require.Empty(t, nas.CallLog().Calls)
	})
}

func TestCheckPrintsReadOnlyAdminForAnUnknownRelease(t *testing.T) {
	t.Parallel()
	settings := settingsFor(startNAS(t, "future", fakenas.Sample()), func(s *app.Settings) { s.Token = "" })
	requireCheckFailure(t, settings, `"roles": \["READONLY_ADMIN"\](?s:.*)delete all keys of that user`)
}

func TestCheckVerifiesIssuersEvenIfTheNASIsDown(t *testing.T) {
	t.Parallel()
	issuer, nas := oidc.StartIssuer(t), startNAS(t, "27", fakenas.Sample())
	file := writeFile(t, "clients:\n"+formatOIDCEntry(issuer, "team-{team}", "    datasets: [tank]\n"))
	settings := settingsFor(nas, clientsFile(file))
	nas.Stop()
	requireCheckFailure(t, settings, `ok +issuer .*\nFAIL +reach`)
}

func TestCheckNamesWrongCAFile(t *testing.T) {
	t.Parallel()
	settings := settingsFor(startNAS(t, "26", fakenas.Sample()), func(s *app.Settings) { s.CAFile = oidc.StartIssuer(t).CAFile })
	requireCheckFailure(t, settings, `FAIL +certificate .*correct --tls.ca-file`)
}

func TestCheckValidatesTheSettingsOfServing(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	for flag, setInvalidValue := range map[string]option{
		"--clients.file": func(s *app.Settings) { s.ClientsFile = "nope.yaml" },
		"--cache.size":   func(s *app.Settings) { s.CacheSize = "large" },
		"--cors.origins": func(s *app.Settings) { s.CORSOrigins = []string{"example.com"} },
		"--listen.addr":  func(s *app.Settings) { s.ListenAddr = "8080" },
		"--listen.tls":   func(s *app.Settings) { s.ListenCert = "cert.pem" },
		"--allow":        func(s *app.Settings) { s.Allow.Routes = []string{"pools"} },
	} {
		_, err := runCheck(t, settingsFor(nas, setInvalidValue))
		require.ErrorContains(t, err, flag)
	}
	require.Empty(t, nas.CallLog().Logins)
}

func TestServingLogsScopeThatMatchesNothing(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, allowDatasets("tank/aps", "tank/media"), allowPaths("/mnt/tank/shar"))
		f.waitForLog("a scope matches nothing on the NAS")
		f.waitForLog(`dataset \"tank/aps\"`)
		f.waitForLog(`path \"/mnt/tank/shar\"`)
		require.NotContains(t, f.log.String(), "tank/media")
	})
}
