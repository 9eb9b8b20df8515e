package e2e

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

func clientsFile(file string) option { return func(s *app.Settings) { s.ClientsFile = file } }

// formatClientEntry returns an entry whose token is its name.
func formatClientEntry(name, extraLines string) string {
	return fmt.Sprintf("  - name: %s\n    token_sha256: %x\n%s", name, sha256.Sum256([]byte(name)), extraLines)
}

// The file in testdata represents those that users have stored. Its entries must never be edited.
func TestFormatVersion1OpensWhole(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile("testdata/clients-v1.yaml")
	require.NoError(t, err)
	issuer := oidc.StartIssuer(t)
	stored := strings.Replace(string(content), "https://login.invalid", issuer.URL, 1)
	file := filepath.Join(filepath.Dir(issuer.CAFile), "clients.yaml") // ca_file is relative
	for _, variant := range []string{stored, "\ufeff" + strings.ReplaceAll(stored, "\n", "\r\n"), "---\n" + strings.TrimSpace(stored)} {
		require.NoError(t, os.WriteFile(file, []byte(variant), 0o600))
		nas := startNAS(t, "26", fakenas.Sample())
		f := startFacade(t, nas, cacheAll, clientsFile(file), allowAllUserProperties)

		for _, anonymous := range []*facade{f, f.as("wrong"), f.as("expired")} {
			anonymous.get("pool?select=name").requireJSON(`[{"name":"fast"}]`)
			anonymous.get("pool/dataset").requireError(401, "token")
		}
		apps := f.with("Authorization", "bearer  apps")
		apps.get("pool/dataset?comments.value__neq=&select=name").requireJSON(`[{"name":"tank/apps"}]`)
		require.Equal(t, []string{"apps"}, apps.listdir("/mnt/tank").names())
		require.Equal(t, []string{"photos"}, f.as("photos").listdir("/mnt/tank/media").names())
		f.as("photos").get("pool").requireError(403, "scope")
		f.as("all").get("pool/dataset?count=true").requireJSON("21")
		require.NotContains(t, f.as("all").get("pool/dataset").body, "secret", "user properties are not inherited")
		user := f.as(signGroups(issuer, "team-media"))
		require.Equal(t, []string{"tank/media"}, user.get("pool/dataset?parent=tank").names())
		require.Equal(t, []string{"films"}, user.listdir("/mnt/tank/media").names())
		user.get("pool").requireError(403, "scope")
		require.Equal(t, 1, countDatasetCalls(nas), "all scopes share one upstream response")

		f.stop()
		require.Contains(t, f.accessLog.String(), "127.0.0.1 - photos [")
	}
}

func formatBasicCredentials(credentials string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

func TestClientsFileRequiresBearerOrBasicToken(t *testing.T) {
	t.Parallel()
	const token = "ci-token"
	content := strings.Replace(formatClientEntry(token, "    datasets: [old backup, fast]\n"), token, "ci", 1)
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), clientsFile(writeFile(t, "anonymous:\nclients:\n"+content)))
	for _, header := range []string{"Bearer " + token, formatBasicCredentials("root:" + token), formatBasicCredentials(":" + token)} {
		require.Equal(t, []string{"fast", "old backup"}, f.with("Authorization", header).get("pool").names())
	}
	for _, header := range []string{
		"", "Bearer ", "Bearer " + token + "x", fmt.Sprintf("Bearer %x", sha256.Sum256([]byte(token))), "Bearer " + fakenas.Key, token,
		"Basic " + token, formatBasicCredentials(token + ":"), formatBasicCredentials(token + ":wrong"), formatBasicCredentials(token),
	} {
		rejected := f.with("Authorization", header).get("pool")
		rejected.requireError(401, "token")
		require.Contains(t, rejected.header.Get("WWW-Authenticate"), "Bearer")
	}
	for _, path := range []string{"/healthz", "/readyz", "/truenas/docs", "/truenas/openapi.yaml", "/truenas/openapi.json", "/truenas/picker.js", "/truenas/ui/"} {
		f.get(path).requireOK()
	}
	f.stop()
	require.Equal(t, 3, strings.Count(f.accessLog.String(), "127.0.0.1 - ci ["), "the log has the entry's name, not Basic's user name")
	require.NotContains(t, f.log.String()+f.accessLog.String(), token)
}

func TestAuthTokenInRefererIsNotLogged(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()))
	for _, suffix := range []string{"?auth_token=SECRET", "?a=1&auth_token=SECRET&b=2", "?auth%5Ftoken=SECRET", "#/page?auth_token=SECRET"} {
		f.with("Referer", "https://apps.example.com/page"+suffix).get("pool").requireOK()
	}
	f.stop()
	require.Contains(t, f.accessLog.String(), "https://apps.example.com/page")
	require.NotContains(t, f.accessLog.String(), "SECRET")
}

