package e2e

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

func allowDatasets(names ...string) option { return func(s *app.Settings) { s.Allow.Datasets = names } }

func allowAllUserProperties(s *app.Settings) { s.Allow.UserProperties = []string{"*"} }

func TestDataOutsideScopeIsHidden(t *testing.T) {
	forReleases(t, allReleases, func(t *testing.T, nas *fakenas.NAS, release fakenas.Release) {
		f := startFacade(t, nas, allowDatasets("tank/apps/staging/", " tank/private/documents", "tank/media"))
		expected := []string{"tank", "tank/apps", "tank/apps/staging", "tank/media", "tank/media/films", "tank/media/music", "tank/media/photos", "tank/private", "tank/private/documents"}
		all := f.get("pool/dataset?pool=tank").requireSchema("Dataset")
		require.Equal(t, expected, all.names())
		require.Equal(t, expected, walkAsPicker(t, all.list()[0]))
		require.ElementsMatch(t, []string{"id", "name", "pool", "children", "encrypted", "available", "readonly"}, keys(all.list()[1]))
		require.ElementsMatch(t, []string{"id", "name", "pool", "children", "encrypted", "used", "available", "readonly"}, keys(all.list()[0]))
		const rootSpace = "pool/dataset?id=tank&select=used,available"
		f.get(rootSpace).requireJSON(startFacade(t, nas).get(rootSpace).requireOK().body)
		require.NotContains(t, strings.ToLower(all.body), "tank/app@")
		f.get("pool/dataset?count=true").requireJSON("9")
		f.get("pool/dataset?children.*.name=tank/share").requireJSON(`[]`)
		f.get("pool/dataset?id=tank/share&get=true").requireError(404, "nothing matches")
		f.get("pool/dataset?id=tank/apps/staging&select=origin.value,origin.rawvalue").requireJSON(`[{"origin":{"value":"","rawvalue":""}}]`)
		f.get("pool/dataset?id=tank/private/documents&select=encrypted,encryption_root").requireJSON(`[{"encrypted":true,"encryption_root":null}]`)
		if release.NestedProperties {
			f.get("pool/dataset?id=tank/media&select=atime.source,atime.source_info").requireJSON(`[{"atime":{"source":"INHERITED","source_info":null}}]`)
		}

		pools := f.get("pool").requireSchema("Pool")
		require.Equal(t, []string{"tank"}, pools.names())
		require.NotContains(t, pools.body, "topology")

		f.listdir("/mnt").requireJSON(`[{"name":"tank","path":"/mnt/tank","type":"DIRECTORY","acl":false}]`)
		require.Equal(t, []string{"apps", "media", "private"}, f.listdir("/mnt/tank").names())
		require.Equal(t, []string{"staging"}, f.listdir("/mnt/tank/apps").names())
		require.Equal(t, []string{"2025", "2026"}, f.listdir("/mnt/tank/media/photos").names())
		for _, directory := range []string{"/", "/mnt/fast", "/mnt/missing", "/mnt/tank/share", "/mnt/tank/apps/gitea", "/mnt/tank/media/../share"} {
			f.listdir(directory).requireError(403, "outside")
		}
	})
}

func TestScopesCoverWholeComponents(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", fakenas.Sample())
	f := startFacade(t, nas, allowDatasets("tank/app"))
	require.Equal(t, []string{"tank", "tank/app"}, f.get("pool/dataset").names())
	require.Equal(t, []string{"app"}, f.listdir("/mnt/tank").names())
	f.listdir("/mnt/tank/apps").requireError(403, "outside")

	f = startFacade(t, nas, allowDatasets("tank"))
	require.Contains(t, f.get("pool").body, "topology")
	f.get("pool/dataset?id=tank/apps/staging&select=origin.rawvalue,atime.source_info").requireJSON(`[{"origin":{"rawvalue":"tank/app@release"},"atime":{"source_info":"tank"}}]`)
}

// scopeCase is two fixtures that differ in everything outside a scope, and in nothing else.
type scopeCase struct {
	fixtures [2]fakenas.Fixture
	roots    []string // of the scope; only below roots[1:] are comments equal in both fixtures
	names    []string // for requests: datasets of either fixture, and missing ones
}

func isInSubtrees(name string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(name+"/", root+"/") })
}

