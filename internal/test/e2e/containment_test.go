package e2e

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

const (
	swappedDirectory = "/mnt/tank/share/drop"
	siblingDirectory = "/mnt/tank/share/sibling"
)

// containmentReleases include one that the facade cannot know.
var containmentReleases = append(slices.Clone(allReleases), "future")

func (f *facade) listSubdirectories(directory string) response {
	return f.do("POST", listdirPath, `{"path":`+jsonText(directory)+`,`+onlyDirectories+`}`)
}

func onListdirStep(nas *fakenas.NAS, step fakenas.ListdirStep, handler func()) {
	nas.Change(func(s *fakenas.State) {
		previous := s.OnListdirStep
		s.OnListdirStep = func(c fakenas.Call, current fakenas.ListdirStep) {
			if previous != nil {
				previous(c, current)
			}
			if current == step {
				handler()
			}
		}
	})
}

// flipInsideListings makes directory a symlink only while listdir opens and reads it.
func flipInsideListings(nas *fakenas.NAS, directory, target string) {
	onListdirStep(nas, fakenas.BeforeOpen, func() { nas.SwapWithSymlink(directory, target) })
	onListdirStep(nas, fakenas.BeforeRealPaths, func() { nas.RestoreDirectory(directory) })
	onFilesystemCall(nas, func(fakenas.Call) { nas.RestoreDirectory(directory) }) // a failed call skips the second step
}

func setBusyDirectories(nas *fakenas.NAS, directories ...string) {
	nas.Change(func(s *fakenas.State) { s.BusyDirectories = directories })
}

// newSwapFixture has a directory with the same layout as /etc, so that every stat below it succeeds.
func newSwapFixture() fakenas.Fixture {
	fixture := fakenas.Sample()
	fixture.Files = append(fixture.Files,
		fakenas.File{Path: swappedDirectory + "/secret/own", Type: fakenas.Regular},
		fakenas.File{Path: siblingDirectory, Type: fakenas.Directory})
	return fixture
}

func onFilesystemCall(nas *fakenas.NAS, handler func(fakenas.Call)) {
	nas.Change(func(s *fakenas.State) {
		s.OnCall = func(c fakenas.Call) {
			if c.Method == fakenas.Stat || c.Method == fakenas.Listdir {
				handler(c)
			}
		}
	})
}

func TestSingleSwapAfterAnyCallNeverShowsTarget(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, _ *fakenas.NAS, r fakenas.Release) {
		rejectedCount := 0
		for swapAfter := range int32(9) { // four stats, the listing, and four more
			nas := startNAS(t, r.Name, newSwapFixture())
			var callCount atomic.Int32
			onFilesystemCall(nas, func(fakenas.Call) {
				if callCount.Add(1) == swapAfter+1 {
					nas.SwapWithSymlink(swappedDirectory, "/etc")
				}
			})
			f := startFacade(t, nas)
			listing := f.listdir(swappedDirectory + "/secret")
			require.NotContains(t, listing.body, "shadow")
			if listing.status != 200 {
				listing.requireError(403, "symlink")
				rejectedCount++
			}
			f.stop()
		}
		require.NotZero(t, rejectedCount)
	})
}

func TestSwapAfterListingOfMissingChildIsDetected(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, _ *fakenas.NAS, r fakenas.Release) {
		nas := startNAS(t, r.Name, newSwapFixture())
		f := startFacade(t, nas, cacheAll)
		f.listdir(swappedDirectory+"/nothing").requireError(422, "does not exist")
		nas.SwapWithSymlink(swappedDirectory, "/etc")
		f.listdir(swappedDirectory).requireError(403, "symlink")
	})
}

// The link exists only while listdir runs, so every stat sees a real directory. A change just before
// the request can hide the flip in the whole-second ctime of the parent or of the directory.
func TestLinkFlippedAroundListingNeverShowsTarget(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, _ *fakenas.NAS, r fakenas.Release) {
		for _, changedEntry := range []string{"/mnt/tank/media", siblingDirectory, swappedDirectory + "/secret", swappedDirectory} {
			nas := startNAS(t, r.Name, newSwapFixture())
			f := startFacade(t, nas)
			var mu sync.Mutex
			statCount, isBefore := 0, true
			onFilesystemCall(nas, func(c fakenas.Call) {
				mu.Lock()
				defer mu.Unlock()
				if c.Method == fakenas.Listdir {
					nas.RestoreDirectory(swappedDirectory)
				} else if statCount++; statCount%3 == 0 {
					if isBefore {
						nas.SwapWithSymlink(swappedDirectory, "/etc/secret")
					}
					isBefore = !isBefore
				}
			})
			renameAndRestore(nas, changedEntry)
			listing := f.listdir(swappedDirectory)
			require.NotContains(t, listing.body, "shadow", changedEntry)
			require.Contains(t, []int{403, 503}, listing.status, listing.body)
			f.stop()
		}
	})
}

