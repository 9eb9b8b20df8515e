package fakenas

import (
	"net/http"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func forReleases(t *testing.T, test func(*testing.T, Release)) {
	t.Parallel()
	for _, release := range Releases {
		t.Run(release.Name, func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}

// execute bypasses the protocols, which differ between the releases.
func execute(t *testing.T, nas *NAS, c Call) result {
	return nas.execute(t.Context(), c, nas.currentState(), rights{}, compact)
}

// listRealPaths returns each entry's realpath by its name.
func listRealPaths(t *testing.T, nas *NAS, directory string) map[string]string {
	t.Helper()
	r := execute(t, nas, Call{Method: Listdir, Path: directory})
	require.Nil(t, r.err)
	realPaths := map[string]string{}
	for _, entry := range decode[[]object](t, r.body) {
		realPaths[entry["name"].(string)] = entry["realpath"].(string)
	}
	return realPaths
}

func statFields(t *testing.T, nas *NAS, filePath string) object {
	t.Helper()
	r := execute(t, nas, Call{Method: Stat, Path: filePath})
	require.Nil(t, r.err)
	return decode[object](t, r.body)
}

func onListdirSteps(nas *NAS, actions map[ListdirStep]func()) {
	nas.Change(func(s *State) {
		s.OnListdirStep = func(_ Call, step ListdirStep) {
			if action := actions[step]; action != nil {
				action()
			}
		}
	})
}

var ownListing = map[string]string{"plan.md": projectsPath + "/plan.md"}

func TestSwapInsideOneListingLeaksOn28(t *testing.T) {
	forReleases(t, func(t *testing.T, release Release) {
		nas := New(release, Sample(), true)
		onListdirSteps(nas, map[ListdirStep]func(){
			BeforeOpen:      func() { nas.SwapWithSymlink(projectsPath, "/etc") },
			BeforeRealPaths: func() { nas.RestoreDirectory(projectsPath) },
		})
		switch release.Name {
		case "13", "28":
			require.Equal(t, map[string]string{"secret": projectsPath + "/secret"}, listRealPaths(t, nas, projectsPath))
		case "22.12", "24.04":
			require.Empty(t, listRealPaths(t, nas, projectsPath), "each name is looked up again by its path")
		case "26", "27":
			require.Contains(t, execute(t, nas, Call{Method: Listdir, Path: projectsPath}).err.message, "[Errno 40]")
		default:
			require.Equal(t, map[string]string{"secret": "/etc/secret"}, listRealPaths(t, nas, projectsPath))
		}
		onListdirSteps(nas, nil)
		nas.RestoreDirectory(projectsPath)
		require.Equal(t, ownListing, listRealPaths(t, nas, projectsPath))
	})
}

func TestContinuouslyFlippingLinkLeaksOn28(t *testing.T) {
	t.Parallel()
	nas := New(FutureRelease, Sample(), true)
	nas.SetLatency(Latency{Fixed: time.Millisecond})
	var flipper sync.WaitGroup
	t.Cleanup(flipper.Wait)
	flipper.Go(func() {
		for t.Context().Err() == nil {
			nas.SwapWithSymlink(projectsPath, "/etc")
			time.Sleep(100 * time.Microsecond)
			nas.RestoreDirectory(projectsPath)
			time.Sleep(100 * time.Microsecond)
		}
	})
	for range 10_000 {
		r := execute(t, nas, Call{Method: Listdir, Path: projectsPath})
		if r.err == nil && decode[[]object](t, r.body)[0]["realpath"] == projectsPath+"/secret" {
			return
		}
	}
	t.Fatal("no listing had an entry of /etc with a realpath inside the requested directory")
}

func TestSymlinkCheckOn28DependsOnSelect(t *testing.T) {
	t.Parallel()
	nas, link := New(FutureRelease, Sample(), true), sharePath+"/out"
	require.Equal(t, eloop, execute(t, nas, Call{Method: Listdir, Path: link}).err.errno)
	followed := execute(t, nas, Call{Method: Listdir, Path: link, Options: Options{Select: []string{"name"}}})
	require.Equal(t, []string{"secret"}, listNames(t, followed.body))
}

func TestEntriesThatChangeDuringListing(t *testing.T) {
	forReleases(t, func(t *testing.T, release Release) {
		const build = "/mnt/tank/build"
		nas, unchanged := New(release, Sample(), true), map[string]string{}
		for _, name := range []string{"main.c", "a.tmp", "b.tmp", "c.tmp"} {
			unchanged[name] = path.Join(build, name)
			nas.CreateFile(File{Path: unchanged[name], Type: Regular})
		}
		onListdirSteps(nas, map[ListdirStep]func(){BeforeRealPaths: sync.OnceFunc(func() {
			nas.RemoveFile(build + "/a.tmp")
			nas.RenameFile(build+"/b.tmp", build+"/b.o")
			nas.RenameFile(build+"/c.tmp", "/mnt/tank/c")
		})})
		expected := map[string]string{
			"main.c": build + "/main.c", "a.tmp": build + "/a.tmp (deleted)", "b.tmp": build + "/b.o", "c.tmp": "/mnt/tank/c",
		}
		switch release.Name {
		case "13", "28":
			expected = unchanged
		case "22.12", "24.04":
			expected = map[string]string{"main.c": build + "/main.c"}
		}
		require.Equal(t, expected, listRealPaths(t, nas, build))
		expected = map[string]string{"main.c": build + "/main.c", "b.o": build + "/b.o"}
		require.Equal(t, expected, listRealPaths(t, nas, build), "the mixed result is not cached")
		nas.Change(func(s *State) { s.Fixture.Files = append(s.Fixture.Files, File{Path: "/x", Type: Regular}) })
		require.Equal(t, expected, listRealPaths(t, nas, build), "the fixture has the changes")
	})
}

func TestDescriptorPathFollowsSwappedDirectory(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", Sample()).NAS
	onListdirSteps(nas, map[ListdirStep]func(){BeforeRealPaths: func() { nas.SwapWithSymlink(projectsPath, "/etc") }})
	require.Equal(t, projectsPath+".moved/plan.md", listRealPaths(t, nas, projectsPath)["plan.md"])
}

func TestRemovingLastFileKeepsImpliedDirectory(t *testing.T) {
	t.Parallel()
	nas := New(FutureRelease, Sample(), true)
	nas.RemoveFile(projectsPath + "/plan.md")
	nas.Change(func(s *State) { s.Fixture.Files = append(s.Fixture.Files, File{Path: "/x", Type: Regular}) })
	require.Empty(t, listRealPaths(t, nas, projectsPath))
}

func TestOnlyDescriptorShowsStoredSpelling(t *testing.T) {
	forReleases(t, func(t *testing.T, release Release) {
		const composed, decomposed = "/mnt/p/B\u00fccher", "/mnt/p/Bu\u0308cher"
		files := []File{{Path: decomposed + "/a", Type: Regular}}
		nas := New(release, Fixture{Datasets: []Dataset{{Name: "p", FormD: true}}, Files: files}, true)
		expected := choose(release.isAtLeast(v2410) && release.Name != "28", decomposed, composed)
		require.Equal(t, expected+"/a", listRealPaths(t, nas, composed)["a"])
		require.Contains(t, listRealPaths(t, nas, "/mnt/p"), path.Base(decomposed))

		nas = New(release, Fixture{Datasets: []Dataset{{Name: "p"}}, Files: files}, true)
		require.Equal(t, enoent, execute(t, nas, Call{Method: Listdir, Path: composed}).err.errno)
	})
}

func TestClockOffsetAppliesToLaterChanges(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.04", Sample())
	untouched := nas.stat(sharePath)
	for _, offset := range []time.Duration{2 * time.Hour, -2 * time.Hour} {
		nas.Change(func(s *State) { s.ClockOffset = offset })
		nas.CreateFile(File{Path: projectsPath + "/" + offset.String(), Type: Regular})
		expected := time.Now().Add(offset)
		require.WithinDuration(t, expected, time.Unix(int64(nas.stat(projectsPath).Ctime), 0), time.Hour)
		require.WithinDuration(t, expected, must(http.ParseTime(nas.listdir(sharePath).header.Get("Date"))), time.Hour)
	}
	require.Equal(t, untouched, nas.stat(sharePath))
}

func TestBusyDirectoryHasNewCtimeInEachCall(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", Sample())
	nas.Change(func(s *State) { s.BusyDirectories = []string{projectsPath} })
	require.Less(t, nas.stat(projectsPath).Ctime, nas.stat(projectsPath).Ctime)
	require.Equal(t, nas.stat(sharePath), nas.stat(sharePath))
}

func TestLineBreakInPathIsValidationErrorOn28(t *testing.T) {
	forReleases(t, func(t *testing.T, release Release) {
		for _, name := range []string{"a\nb", "a\rb"} {
			nas := New(release, Fixture{Files: []File{{Path: "/mnt/p/" + name, Type: Directory}}}, true)
			require.Contains(t, listRealPaths(t, nas, "/mnt/p"), name)
			for _, method := range []string{Stat, Listdir} {
				err := execute(t, nas, Call{Method: method, Path: "/mnt/p/" + name}).err
				require.Equal(t, release.Name == "28", err != nil && err.formatJSONRPC()["code"] == -32602, err)
			}
		}
	})
}

func TestDatasetHasDirectoryOnlyAtItsMountpoint(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", Fixture{Datasets: []Dataset{
		{Name: "p"}, {Name: "p/a", Mountpoint: "/mnt/other/a"},
		{Name: "p/b", Mountpoint: "legacy"}, {Name: "p/c", Mountpoint: "none"},
	}})
	var mountpoints []any
	for _, dataset := range decode[[]object](t, nas.callREST("/pool/dataset", nil).body) {
		mountpoints = append(mountpoints, dataset["mountpoint"])
	}
	require.Equal(t, []any{"/mnt/p", "/mnt/other/a", "legacy", "none"}, mountpoints)
	require.Empty(t, listRealPaths(t, nas.NAS, "/mnt/p"))
	require.True(t, nas.stat("/mnt/other/a").IsMountPoint)
	nas.DestroyDataset("p/a")
	require.Empty(t, listRealPaths(t, nas.NAS, "/mnt/other"))
}

