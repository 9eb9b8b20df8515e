package e2e

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/api"
	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/server"
)

func allowPaths(paths ...string) option { return func(s *app.Settings) { s.Allow.Paths = paths } }

func addFiles(nas *fakenas.NAS, files ...fakenas.File) {
	nas.Change(func(s *fakenas.State) { s.Fixture.Files = append(s.Fixture.Files, files...) })
}

func TestListdirStaysInsideItsRoots(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, r fakenas.Release) {
		f := startFacade(t, nas)
		statuses := map[string]int{
			"/": 403, "/etc": 403, "/mntx": 403, "/mnt/..": 403, "/mnt/tank/../../etc": 403, "/MNT": 403,
			"/mnt/tank/.zfs": 403, "/mnt/tank/.zfs/snapshot": 403,
			"/mnt/tank/share/out": 403, "/mnt/tank/share/photos": 403,
			"/mnt/tank/share/out/secret": 403, "/mnt/tank/share/out/missing": 403, // whether it exists is not told
			"/mnt/tank/share/OUT": 403, "/mnt/tank/share/OUT/secret": 403, "/mnt/tank/share/.ZFS": 403, "/mnt/.ix-apps": 403,
			"/mnt/tank/missing": 422, "/mnt/missing/deeper": 422, "/mnt/tank/share/readme.txt": 422, "/mnt/tank/share/readme.txt/x": 422,
		}
		for dir, status := range statuses {
			f.listdir(dir).requireError(status, "")
		}
		require.Zero(t, nas.CallLog().Count[fakenas.Listdir])
		if r.ResolvesAll && !r.RealPathFromText {
			f.listdir("/mnt/tank/share/projects").requireError(422, `letter case from the directory's name, "/mnt/tank/share/Projects"`)
		}
		require.JSONEq(t, `{"message":"Directory /mnt/tank/missing does not exist","errno":2}`, f.listdir("/mnt/tank/missing").body)
		require.JSONEq(t, `{"message":"Path /mnt/tank/share/readme.txt is not a directory","errno":20}`, f.listdir("/mnt/tank/share/readme.txt").body)
		f.listdir("/mnt/tank\n").requireError(422, "white space")

		clean := f.listdir("/mnt/tank/media").requireOK().body
		for _, dir := range []string{"/mnt/tank/media/", "//mnt//tank/./media//", "/mnt/tank/share/../media"} {
			require.Equal(t, clean, f.listdir(dir).body, dir)
		}
	})
}

func TestSymlinkShowsOnlyARealpathInScope(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		addFiles(nas,
			fakenas.File{Path: "/mnt/tank/share/apps", Type: fakenas.Symlink, Target: "/mnt/.ix-apps/secret.yaml"},
			fakenas.File{Path: "/mnt/tank/share/past", Type: fakenas.Symlink, Target: "/mnt/tank/.zfs"})
		links := startFacade(t, nas).do("POST", listdirPath, `{"path":"/mnt/tank/share","filters":[["type","=","SYMLINK"]]}`).requireSchema("DirectoryEntry").list()
		require.GreaterOrEqual(t, len(links), 4)
		for _, link := range links {
			if link["name"] == "photos" {
				require.Equal(t, "/mnt/tank/media/photos", link["realpath"])
				delete(link, "realpath")
			}
			for field, value := range link {
				require.Equal(t, field != "name" && field != "path" && field != "type", value == nil, "%s of %s", field, link["name"])
			}
		}
	})
}

func TestEntriesThatCannotBeListedByNameAreOmitted(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		addFiles(nas,
			fakenas.File{Path: "/mnt/tank/copy/.zfs", Type: fakenas.Directory},
			fakenas.File{Path: "/mnt/tank/copy/.config", Type: fakenas.Directory})
		f := startFacade(t, nas)
		require.ElementsMatch(t, []string{"tank", "fast"}, f.listdir("/mnt").names())
		require.Equal(t, []string{".config"}, f.listSubdirectories("/mnt/tank/copy").names())
		f.do("POST", listdirPath, `{"path":"/mnt/tank/copy","options":{"count":true}}`).requireJSON("1")
	})
}