func (c *scopeCase) isAncestor(name string) bool {
	return !isInSubtrees(name, c.roots) && slices.ContainsFunc(c.roots, func(root string) bool { return strings.HasPrefix(root, name+"/") })
}

func drawScopeCase(t *rapid.T) *scopeCase {
	c := &scopeCase{names: []string{"p", "pp"}}
	for range 14 {
		name := rapid.SampledFrom(c.names).Draw(t, "parent") + "/" + rapid.SampledFrom([]string{"a", "ab", "a b", "A", "b"}).Draw(t, "name")
		if !slices.Contains(c.names, name) {
			c.names = append(c.names, name)
		}
	}
	c.roots = rapid.SliceOfNDistinct(rapid.SampledFrom(c.names), 1, 3, rapid.ID).Draw(t, "roots")
	for i := range c.fixtures {
		c.fixtures[i] = c.drawFixture(t, i)
	}
	c.names = append(c.names, "other0", "other1", "p/other0", "p/added0", c.roots[0]+"/added")
	return c
}

func (c *scopeCase) drawFixture(t *rapid.T, variant int) (fixture fakenas.Fixture) {
	other := fmt.Sprint("other", variant)
	for _, pool := range []string{"p", "pp", other} {
		status := "ONLINE"
		if !isInSubtrees(pool, c.roots) && !c.isAncestor(pool) {
			status = []string{"ONLINE", "DEGRADED"}[variant]
		}
		fixture.Pools = append(fixture.Pools, fakenas.Pool{Name: pool, Status: status, Size: 1 << 40})
	}
	fixture.Datasets = []fakenas.Dataset{{Name: other}}
	fixture.Files = []fakenas.File{{Path: "/mnt/" + other + "/file", Type: fakenas.Regular, Size: int64(variant)}}
	moved := map[string]bool{}
	for i, name := range c.names {
		d := fakenas.Dataset{Name: name, Used: int64(i * 7 % 5), Available: 1 << 30, UserProperties: map[string]string{"comments": other, "org.example:team": "equal"}}
		if isInSubtrees(name, c.roots[1:]) {
			d.UserProperties["comments"] = "equal"
		}
		if isInSubtrees(name, c.roots) {
			d.Origin, d.EncryptionRoot = other+"@snapshot", other
			fixture.Files = append(fixture.Files, fakenas.File{Path: "/mnt/" + name + "/link", Type: fakenas.Symlink, Target: "/mnt/" + other + "/file"})
			fixture.Datasets = append(fixture.Datasets, d)
			continue
		}
		if !c.isAncestor(name) {
			if moved[name] = moved[path.Dir(name)] || rapid.Bool().Draw(t, "moved"); moved[name] {
				// It is moved and not omitted, because the simulator derives each later mount_id from a dataset's index.
				name = fmt.Sprint(other, "/", i)
				d.Name = name
			}
			d.ReadOnly, d.EncryptionRoot = variant == 0, []string{"", name}[variant]
		}
		if isPoolRoot := !strings.Contains(name, "/"); !isPoolRoot || !c.isAncestor(name) {
			d.Used = rapid.Int64Range(0, 9).Draw(t, "used")
		}
		d.UsedByChildren, d.Quota, d.Snapshots, d.Compression = int64(variant), int64(variant), variant, []string{"zstd", "off"}[variant]
		d.UserProperties = map[string]string{"managedby": other, "org.example:team": other}
		fixture.Datasets = append(fixture.Datasets, d, fakenas.Dataset{Name: name + "/" + other})
		for fileIndex := range variant + 1 {
			fixture.Files = append(fixture.Files, fakenas.File{Path: fmt.Sprint("/mnt/", name, "/file", fileIndex), Type: fakenas.Regular})
		}
	}
	return fixture
}

// sendEvents changes each ancestor and its hidden children, differently in each variant. The last
// event adds the same dataset inside the scope, and its name is the result.
func (c *scopeCase) sendEvents(nas *fakenas.NAS, variant int) (addedName string) {
	other := fmt.Sprint("other", variant)
	for _, d := range c.fixtures[variant].Datasets {
		if c.isAncestor(d.Name) {
			nas.CreateDataset(fakenas.Dataset{Name: fmt.Sprint(d.Name, "/added", variant), Used: 5})
			nas.UpdateDataset(d.Name, func(d *fakenas.Dataset) { d.Quota += 7 })
			if variant == 0 {
				nas.DestroyDataset(d.Name + "/" + other)
			}
		}
	}
	nas.UpdateDataset(c.roots[0], func(d *fakenas.Dataset) { d.Used += 3 })
	nas.CreateDataset(fakenas.Dataset{Name: c.roots[0] + "/added", Origin: other + "@snapshot", EncryptionRoot: other})
	return c.roots[0] + "/added"
}