// renameAndRestore changes the ctime of each directory and of its parent.
func renameAndRestore(nas *fakenas.NAS, directories ...string) {
	for _, directory := range directories {
		nas.SwapWithSymlink(directory, "/mnt")
		nas.RestoreDirectory(directory)
	}
}

func TestOversizedListingInBusyDirectoryIsFetchedOnce(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, _ *fakenas.NAS, r fakenas.Release) {
		fixture := newSwapFixture()
		fixture.Files = append(fixture.Files,
			fakenas.File{Path: "/mnt/tank/share/large", Type: fakenas.Directory, GeneratedFileCount: 10_000},
			fakenas.File{Path: "/mnt/tank/share/large/child", Type: fakenas.Directory})
		nas := startNAS(t, r.Name, fixture)
		onFilesystemCall(nas, func(c fakenas.Call) {
			if c.Method == fakenas.Listdir {
				renameAndRestore(nas, siblingDirectory, "/mnt/tank/share/large/child")
			}
		})
		f := startFacade(t, nas, func(s *app.Settings) { s.CacheSize = "1MiB" })
		for range 2 {
			f.listdir("/mnt/tank/share/large").requireError(422, "--cache.size")
		}
		require.Equal(t, 1, nas.CallLog().Count[fakenas.Listdir])
	})
}

func TestDetectedSwapBlocksNoOtherListing(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.04", newSwapFixture())
	swap := sync.OnceFunc(func() { nas.SwapWithSymlink(swappedDirectory, "/etc") })
	onFilesystemCall(nas, func(c fakenas.Call) {
		if c.Path == swappedDirectory {
			swap()
		}
	})
	f := startFacade(t, nas, cacheAll)
	f.listdir("/mnt/tank").requireOK()
	f.listdir(swappedDirectory).requireError(403, "symlink")
	f.waitForLog("replaced by a symlink")
	f.listdir("/mnt/tank/media").requireOK()
	f.listdir("/mnt/tank").requireOK()
	f.get("pool").requireOK()
	nas.RestoreDirectory(swappedDirectory)
	waitUntil(t, "the restored directory is listed", func() bool { return f.listdir(swappedDirectory).status == 200 })
}

func TestMissingDeepPathCostsFewCalls(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		startFacade(t, nas).listdir("/mnt/tank/apps/nextcloud/data/uploads"+strings.Repeat("/a", 58)).requireError(422, "does not exist")
		count := nas.CallLog().Count
		require.LessOrEqual(t, count[fakenas.Stat]+count[fakenas.Listdir], 10)
	})
}

func TestListingFailsWhenCheckCannotBeMade(t *testing.T) {
	t.Parallel()
	fixture := fakenas.Sample()
	fixture.Recorded = map[string][]byte{"/mnt/fast": []byte(`[{"name":"x","type":"FILE"}]`)}
	startFacade(t, startNAS(t, "24.10", fixture)).listdir("/mnt/fast").requireError(502, "not the expected JSON")

	for _, stat := range []string{`[]`, `{}`, `null`, `{"type":"OTHER","mode":16877,"ctime":1}`, `{"type":"DIRECTORY"}`} {
		fixture.Recorded = map[string][]byte{fakenas.Stat: []byte(stat)}
		require.Contains(t, []int{422, 502}, startFacade(t, startNAS(t, "24.10", fixture)).listdir("/mnt/tank").status, stat)
	}

	nas := startNAS(t, "22.12", fakenas.Sample())
	nas.Change(func(s *fakenas.State) {
		s.Allowlist = []string{"GET /pool", "GET /pool/dataset", "POST /filesystem/listdir"}
	})
	f := startFacade(t, nas)
	f.listdir("/mnt/tank").requireError(502, "may not call "+fakenas.Stat)
	f.waitForLog("POST /filesystem/stat")
	require.Zero(t, nas.CallLog().Count[fakenas.Listdir])
}