func TestSpecialCharactersInNamesAreNotInterpreted(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, r fakenas.Release) {
		names := []string{`a"b\c`, "line\nbreak", "return\r", "media ", " media", "a (deleted)", "forêt 写真", "x.$date", "2024", "null", "%2e%2e", "a?b#c", "..."}
		for _, name := range names {
			addFiles(nas, fakenas.File{Path: "/mnt/tank/" + name + "/inside", Type: fakenas.Regular})
		}
		f := startFacade(t, nas)
		for _, name := range names {
			if r.RefusesLineBreaks && strings.ContainsAny(name, "\r\n") {
				f.listdir("/mnt/tank/"+name).requireError(422, "line break")
				continue
			}
			require.Equal(t, "/mnt/tank/"+name+"/inside", f.listdir("/mnt/tank/" + name).list()[0]["path"])
		}
		require.NotContains(t, f.listdir("/mnt/tank/<b>").body, "<b>", "some clients show an error's body as HTML")
	})
}

func TestNonUTF8NameIsPassedThrough(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		const listing = `[{"name":"caf\udce9","path":"/mnt/caf\udce9","realpath":"/mnt/caf\udce9","type":"FILE"}]`
		nas.Change(func(s *fakenas.State) { s.Fixture.Recorded = map[string][]byte{"/mnt": []byte(listing)} })
		f := startFacade(t, nas)
		require.Equal(t, listing, f.listdir("/mnt").body)

		sdk, err := api.NewClient(f.url + server.BasePath)
		require.NoError(t, err)
		entries, err := sdk.Directory(t.Context(), api.ListdirRequest{Path: "/mnt"})
		require.NoError(t, err)
		require.Equal(t, "caf\uFFFD", entries[0].Name)
	})
}

func TestUnlistableDirectoryIs422AndItsSubdirectoriesAreListed(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, r fakenas.Release) {
		addFiles(nas,
			fakenas.File{Path: "/mnt/tank/loop/self", Type: fakenas.Symlink, Target: "self"},
			fakenas.File{Path: "/mnt/tank/loop/dir/inside", Type: fakenas.Regular},
			fakenas.File{Path: "/mnt/tank/latin1/caf\xe9.txt", Type: fakenas.Regular},
			fakenas.File{Path: "/mnt/tank/latin1/dir/inside", Type: fakenas.Regular})
		f := startFacade(t, nas)
		if !r.OmitsLoops {
			f.listdir("/mnt/tank/loop").requireError(422, "symlink loop")
		}
		if !r.NonUTF8Names {
			f.listdir("/mnt/tank/latin1").requireError(422, "not UTF-8")
		}
		for _, dir := range []string{"/mnt/tank/loop/dir", "/mnt/tank/latin1/dir"} {
			require.Equal(t, []string{"inside"}, f.listdir(dir).names())
		}
		require.Contains(t, []int{403, 422}, f.listdir("/mnt/tank/loop/self").status)
		f.listdir("/mnt/tank/"+strings.Repeat("é/", 30)+strings.Repeat("x", 1000)).requireError(400, "1024")
		f.get("/readyz").requireOK()
	})
}

const onlyDirectories = `"filters":[["type","=","DIRECTORY"]]`

func TestListingOverLimitIs422AndIsNotFetchedAgain(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		addFiles(nas, fakenas.File{Path: "/mnt/tank/large", Type: fakenas.Directory, GeneratedFileCount: 10000},
			fakenas.File{Path: "/mnt/tank/large/sub", Type: fakenas.Directory})
		for setting, limit := range map[string]option{
			"--cache.size":        func(s *app.Settings) { s.CacheSize = "1MiB" },
			"--truenas.max-reply": func(s *app.Settings) { s.MaxReply = "1MiB" },
		} {
			f, callsBefore := startFacade(t, nas, cacheAll, limit), nas.CallLog().Count[fakenas.Listdir]
			for range 3 {
				f.listdir("/mnt/tank/large").requireError(422, setting)
				nas.Notify(fakenas.DatasetQuery, "removed", "tank/large/x") // it drops the cached error
			}
			require.Equal(t, callsBefore+1, nas.CallLog().Count[fakenas.Listdir])
			require.Equal(t, []string{"sub"}, f.do("POST", listdirPath, `{"path":"/mnt/tank/large",`+onlyDirectories+`}`).names())
		}
	})
}

