package e2e

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

const (
	swappedDirectory = "/mnt/tank/share/drop"
	siblingDirectory = "/mnt/tank/share/sibling"
)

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
	forReleases(t, allReleases, func(t *testing.T, _ *fakenas.NAS, r fakenas.Release) {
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
	forReleases(t, allReleases, func(t *testing.T, _ *fakenas.NAS, r fakenas.Release) {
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
	forReleases(t, allReleases, func(t *testing.T, _ *fakenas.NAS, r fakenas.Release) {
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

	for _, stat := range []string{`[]`, `{}`, `null`, `{"type":"OTHER","mode":16877}`} {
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