func TestQuotedNameMeansExactlyThatName(t *testing.T) {
	fixture := fakenas.Sample()
	fixture.Datasets = append(fixture.Datasets, fakenas.Dataset{Name: "tank/media "}, fakenas.Dataset{Name: "tank/media /own"})
	file := writeFile(t, "clients:\n"+formatClientEntry("dataset", "    datasets: [\"tank/media \"]\n")+
		formatClientEntry("path", "    paths: ['/mnt/tank/media ']\n")+formatClientEntry("plain", "    datasets: [ tank/media ]\n"))
	forReleases(t, allReleases, func(t *testing.T, sampleNAS *fakenas.NAS, release fakenas.Release) {
		nas := startNAS(t, release.Name, fixture)
		f := startFacade(t, nas, clientsFile(file))
		for _, client := range []*facade{f.as("dataset"), f.as("path"), startFacade(t, nas, allowDatasets(" tank/media "))} {
			require.Equal(t, []string{"tank", "tank/media ", "tank/media /own"}, client.get("pool/dataset").names())
			require.Equal(t, []string{"own"}, client.listdir("/mnt/tank/media ").names())
			client.listdir("/mnt/tank/media").requireError(403, "outside")
		}
		require.Equal(t, []string{"tank/media"}, f.as("plain").get("pool/dataset?parent=tank").names())

		requireCheckFailure(t, settingsFor(sampleNAS, clientsFile(file)), `FAIL .*dataset "tank/media " does not exist`)
		// A stored file still opens where only the space puts a name outside the instance.
		narrowSettings := settingsFor(nas, clientsFile(file), allowDatasets("tank/media"))
		startFacadeWith(t, narrowSettings).as("dataset").get("pool/dataset").requireJSON(`[]`)
		requireCheckFailure(t, narrowSettings, `FAIL .*dataset "tank/media " is outside --allow.datasets`)
	})
}

func TestEmptyListGrantsNothing(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	f := startFacade(t, nas, clientsFile(writeFile(t, "clients:\n"+
		formatClientEntry("empty", "    datasets: []\n")+formatClientEntry("commented", "    datasets:\n    # - tank\n")+
		formatClientEntry("blank", "    datasets:\n      -\n")+formatClientEntry("nopaths", "    paths: []\n")+formatClientEntry("noroutes", "    routes:\n"))))
	for _, name := range []string{"empty", "commented", "blank", "nopaths"} {
		f.as(name).get("pool").requireJSON(`[]`)
		f.as(name).get("pool/dataset").requireJSON(`[]`)
		f.as(name).listdir("/mnt").requireError(403, "outside")
	}
	f.as("noroutes").get("pool").requireError(403, "scope")
	for _, content := range []string{"", "# no clients yet\n", "---\n", "clients:\n", "clients: []\n"} {
		startFacade(t, nas, clientsFile(writeFile(t, content))).get("pool").requireError(401, "token")
	}
}

func TestClientPathsStayWithinInstancePaths(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), allowPaths("/mnt/tank/media/photos"),
		clientsFile(writeFile(t, "clients:\n"+formatClientEntry("media", "    datasets: [tank/media, fast]\n")))).as("media")
	require.Equal(t, []string{"photos"}, f.listdir("/mnt/tank/media").names())
	f.listdir("/mnt/fast").requireError(403, "outside")
}

func TestPathsWithoutDatasetsLimitDatasets(t *testing.T) {
	t.Parallel()
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), allowPaths("/mnt", "/etc"), clientsFile(writeFile(t, "clients:\n"+
		formatClientEntry("dataset", "    paths: [/mnt/tank/apps/nextcloud]\n")+formatClientEntry("directory", "    paths: [/mnt/tank/share/Projects]\n")+
		formatClientEntry("etc", "    paths: [/etc]\n")+formatClientEntry("mnt", "    paths: [/mnt]\n")+
		formatClientEntry("both", "    paths: [/mnt/tank/apps]\n    datasets: [fast/scratch]\n"))))
	const filesystems = "pool/dataset?type=FILESYSTEM" // an ancestor has no type
	require.Equal(t, []string{"tank/apps/nextcloud", "tank/apps/nextcloud/data", "tank/apps/nextcloud/db"}, f.as("dataset").get(filesystems).names())
	pools := f.as("dataset").get("pool")
	require.Equal(t, []string{"tank"}, pools.names())
	require.NotContains(t, pools.body, "topology")
	require.Empty(t, f.as("directory").get(filesystems).names())
	f.as("etc").get("pool").requireJSON(`[]`)
	f.as("etc").get("pool/dataset").requireJSON(`[]`)
	f.as("mnt").get("pool/dataset?count=true").requireJSON("21")
	require.Equal(t, []string{"fast/scratch"}, f.as("both").get(filesystems).names())
}