func TestLinkFlippedInsideListingNeverShowsTarget(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		addFiles(nas, fakenas.File{Path: swappedDirectory + "/secret/own", Type: fakenas.Regular})
		flipInsideListings(nas, swappedDirectory, "/etc")
		listing := startFacade(t, nas, allowPaths("/mnt/tank/share")).listdir(swappedDirectory + "/secret")
		require.NotContains(t, listing.body, "shadow")
		if listing.body != "[]" { // 22.12 and 24.04 omit the entries that their path no longer leads to
			require.Contains(t, []int{403, 503}, listing.status, listing.body)
		}
	})
}

// A share's users can write to its root, so that root is the parent in the first ctime comparison.
func TestLinkFlippedBelowRootOutsideMntNeverShowsTarget(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		addFiles(nas, fakenas.File{Path: "/srv/share/drop/shadow", Type: fakenas.Regular})
		flipInsideListings(nas, "/srv/share/drop", "/etc/secret")
		listing := startFacade(t, nas, allowPaths("/srv/share")).listdir("/srv/share/drop")
		require.Contains(t, []int{403, 503}, listing.status, listing.body)
	})
}

// The target is read while the link points outside the scope, and realpath after the link has changed.
func TestSymlinkChangedDuringListingNeverShowsTarget(t *testing.T) {
	const link, nextLink = swappedDirectory + "/link", swappedDirectory + "/next"
	changes := map[string]func(*fakenas.NAS){
		"removed":  func(nas *fakenas.NAS) { nas.RemoveFile(link) },
		"replaced": func(nas *fakenas.NAS) { nas.RenameFile(nextLink, link) },
	}
	// Up to 27, a replacement at the right moment can succeed; see docs/containment.md.
	for name, releases := range map[string][]string{"removed": containmentReleases, "replaced": {"28", "future"}} {
		t.Run(name, func(t *testing.T) {
			forReleases(t, releases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
				addFiles(nas,
					fakenas.File{Path: swappedDirectory + "/own", Type: fakenas.Regular},
					fakenas.File{Path: link, Type: fakenas.Symlink, Target: "/etc/secret/shadow"},
					fakenas.File{Path: nextLink, Type: fakenas.Symlink, Target: "own"})
				onListdirStep(nas, fakenas.BeforeRealPaths, sync.OnceFunc(func() { changes[name](nas) }))
				require.NotContains(t, startFacade(t, nas).listdir(swappedDirectory).requireOK().body, `"size":987`)
			})
		})
	}
}

func TestEntryChangedDuringListingIsNoSymlink(t *testing.T) {
	const directory, file = "/mnt/tank/apps/gitea/build", "/mnt/tank/apps/gitea/build/a.tmp"
	forReleases(t, containmentReleases, func(t *testing.T, _ *fakenas.NAS, r fakenas.Release) {
		for name, change := range map[string]func(*fakenas.NAS){
			"deleted": func(nas *fakenas.NAS) { nas.RemoveFile(file) },
			"renamed": func(nas *fakenas.NAS) { nas.RenameFile(file, directory+"/a.o") },
			"moved":   func(nas *fakenas.NAS) { nas.RenameFile(file, "/mnt/tank/app/secret") },
		} {
			nas := startNAS(t, r.Name, fakenas.Sample())
			addFiles(nas,
				fakenas.File{Path: file, Type: fakenas.Regular},
				fakenas.File{Path: directory + "/main.c", Type: fakenas.Regular})
			onListdirStep(nas, fakenas.BeforeRealPaths, sync.OnceFunc(func() { change(nas) }))
			f := startFacade(t, nas, allowDatasets("tank/apps"))
			listing := f.listdir(directory).requireSchema("DirectoryEntry")
			require.Contains(t, listing.names(), "main.c", name)
			for _, entry := range listing.list() {
				require.Contains(t, []any{entry["path"], nil}, entry["realpath"], name)
			}
			f.listdir("/mnt/tank/apps").requireOK()
			require.NotContains(t, f.log.String(), "symlink", name)
			f.stop()
		}
	})
}

