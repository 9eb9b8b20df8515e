package e2e

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

func allowResolve(s *app.Settings) {
	s.Allow.Routes = []string{"pool/dataset", "filesystem/listdir", "filesystem/resolve"}
}

func (f *facade) resolvePath(directory string) response {
	return f.do("POST", "filesystem/resolve", pathBody(directory))
}

func (a response) decodeResolvedPath() object {
	a.t.Helper()
	resolved := decode[object](a.t, a.requireOK().body)
	requireValid(a.t, "ResolvedPath", resolved)
	return resolved
}

// startResolveClient returns the client of an entry that has the route and one line of grants.
func startResolveClient(t *testing.T, nas *fakenas.NAS, grant string) *facade {
	entry := formatClientEntry("backend", "    routes: [filesystem/resolve]\n    "+grant+"\n")
	return startFacade(t, nas, allowResolve, cacheAll, clientsFile(writeFile(t, "clients:\n"+entry))).as("backend")
}

func TestResolveAcceptsOnlyRealDirectoriesInsideOwnPaths(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		nas.UpdateDataset("tank/share", func(d *fakenas.Dataset) { d.Available = 4096 })
		f := startFacade(t, nas, allowResolve, allowDatasets("tank/share"))
		for directory, status := range map[string]int{
			"/": 403, "/mnt": 403, "/mnt/tank": 403, "/mnt/tank/media": 403, "/mnt/tank/share/.zfs": 403,
			"/mnt/tank/share/photos": 403, "/mnt/tank/share/out/secret": 403, "/mnt/tank/share/out/missing": 403,
			"/mnt/tank/share/out/..": 400, "/mnt/tank/share/../share": 400, "tank/share": 400,
			"/mnt/tank/share/readme.txt": 422, "/mnt/tank/share/missing": 422, "/mnt/tank/share/Projects\n": 422,
		} {
			f.resolvePath(directory).requireError(status, "")
		}
		f.resolvePath("/mnt/tank/share ").requireError(403, "white space")
		f.resolvePath("//mnt/tank/./share/Projects/").requireJSON(
			`{"path":"/mnt/tank/share/Projects","dataset":"tank/share","available":4096,"readonly":false,"locked":false}`)
	})
}

func TestResolveNeverListsAndIsNeverCached(t *testing.T) {
	const directory = "/mnt/tank/share/Projects"
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, allowResolve, cacheAll).with("Cache-Control", "max-stale")
		for range 2 {
			f.resolvePath(directory).requireOK()
			nas.SwapWithSymlink(directory, "/etc")
			f.resolvePath(directory).requireError(403, "symlink")
			nas.RestoreDirectory(directory)
		}
		require.Zero(t, nas.CallLog().Count[fakenas.Listdir])
		require.Equal(t, 1, countDatasetCalls(nas))

		f.listdir(directory).requireOK()
		nas.RemoveFile(directory)
		f.resolvePath(directory).requireError(422, "does not exist")
	})
}

// Both stats of the swapped directory see it as real, and the stats below it go through the link.
// The depth puts the two in different batches of stat calls.
func TestResolveNeverAcceptsDirectoryThatExistsOnlyOutside(t *testing.T) {
	const outside, directory = "/etc/a/b/c/d", swappedDirectory + "/a/b/c/d"
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		addFiles(nas,
			fakenas.File{Path: outside, Type: fakenas.Directory},
			fakenas.File{Path: swappedDirectory + "/a/b/c", Type: fakenas.Directory})
		var mu sync.Mutex
		onFilesystemCall(nas, func(c fakenas.Call) {
			mu.Lock()
			defer mu.Unlock()
			if c.Path == swappedDirectory {
				nas.SwapWithSymlink(swappedDirectory, "/etc")
			}
			if c.Path == swappedDirectory+"/a" && countStats(nas, c.Path)%2 == 0 { // in the second pass
				nas.RestoreDirectory(swappedDirectory)
			}
		})
		resolved := startFacade(t, nas, allowResolve).resolvePath(directory)
		require.Contains(t, []int{403, 503}, resolved.status, resolved.body)
	})
}

func countStats(nas *fakenas.NAS, directory string) int {
	return len(slices.DeleteFunc(nas.CallLog().Calls, func(c fakenas.Call) bool { return c.Path != directory }))
}

func TestResolveAcceptsBusyDirectoryInBusyParent(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		setBusyDirectories(nas, "/mnt/tank/share", "/mnt/tank/share/Projects")
		startFacade(t, nas, allowResolve).resolvePath("/mnt/tank/share/Projects").requireOK()
	})
}

