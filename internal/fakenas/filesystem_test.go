package fakenas

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type statResult struct {
	Type         string  `json:"type"`
	Dev          int     `json:"dev"`
	Inode        int     `json:"inode"`
	Mtime        float64 `json:"mtime"`
	Ctime        float64 `json:"ctime"`
	IsMountPoint bool    `json:"is_mountpoint"`
}

func (n *testNAS) stat(path string) statResult {
	n.t.Helper()
	response := n.callREST("/filesystem/stat", path)
	require.Equal(n.t, http.StatusOK, response.status, string(response.body))
	return decode[statResult](n.t, response.body)
}

func (n *testNAS) listdir(path string) restResponse {
	return n.callREST("/filesystem/listdir", object{"path": path})
}

const (
	sharePath    = "/mnt/tank/share"
	projectsPath = sharePath + "/Projects"
)

func TestEachDatasetHasItsOwnDevice(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", Sample())
	pool, share, projects := nas.stat("/mnt/tank"), nas.stat(sharePath), nas.stat(projectsPath)
	require.NotEqual(t, pool.Dev, share.Dev)
	require.Equal(t, share.Dev, projects.Dev)
	require.NotEqual(t, share.Inode, projects.Inode)
	require.Equal(t, []bool{true, false}, []bool{share.IsMountPoint, projects.IsMountPoint})
	require.Equal(t, projects, nas.stat(sharePath+"/PROJECTS"), "the dataset ignores case")
}

func TestUnrelatedChangesKeepInodesAndTimes(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", Sample())
	share, projects := nas.stat(sharePath), nas.stat(projectsPath)
	nas.CreateDataset(Dataset{Name: "tank/new"})
	nas.DestroyDataset("tank/apps")
	created := nas.stat("/mnt/tank/new")
	nas.Change(func(s *State) { s.FullAdmin = true })
	nas.Change(func(s *State) { s.Fixture.Files = append(s.Fixture.Files, File{Path: "/mnt/fast/file", Type: Regular}) })
	require.Equal(t, []statResult{share, projects, created}, []statResult{nas.stat(sharePath), nas.stat(projectsPath), nas.stat("/mnt/tank/new")})
	require.Equal(t, http.StatusUnprocessableEntity, nas.listdir("/mnt/tank/apps").status)
}

func TestEntryChangesUpdateTimesOfParent(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", Sample())
	before := nas.stat(sharePath)
	for _, change := range []func(){
		func() {
			nas.Change(func(s *State) { s.Fixture.Files = append(s.Fixture.Files, File{Path: sharePath + "/a", Type: Regular}) })
		},
		func() { nas.Change(func(s *State) { s.Fixture.Files[len(s.Fixture.Files)-1].Path = sharePath + "/b" }) },
		func() { nas.Change(func(s *State) { s.Fixture.Files = Sample().Files }) },
		func() { nas.CreateDataset(Dataset{Name: "tank/share/c"}) },
		func() { nas.DestroyDataset("tank/share/c") },
		func() { nas.SwapWithSymlink(projectsPath, "/etc") },
		func() { nas.RestoreDirectory(projectsPath) },
	} {
		change()
		after := nas.stat(sharePath)
		require.Greater(t, after.Mtime, before.Mtime)
		require.Greater(t, after.Ctime, before.Ctime)
		require.Equal(t, before.Inode, after.Inode)
		before = after
	}
}

func TestRestoredDirectoryHasSameInodeAndNewCtime(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"13", "22.12", "24.10"} {
		nas := startNAS(t, name, Sample())
		before := nas.stat(projectsPath)
		nas.Change(func(s *State) {
			s.OnCall = func(c Call) {
				if c.Method == Listdir {
					nas.RestoreDirectory(projectsPath)
				}
			}
		})
		nas.SwapWithSymlink(projectsPath, "/etc")
		nas.Change(func(s *State) { s.Fixture.Files = append(s.Fixture.Files, File{Path: "/mnt/fast/file", Type: Regular}) })
		require.Equal(t, []string{"secret"}, listNames(t, nas.listdir(projectsPath).body))
		after := nas.stat(projectsPath)
		require.Greater(t, after.Ctime, before.Ctime)
		before.Ctime = after.Ctime
		require.Equal(t, before, after)
		require.Equal(t, []string{"plan.md"}, listNames(t, nas.listdir(projectsPath).body))
	}
}

func TestSymlinkThroughFileFailsListing(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", Fixture{Files: []File{{Path: "/mnt/d/file", Type: Regular}, {Path: "/mnt/d/link", Type: Symlink, Target: "file/x"}}})
	require.Contains(t, string(nas.listdir("/mnt/d").body), "[Errno 20] Not a directory")
}

func TestPathLimitCountsCharacters(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", Sample())
	longest := strings.Repeat("/é", maxPathLength/2)
	require.Contains(t, string(nas.listdir(longest).body), "does not exist")
	require.Contains(t, string(nas.listdir(longest+"x").body), "longer than 1024")
}

func TestGeneratedFilesAreListedInEveryEncoding(t *testing.T) {
	t.Parallel()
	const fileCount = 500
	nas := startNAS(t, "25.10", Fixture{Files: []File{
		{Path: "/mnt/only", Type: Directory, GeneratedFileCount: fileCount},
		{Path: "/mnt/mixed", Type: Directory, GeneratedFileCount: fileCount}, {Path: "/mnt/mixed/sub", Type: Directory},
	}})
	nas.Change(func(s *State) { s.FullAdmin = true })
	var generatedNames []string
	for i := range fileCount {
		generatedNames = append(generatedNames, fmt.Sprintf("IMG_%07d.jpg", i))
	}
	client := nas.logIn()
	for path, expected := range map[string][]string{"/mnt/only": generatedNames, "/mnt/mixed": slices.Concat([]string{"sub"}, generatedNames)} {
		overJSONRPC := marshal(client.requireResult(Listdir, path))
		require.Equal(t, expected, listNames(t, overJSONRPC))
		for _, disableCompression := range []bool{false, true} {
			nas.client.Transport.(*http.Transport).DisableCompression = disableCompression
			body := nas.callREST("/filesystem/listdir", object{"path": path}).body
			require.JSONEq(t, string(overJSONRPC), string(body))
			require.Equal(t, string(indent(body)), string(body))
		}
	}
	require.Len(t, client.requireResult(Listdir, "/mnt/mixed", [][]string{{"type", "=", "DIRECTORY"}}), 1)
	require.Equal(t, "FILE", nas.stat("/mnt/only/IMG_0000499.jpg").Type)
	client.requireError("not found", Stat, "/mnt/only/IMG_0000500.jpg")
}

func BenchmarkSwapAndRestore(b *testing.B) {
	nas := New(Releases[0], Sample(), true)
	for b.Loop() {
		nas.SwapWithSymlink(projectsPath, "/etc")
		nas.RestoreDirectory(projectsPath)
	}
}