func TestChangingEntriesProveThePathOfABusyDirectory(t *testing.T) {
	const listing = `[
		{"name":"main.c","path":"/mnt/tank/build/main.c","realpath":"/mnt/tank/build/main.c","type":"FILE","xattrs":[]},
		{"name":"a.tmp","path":"/mnt/tank/build/a.tmp","realpath":"/mnt/tank/build/a.tmp (deleted)","type":"FILE","xattrs":[]},
		{"name":"b.tmp","path":"/mnt/tank/build/b.tmp","realpath":"/mnt/tank/build/b.o","type":"FILE","xattrs":[]}]`
	forReleases(t, []string{"24.10", "25.04", "25.10", "26", "27"}, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		nas.Change(func(s *fakenas.State) { s.Fixture.Recorded = map[string][]byte{"/mnt/tank/build": []byte(listing)} })
		setBusyDirectories(nas, "/mnt/tank", "/mnt/tank/build")
		require.Equal(t, []string{"main.c", "a.tmp", "b.tmp"}, startFacade(t, nas).listdir("/mnt/tank/build").names())
	})
}

func TestNameIsListedInAnyNormalizationForm(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		const composed, decomposed = "/mnt/tank/mac/B\u00fccher", "/mnt/tank/mac/Bu\u0308cher"
		nas.CreateDataset(fakenas.Dataset{Name: "tank/mac", FormD: true})
		addFiles(nas, fakenas.File{Path: decomposed + "/index", Type: fakenas.Regular, Size: 12})
		f := startFacade(t, nas)
		for _, directory := range []string{composed, decomposed} {
			f.do("POST", listdirPath+"?select=size,realpath", pathBody(directory)).
				requireJSON(`[{"size":12,"realpath":"` + directory + `/index"}]`)
		}
	})
}

func TestCheckNamesStoredSpellingOfRoot(t *testing.T) {
	forReleases(t, []string{"24.04", "27", "28"}, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		nas.CreateDataset(fakenas.Dataset{Name: "tank/mac", FormD: true})
		addFiles(nas, fakenas.File{Path: "/mnt/tank/mac/Bu\u0308cher/index", Type: fakenas.Directory})
		for root, spelling := range map[string]string{
			"/mnt/tank/mac/B\u00fccher": `Bu\u0308cher"`, "/mnt/tank/share/projects": `Projects"`,
		} {
			requireCheckFailure(t, settingsFor(nas, allowPaths(root)), "FAIL +scope .*differs in .*"+regexp.QuoteMeta(spelling))
		}
	})
}

func TestBusyDirectoryWithoutSubdirectoriesIsEmpty(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		setBusyDirectories(nas, "/mnt/tank/share", "/mnt/tank/share/Projects")
		startFacade(t, nas).listSubdirectories("/mnt/tank/share/Projects").requireJSON(`[]`)
	})
}

func TestBusyDirectoryNeedsRealpathOrUnchangedParent(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, r fakenas.Release) {
		f := startFacade(t, nas, cacheNothing)
		setBusyDirectories(nas, "/mnt/tank/share/Projects")
		require.Equal(t, []string{"plan.md"}, f.listdir("/mnt/tank/share/Projects").names())

		setBusyDirectories(nas, "/mnt/tank/share", "/mnt/tank/share/Projects")
		listing := f.listdir("/mnt/tank/share/Projects")
		if r.ResolvesAll && !r.RealPathFromText {
			listing.requireOK()
		} else {
			listing.requireError(503, "kept changing")
			require.NotEmpty(t, listing.header.Get("Retry-After"))
		}
	})
}

// The wait for a ctime's tick is tested with a fake clock in package resource.
func TestClockOffsetOfNASChangesNoResult(t *testing.T) {
	forReleases(t, []string{"13", "24.04", "28"}, func(t *testing.T, _ *fakenas.NAS, r fakenas.Release) {
		for _, offset := range []time.Duration{2 * time.Hour, -2 * time.Hour} {
			nas := startNAS(t, r.Name, fakenas.Sample())
			nas.Change(func(s *fakenas.State) { s.ClockOffset = offset })
			f := startFacade(t, nas, cacheNothing)
			nas.CreateFile(fakenas.File{Path: swappedDirectory + "/shadow", Type: fakenas.Regular})
			require.Equal(t, []string{"shadow"}, f.listdir(swappedDirectory).names())

			flipInsideListings(nas, swappedDirectory, "/etc/secret")
			renameAndRestore(nas, swappedDirectory)
			f.listdir(swappedDirectory).requireError(503, "kept changing")
			f.stop()
		}
	})
}