var scopedRoutes = []string{"pool", "pool/dataset", "filesystem/listdir", "pool/id", "pool/dataset/id", "filesystem/resolve", "metrics"}

// formatClients returns a clients file with the token admin, and these tokens for the scope:
// equivalentTokens state it in three ways, and unitedToken also sees comments below roots[1:].
func (c *scopeCase) formatClients(issuer *oidc.Issuer) (content string, equivalentTokens []string, unitedToken string) {
	formatGrant := func(key, property string, items ...string) string {
		return fmt.Sprintf("    routes: %s\n    user_properties: [%q]\n    %s: %s\n", jsonText(scopedRoutes), property, key, jsonText(items))
	}
	// This entry has every dataset, but only on a route that shows none.
	content = "clients:\n" + formatOIDCEntry(issuer, "staff", "    routes: [core/ping]\n    user_properties: ['*']\n")
	var directories, parents []string
	templatedGroups, unitedGroups := []string{"staff"}, []string{"staff", "template:" + c.roots[0]}
	for i, root := range c.roots {
		directories, templatedGroups = append(directories, "/mnt/"+root), append(templatedGroups, "template:"+root)
		if i > 0 {
			unitedGroups = append(unitedGroups, "comments:"+root)
		}
		parent, _ := path.Split(root)
		for _, unsafe := range []string{"", " ", ".", "..", "../other0", "a/", "*"} {
			templatedGroups = append(templatedGroups, "template:"+parent+unsafe)
		}
		if template := parent + "{name}"; !slices.Contains(parents, parent) {
			parents = append(parents, parent)
			content += formatOIDCEntry(issuer, "template:"+template, formatGrant("datasets", "org.example:*", template)) +
				formatOIDCEntry(issuer, "comments:"+template, formatGrant("paths", "comments", "/mnt/"+template))
		}
	}
	content += formatClientEntry("admin", formatGrant("paths", "*", "/mnt")) +
		formatClientEntry("datasets", formatGrant("datasets", "org.example:*", c.roots...)) +
		formatClientEntry("paths", formatGrant("paths", "org.example:*", directories...))
	return content, []string{"datasets", "paths", signGroups(issuer, templatedGroups...)}, signGroups(issuer, unitedGroups...)
}

func drawScopedRequest(t *rapid.T, names, kinds []string) (method, target, body string) {
	drawOption := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "") }
	name, paging := drawOption(names...), drawOption("", "count=true", "get=true", "limit=2", "offset=1")
	switch drawOption(kinds...) {
	case "pools":
		return "GET", "pool?" + drawOption("", "healthy=false", "sort=-name", "name=other0", "topology.data.0.status=DEGRADED") + "&" + paging, ""
	case "pool":
		return "GET", "pool/id/" + drawOption("1", "2", "3", "4"), ""
	case "dataset":
		return "GET", "pool/dataset/id/" + url.PathEscape(name) + "?" + drawOption("", "extra.retrieve_children=false", "extra.properties=used"), ""
	case "level":
		return "GET", "pool/dataset?" + strings.Join([]string{
			drawOption("", "parent="+url.QueryEscape(name), "parent="+url.QueryEscape(path.Dir(name))), drawOption("", "extra.retrieve_children=false"),
			drawOption("fields=child_count,type,used.parsed", "select=name,child_count", "child_count__gt=1", "sort=-child_count,name", "name__Crin=OTHER",
				"fields=in_scope", "in_scope=false", "in_scope=true&sort=-referenced.parsed&fields=referenced"), paging,
		}, "&"), ""
	case "resolve":
		return "POST", "filesystem/resolve", pathBody(drawOption("/mnt", "/mnt/"+name, "/mnt/"+name, "/mnt/"+name+"/link", "/mnt/"+name+"/file1"))
	case "metrics":
		return "GET", "metrics?" + drawOption("", "", "pool=other0", "parent="+url.QueryEscape(name), "children.*.name__rin=other0", "quota.parsed__gt=0"), ""
	case "listdir":
		query := drawOption("", "size__gt=0", "sort=size", "realpath__rin=other0", "type=DIRECTORY")
		return "POST", listdirPath + "?" + query + "&" + paging, pathBody(drawOption("/mnt", "/mnt/"+name, "/mnt/"+name+"/link"))
	}
	field := drawOption("name", "children.*.name", "children.0.name", "children.*.children.*.id", "origin.rawvalue", "encryption_root", "atime.source_info", "managedby.value")
	return "GET", "pool/dataset?" + strings.Join([]string{
		drawOption("", "", "used.parsed__gt=3", "snapshot_count=0", field+drawOption("", "__neq", "__regex", "__rin", "__gt")+"="+url.QueryEscape(name)),
		drawOption("", "sort=-used.parsed", "sort=quota.parsed,name", "sort=children.0.name"),
		drawOption("", "", "extra.flat=false", "extra.retrieve_children=false", "extra.properties=used", "select=name,children"), paging,
	}, "&"), ""
}