func TestLockedDatasetHasEmptyImmutableDirectory(t *testing.T) {
	t.Parallel()
	const vault = "/mnt/tank/private/vault"
	fixture := Sample()
	fixture.Files = append(fixture.Files, File{Path: vault + "/will", Type: Regular})
	nas := New(FutureRelease, fixture, true)
	require.Empty(t, listRealPaths(t, nas, vault))
	require.Equal(t, []any{"IMMUTABLE"}, statFields(t, nas, vault)["attributes"])
	nas.UpdateDataset("tank/private/vault", func(d *Dataset) { d.Locked = false })
	require.Contains(t, listRealPaths(t, nas, vault), "will")
	require.Equal(t, []any{"MOUNT_ROOT"}, statFields(t, nas, vault)["attributes"])
}

func TestReadOnlyDatasetHasAttributeFrom27(t *testing.T) {
	forReleases(t, func(t *testing.T, release Release) {
		nas := New(release, Sample(), true)
		nas.CreateFile(File{Path: "/mnt/tank/media/music/song", Type: Regular})
		attributes, _ := statFields(t, nas, "/mnt/tank/media/music/song")["attributes"].([]any)
		require.Equal(t, release.isAtLeast(v27), slices.Contains(attributes, "RDONLY"))
	})
}

func TestAppDataIsHiddenPerRelease(t *testing.T) {
	forReleases(t, func(t *testing.T, release Release) {
		const legacyApps = "/mnt/tank/ix-applications"
		nas := New(release, Sample(), true)
		nas.CreateFile(File{Path: legacyApps, Type: Directory})
		require.Equal(t, !release.isAtLeast(v2410), listRealPaths(t, nas, "/mnt")[".ix-apps"] != "")
		require.Contains(t, listRealPaths(t, nas, "/mnt/.ix-apps"), "secret.yaml")
		isRefused := release.Name == "22.12" || release.Name == "24.04"
		require.Equal(t, isRefused, listRealPaths(t, nas, "/mnt/tank")["ix-applications"] == "")
		require.Equal(t, isRefused, execute(t, nas, Call{Method: Listdir, Path: legacyApps}).err != nil)
	})
}

func TestStatResolvesInnerSymlinkFrom27(t *testing.T) {
	forReleases(t, func(t *testing.T, release Release) {
		nas := New(release, Sample(), true)
		var expectedFinal, expectedInner any
		if !release.isCORE() {
			expectedFinal, expectedInner = "/etc", choose(release.isAtLeast(v27), "/etc", sharePath+"/out")+"/secret"
		}
		require.Equal(t, expectedFinal, statFields(t, nas, sharePath+"/out")["realpath"])
		require.Equal(t, expectedInner, statFields(t, nas, sharePath+"/out/secret")["realpath"])
	})
}