func (a response) requireShortBackoff() {
	a.t.Helper()
	a.requireError(504, "TrueNAS")
	seconds, err := strconv.Atoi(a.header.Get("Retry-After"))
	require.NoError(a.t, err)
	require.LessOrEqual(a.t, seconds, 5)
}

func TestTimeoutStartsShortBackoff(t *testing.T) {
	const directory = "/mnt/tank/fifo"
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		addFiles(nas, fakenas.File{Path: directory + "/pipe", Type: fakenas.FIFO})
		f := startFacade(t, nas, func(s *app.Settings) { s.Timeout = 3 * time.Second })
		for range 2 {
			f.listdir(directory).requireShortBackoff()
		}
		require.Equal(t, 1, nas.CallLog().Count[fakenas.Listdir])
		f.listSubdirectories(directory).requireJSON(`[]`)
		nas.RemoveFile(directory + "/pipe")
		waitUntil(t, "the backoff has ended", func() bool { return f.listdir(directory).status == 200 })
	})
}

// Without the restart, the second timeout would double the delay.
func TestRestartOfNASResetsBackoff(t *testing.T) {
	const directory = "/mnt/tank/fifo"
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		addFiles(nas, fakenas.File{Path: directory + "/pipe", Type: fakenas.FIFO})
		f := startFacade(t, nas, cacheNothing, func(s *app.Settings) { s.Timeout = 3 * time.Second })
		f.listdir(directory).requireShortBackoff()
		nas.Stop()
		f.waitForStatus("pool", 502)
		require.NoError(t, nas.Start())
		f.waitForStatus("pool", 200)
		waitUntil(t, "the listing is repeated", func() bool {
			f.listdir(directory).requireShortBackoff()
			return nas.CallLog().Count[fakenas.Listdir] == 2
		})
	})
}

func TestHungFullListingsDelayNoOtherKindFromSameAddress(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		const hungCount = 6
		f := startFacade(t, nas, allowResolve)
		for index := range hungCount {
			addFiles(nas, fakenas.File{Path: fmt.Sprint("/mnt/tank/hung", index), Type: fakenas.Directory})
		}
		releaseCalls := blockCalls(t, nas, func(c fakenas.Call) bool {
			return c.Method == fakenas.Listdir && len(c.Filters) == 0
		})
		var waits []func() response
		for index := range hungCount {
			waits = append(waits, f.sendAsync("POST", listdirPath, pathBody(fmt.Sprint("/mnt/tank/hung", index))))
		}
		waitUntil(t, "all listings hang", func() bool { return nas.CallLog().Count[fakenas.Listdir] == hungCount })
		require.Contains(t, f.listSubdirectories("/mnt/tank/media").names(), "photos")
		f.resolvePath("/mnt/tank/media").requireOK()
		releaseCalls()
		for _, wait := range waits {
			wait().requireOK() // so none had timed out
		}
	})
}

func TestDatasetMountedElsewhereIsReported(t *testing.T) {
	const mountpoint = "/mnt/fast/library"
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		nas.CreateDataset(fakenas.Dataset{Name: "tank/library", Mountpoint: mountpoint})
		newSettings := func(lines string) app.Settings {
			entry := formatClientEntry("reader", "    datasets: [tank/library, tank/app]\n"+lines)
			return settingsFor(nas, clientsFile(writeFile(t, "clients:\n"+entry)))
		}
		const pathsLine = `paths: ["/mnt/fast/library", "/mnt/tank/app"]`
		requireCheckFailure(t, newSettings(""),
			`FAIL +scope +client reader: .*mounted at "`+mountpoint+`".*`+regexp.QuoteMeta(pathsLine))
		startFacadeWith(t, newSettings("")).waitForLog(strings.Trim(jsonText(pathsLine), `"`))
		requireCheckFailure(t, settingsFor(nas, allowDatasets("tank/library")), "FAIL +scope .*--allow.paths="+mountpoint)

		for _, lines := range []string{"    routes: [pool/dataset]\n", "    paths: [/mnt/tank/app]\n", "    " + pathsLine + "\n"} {
			output, err := runCheck(t, newSettings(lines))
			require.NoError(t, err, output)
		}
		reader := startFacadeWith(t, newSettings("    "+pathsLine+"\n")).as("reader")
		require.Equal(t, []string{path.Base(mountpoint)}, reader.listdir(path.Dir(mountpoint)).names())
		reader.listdir(mountpoint).requireOK()
	})
}