func TestDirectoryFilterIsSentUpstreamAndAvoidsFIFO(t *testing.T) {
	forReleases(t, containmentReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		addFiles(nas, fakenas.File{Path: "/mnt/tank/fifo/pipe", Type: fakenas.FIFO}, fakenas.File{Path: "/mnt/tank/fifo/sub", Type: fakenas.Directory})
		f := startFacade(t, nas, cacheAll)
		require.Equal(t, []string{"sub"}, f.do("POST", listdirPath, `{"path":"/mnt/tank/fifo",`+onlyDirectories+`}`).names())
		require.Equal(t, []string{"sub"}, f.do("POST", listdirPath+"?type=directory&name__neq=x", pathBody("/mnt/tank/fifo")).names())
		require.Equal(t, 1, nas.CallLog().Count[fakenas.Listdir])
		either := `{"path":"/mnt/tank/share","filters":[["OR",[["type","=","DIRECTORY"],["type","=","FILE"]]]]}`
		require.Contains(t, f.do("POST", listdirPath, either).names(), "readme.txt")
	})
}

func TestRootsOutsideMnt(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "24.10", fakenas.Sample())
	addFiles(nas, fakenas.File{Path: "/etc/secret/link", Type: fakenas.Symlink, Target: "/mnt/tank"})
	f := startFacade(t, nas, allowPaths("/etc/secret/"))
	require.Equal(t, []string{"shadow", "link"}, f.listdir("/etc/secret").names())
	for _, dir := range []string{"/", "/etc", "/mnt", "/etc/secret/link"} {
		f.listdir(dir).requireError(403, dir)
	}
	require.Equal(t, []any{"/etc/secret"}, decode[object](t, f.listdir("/mnt").body)["allowed_paths"])
	f = startFacade(t, nas, allowPaths("/"))
	require.ElementsMatch(t, []string{"mnt", "etc"}, f.listdir("/").names())
	f.listdir("/etc/secret/link/app").requireError(403, "symlink")
}

func TestListdirBodiesAreValidated(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	f := startFacade(t, nas)
	for body, cause := range map[string]string{
		``: "not JSON", `path=/mnt`: "not JSON", `{"path":"/mnt"} x`: "not JSON", `{"path":"/mnt","path":"/etc"}`: "duplicate",
		`"/mnt"`: "object", `{}`: `"path" is missing`, `{"path":1}`: "path: value must be a string", `{"path":null}`: "path",
		`{"path":"mnt"}`: "absolute", `{"path":""}`: "absolute", `{"path":"/mnt/\u0000"}`: "NUL", `{"Path":"/mnt"}`: "Path",
		`{"path":"/mnt","depth":2}`: "depth", `{"path":"/mnt","options":{"extend":"x"}}`: "extend",
		`{"path":"/mnt","options":{"extra":{"flat":true}}}`: "extra.flat", `{"path":"/mnt","filters":[],"query_filters":[]}`: "both",
		pathBody("/mnt" + strings.Repeat("/a", 64)): "64 components", pathBody("/" + strings.Repeat("a", 1024)): "1024",
	} {
		f.do("POST", listdirPath, body).requireError(400, cause)
	}
	require.Zero(t, nas.CallLog().Count[fakenas.Listdir])

	padded := func(size int) string { return pathBody("/mnt") + strings.Repeat(" ", size-len(pathBody("/mnt"))) }
	f.do("POST", listdirPath, padded(64<<10)).requireOK()
	f.do("POST", listdirPath, padded(64<<10+1)).requireError(413, "64 KiB")
	chunked, err := http.NewRequestWithContext(context.Background(), "POST", f.url+server.BasePath+"/"+listdirPath, io.MultiReader(strings.NewReader(padded(65<<10))))
	require.NoError(t, err)
	response, err := f.client.Do(chunked)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, 413, response.StatusCode)

	require.Equal(t, f.listdir("/mnt").body, f.do("POST", listdirPath, "\ufeff{\r\n \"path\": \"/mnt\"\r\n}\r\n").body)
	for _, prefix := range []string{"query-", "query_", ""} {
		f.do("POST", listdirPath, `{"path":"/mnt","`+prefix+`filters":[["name","!=",null]],"`+prefix+`options":{"order_by":["name"],"select":["name"]}}`).
			requireJSON(`[{"name":"fast"},{"name":"tank"}]`)
	}
	f.do("POST", listdirPath+"?name=tank&select=name", pathBody("/mnt")).requireJSON(`[{"name":"tank"}]`)
}