var loadTimes = regexp.MustCompile(`(?m)^truenas_data_loaded_timestamp_seconds.*`)

func TestDataOutsideScopeNeverChangesResponses(t *testing.T) {
	t.Parallel()
	issuer := oidc.StartIssuer(t)
	rapid.Check(t, func(rt *rapid.T) {
		c, release := drawScopeCase(rt), findRelease(rapid.SampledFrom(allReleases).Draw(rt, "release"))
		content, equivalentTokens, unitedToken := c.formatClients(issuer)
		var simulators [2]*fakenas.NAS
		var facades [2]*facade
		for i, fixture := range c.fixtures {
			simulators[i] = startNAS(rt, release.Name, fixture)
			simulators[i].Change(func(s *fakenas.State) { s.Roles = []string{"READONLY_ADMIN", "DATASET_WRITE"} }) // for snapshot_count on 25.04
			facades[i] = startFacade(rt, simulators[i], cacheAll, allowAllUserProperties, clientsFile(writeFile(t, content)),
				func(s *app.Settings) { s.Allow.Routes = append([]string{"core/ping"}, scopedRoutes...) })
		}
		require.NotEqual(rt, facades[0].as("admin").get("pool/dataset").requireOK().body, facades[1].as("admin").get("pool/dataset").body)
		require.Equal(rt, len(c.roots) > 1, strings.Contains(facades[0].as(unitedToken).get("pool/dataset").requireOK().body, `"comments"`))

		compareResponses := func(requestCount int, kinds ...string) {
			for range requestCount {
				method, target, body := drawScopedRequest(rt, c.names, kinds)
				sendRequest := func(f *facade, token string) []any {
					received := f.as(token).do(method, target, body)
					require.Contains(rt, []int{200, 403, 404, 422}, received.status, "%s: %s", target, received.body)
					if strings.HasPrefix(target, "metrics") { // the two facades load at different times
						return []any{received.status, loadTimes.ReplaceAllString(received.body, ""), received.header.Get("X-Total-Count")}
					}
					return []any{received.status, received.body, received.header.Get("ETag"), received.header.Get("X-Total-Count")}
				}
				// The admin's request is first, so that a wrongly shared cache entry would be served.
				for _, f := range facades {
					sendRequest(f, "admin")
				}
				require.Equal(rt, sendRequest(facades[0], unitedToken), sendRequest(facades[1], unitedToken), "%s %s", target, body)
				expected := sendRequest(facades[0], equivalentTokens[0])
				for i, token := range equivalentTokens {
					require.Equal(rt, expected, sendRequest(facades[1], token), "token %d: %s %s", i, target, body)
				}
			}
		}
		compareResponses(40, "datasets", "datasets", "level", "listdir", "dataset", "pools", "pool", "resolve", "metrics")
		if release.JSONRPC {
			for i, f := range facades {
				f.as("admin").waitForStatus("pool/dataset/id/"+url.PathEscape(c.sendEvents(simulators[i], i)), 200)
			}
			compareResponses(20, "datasets", "level", "dataset", "resolve", "metrics")
		}
	})
}