func TestOptInRouteRequiresEntryThatNamesIt(t *testing.T) {
	t.Parallel()
	pathsByRoute := map[string]string{
		"pool/id": "pool/id/1", "pool/dataset/id": "pool/dataset/id/tank", "system/info": "system/info", "system/version": "system/version",
		"core/ping": "core/ping", "alert/list": "alert/list", "replication": "replication",
	}
	content, routes := "anonymous: {}\nclients:\n"+formatClientEntry("default", ""), []string{"pool"}
	for route := range pathsByRoute {
		routes = append(routes, route)
		content += formatClientEntry(strings.ReplaceAll(route, "/", "."), "    routes: ["+route+"]\n")
	}
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), clientsFile(writeFile(t, content)), func(s *app.Settings) { s.Allow.Routes = routes })
	f.as("default").get("pool").requireOK()
	require.Equal(t, 401, f.as("default").get("pool/dataset").status, "--allow.routes lacks this default route")
	for route, path := range pathsByRoute {
		for _, url := range []string{path, "/api/v2.0/" + path} {
			f.get(url).requireError(401, "token")
			f.as("default").get(url).requireError(403, "scope")
			for entryRoute := range pathsByRoute {
				if received := f.as(strings.ReplaceAll(entryRoute, "/", ".")).get(url); entryRoute == route {
					received.requireOK()
				} else {
					received.requireError(403, "scope")
				}
			}
		}
	}
}

// startError returns the error with which the facade fails to start.
func startError(settings app.Settings) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	return app.App{Settings: settings, Log: io.Discard, AccessLog: io.Discard, OnListening: func(string, string) { cancel() }}.Run(ctx)
}

func TestInvalidEntryStopsStartUp(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	for extraLines, expected := range map[string]string{
		"    dataset: [tank/apps]\n":   `--clients.file: line 6: unknown key "dataset"`,
		"    datasets: [tank]\n":       `line 4: dataset "tank" is outside --allow.datasets`,
		"    paths: [/mnt/tank]\n":     "outside --allow.paths",
		"    routes: [alert/list]\n":   "outside --allow.routes",
		"    user_properties: ['*']\n": "outside --allow.user-properties",
	} {
		file := writeFile(t, "clients:\n"+formatClientEntry("valid", "")+formatClientEntry("invalid", extraLines))
		require.ErrorContains(t, startError(settingsFor(nas, clientsFile(file), allowDatasets("tank/apps"))), expected)
	}
}

func TestReloadFailsClosed(t *testing.T) {
	t.Parallel()
	// This is how the kubelet updates a mounted Secret.
	directory, versionCount := t.TempDir(), 0
	publishEntries := func(entries ...string) {
		versionCount++
		version := fmt.Sprint("..", versionCount)
		require.NoError(t, os.Mkdir(filepath.Join(directory, version), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(directory, version, "clients.yaml"), []byte("clients:\n"+strings.Join(entries, "")), 0o600))
		require.NoError(t, os.Symlink(version, filepath.Join(directory, "..new")))
		require.NoError(t, os.Rename(filepath.Join(directory, "..new"), filepath.Join(directory, "..data")))
	}
	file := filepath.Join(directory, "clients.yaml")
	require.NoError(t, os.Symlink("..data/clients.yaml", file))
	publishEntries(formatClientEntry("a", ""), formatClientEntry("b", ""), formatClientEntry("c", ""), formatClientEntry("d", ""))
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), cacheAll, withMetrics, clientsFile(file))
	waitForMetric := func(value string) {
		line := "\ntruenas_facade_clients_file_ok " + value + "\n"
		waitUntil(t, "the metrics have"+line, func() bool { return strings.Contains(f.scraper().get("/metrics").body, line) })
	}
	waitForMetric("1")
	for _, token := range []string{"a", "b", "c", "d"} {
		require.Len(t, f.as(token).get("pool").list(), 3)
	}

	// One edit narrows a, makes b invalid and removes d.
	narrowedEntry := formatClientEntry("a", "    datasets: [fast]\n")
	publishEntries(narrowedEntry, formatClientEntry("b", "    datasetz: [fast]\n"), formatClientEntry("c", ""))
	f.as("d").waitForStatus("pool", 401)
	f.as("b").get("pool").requireError(401, "token")
	require.Equal(t, []string{"fast"}, f.as("a").get("pool").names(), "not the cached response of its previous scope")
	f.as("c").get("pool").requireOK()
	f.waitForLog("line 7")
	waitForMetric("0")

	publishEntries(narrowedEntry, "  - name: [\n")
	f.as("c").waitForStatus("pool", 401)
	require.Equal(t, []string{"fast"}, f.as("a").get("pool").names())
	f.waitForLog("cannot parse the clients file")

	publishEntries(narrowedEntry, formatClientEntry("b", ""))
	waitForMetric("1")
	f.as("b").get("pool").requireOK()
}

func TestMissingFileGrantsNothing(t *testing.T) {
	t.Parallel()
	content := "anonymous: {}\nclients:\n" + formatClientEntry("a", "")
	file := writeFile(t, content)
	f := startFacade(t, startNAS(t, "26", fakenas.Sample()), cacheAll, withMetrics, clientsFile(file))
	f.as("a").get("pool").requireOK()
	require.NoError(t, os.Remove(file))
	f.waitForLog("grants nothing until it can be read")
	f.as("a").get("pool").requireError(401, "token")
	require.Contains(t, f.scraper().get("/metrics").body, "\ntruenas_facade_clients_file_ok 0\n")

	require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	f.as("a").waitForStatus("pool", 200)
}