func TestResolveNamesDatasetThatHoldsDirectory(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, _ *fakenas.NAS, r fakenas.Release) {
		fixture := fakenas.Sample()
		fixture.Datasets = append(fixture.Datasets,
			fakenas.Dataset{Name: "tank/share/team"},
			fakenas.Dataset{Name: "tank/share/safe", EncryptionRoot: "tank/share/safe", Locked: true},
			fakenas.Dataset{Name: "tank/library", Mountpoint: "/mnt/fast/library"},
			fakenas.Dataset{Name: "tank/external", Mountpoint: "/srv/external"},
			fakenas.Dataset{Name: "tank/first", Mountpoint: "/mnt/tank/twice"},
			fakenas.Dataset{Name: "tank/second", Mountpoint: "/mnt/tank/twice"},
			fakenas.Dataset{Name: "tank/old", Mountpoint: "/mnt/tank/current", EncryptionRoot: "tank/old", Locked: true},
			fakenas.Dataset{Name: "tank/APP", Hidden: true},
			fakenas.Dataset{Name: "tank/APP/visible"})
		nas := startNAS(t, r.Name, fixture)
		addFiles(nas,
			fakenas.File{Path: "/mnt/tank/library/left", Type: fakenas.Directory},
			fakenas.File{Path: "/mnt/tank/applications", Type: fakenas.Directory},
			fakenas.File{Path: "/mnt/tank/Apps", Type: fakenas.Directory},
			fakenas.File{Path: "/srv/external/data", Type: fakenas.Directory})
		f := startFacade(t, nas, allowResolve, cacheAll, allowPaths("/mnt", "/srv/external/data"))
		for directory, expected := range map[string]string{ // dataset, readonly, locked
			"/mnt":                                  "<nil> <nil> <nil>",
			"/mnt/tank":                             "tank false false",
			"/mnt/tank/applications":                "tank false false",
			"/mnt/tank/Apps":                        "tank false false",
			"/mnt/tank/apps/nextcloud/data/uploads": "tank/apps/nextcloud/data false false",
			"/mnt/tank/media/music":                 "tank/media/music true false",
			"/mnt/tank/share/TEAM":                  "tank/share/team false false",
			"/mnt/tank/share/SAFE":                  "tank/share/safe false true",
			"/mnt/tank/private/vault":               "tank/private/vault false true",
			"/mnt/tank/current":                     "tank/old false true",
			"/mnt/fast/library":                     "tank/library false false",
			"/mnt/tank/library/left":                "tank false false",
			"/srv/external/data":                    "tank/external false false",
			"/mnt/tank/twice":                       "<nil> <nil> <nil>",
			"/mnt/tank/APP":                         "<nil> <nil> <nil>",
			"/mnt/tank/APP/visible":                 "tank/APP/visible false false",
		} {
			resolved := f.resolvePath(directory).decodeResolvedPath()
			actual := fmt.Sprintf("%v %v %v", resolved["dataset"], resolved["readonly"], resolved["locked"])
			require.Equal(t, expected, actual, directory)
		}
	})
}

// TrueNAS sends no event for a lock, so the cached datasets are out of date.
func TestResolveNeverReportsStaleLock(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		f := startFacade(t, nas, allowResolve, cacheAll)
		f.get("pool/dataset").requireOK()
		for _, isLocked := range []bool{false, true} {
			nas.Change(func(s *fakenas.State) {
				isVault := func(d fakenas.Dataset) bool { return d.Name == "tank/private/vault" }
				s.Fixture.Datasets[slices.IndexFunc(s.Fixture.Datasets, isVault)].Locked = isLocked
			})
			waitUntil(t, "the lock is known", func() bool {
				locked := f.resolvePath("/mnt/tank/private/vault").decodeResolvedPath()["locked"]
				require.NotEqual(t, !isLocked, locked)
				return locked == isLocked
			})
		}
	})
}

func TestResolveShowsOnlyValuesThatScopeCouldRead(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		nas.CreateDataset(fakenas.Dataset{Name: "fast/secret", Mountpoint: "/mnt/tank/share/Projects/guest", Available: 1})
		f := startResolveClient(t, nas, "paths: [/mnt/tank/share/Projects]")
		f.resolvePath("/mnt/tank/share/Projects").requireJSON( // tank/share is only an ancestor of the scope
			`{"path":"/mnt/tank/share/Projects","dataset":"tank/share","available":null,"readonly":false,"locked":null}`)
		f.resolvePath("/mnt/tank/share/Projects/guest").requireJSON(
			`{"path":"/mnt/tank/share/Projects/guest","dataset":null,"available":null,"readonly":null,"locked":null}`)
	})
}

func TestResolveIsGrantedOnlyByName(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	startFacade(t, nas).resolvePath("/mnt/tank").requireError(401, "not exposed")
	file := clientsFile(writeFile(t, "clients:\n"+formatClientEntry("picker", "")))
	startFacade(t, nas, allowResolve, file).as("picker").resolvePath("/mnt/tank").requireError(403, "route")
	require.Zero(t, nas.CallLog().Count[fakenas.Stat])
	startResolveClient(t, nas, "datasets: [tank]").resolvePath("/mnt/tank").requireOK()
}
