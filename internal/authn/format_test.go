package authn

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/policy"
)

func TestOpenRejectsInvalidFileWithLineNumber(t *testing.T) {
	static := func(extraLines string) string { return "clients:\n" + formatEntry("a", extraLines) }
	rule := func(old, replacement string) string {
		require.Contains(t, teamsEntry, old)
		return "clients:\n" + strings.Replace(teamsEntry, old, replacement, 1)
	}
	for content, expected := range map[string]string{
		static("    dataset: [tank/apps]\n"):                          `line 4: unknown key "dataset"`,
		static("    datasets: []\n    datasets: [tank/apps]\n"):       `line 5: key "datasets" is given twice`,
		static("    datasets: tank/apps\n"):                           "line 4: datasets must be a list of names",
		static("    expires: []\n"):                                   "line 4: expires must be a single value",
		static("    datasets: [fast]\n"):                              `line 2: dataset "fast" is outside --allow.datasets`,
		static("    datasets: [tank/apps/../media]\n"):                "is not a name",
		static("    paths: [/mnt]\n"):                                 "outside --allow.paths",
		static("    user_properties: ['*']\n"):                        "outside --allow.user-properties",
		static("    routes: [pools]\n"):                               `route "pools"`,
		static("    expires: 01/02/2030\n"):                           "2030-12-31",
		static("    expires:\n"):                                      `line 4: key "expires" has no value`,
		static("    expires: ''\n"):                                   `line 4: key "expires" has no value`,
		static(formatEntry("a", "")):                                  "line 4: another client has the same token",
		static("\tdatasets: []\n"):                                    "line",
		static("---\nclients: []\n"):                                  "one YAML document",
		static("clients: []\n"):                                       `line 4: key "clients" is given twice`,
		static("    oidc: {}\n"):                                      "line 2: an entry has either token_sha256 or oidc",
		"clients:\n  - name: a\n    token_sha256: tnf_SECRET\n":       "not the token",
		"clients:\n- {name: a, token_sha256: " + formatHash("") + "}": "hash of an empty token",
		"clients:\n" + formatEntry(`"a b"`, ""):                       "letters, digits",
		"clients: tnf_SECRET\n":                                       "line 1: clients must be a list",
		"clients: [{name: a, oidc: }]\n":                              "line 1: oidc needs a value for issuer",
		"client: []\n":                                                `line 1: unknown key "client"`,
		"anonymous: true\n":                                           "line 1: expected keys",
		"!!null [a]\n":                                                "line 1: expected keys",
		"version: one\n":                                              "line 1: version must be a number",
		"version: 2\n":                                                "format version 2",
		strings.Repeat("#", maxFileBytes+1):                           "16 MiB",

		rule("https://", "http://"):                       "line 3: issuer must be an https:// URL",
		rule("https://", ""):                              "issuer must be an https:// URL",
		rule("https://", "https://user:tnf_SECRET@"):      "without credentials",
		rule(".invalid", ".invalid/#x"):                   "fragment",
		rule("audience: kubeapps, ", ""):                  "line 3: oidc needs a value for audience",
		rule("claim: groups", "claim: ' '"):               "oidc needs a value for claim",
		rule("claim:", "claims:"):                         `line 3: unknown key "claims"`,
		rule(`"team-{team}"`, "{team}"):                   "pattern must be a single value",
		rule("team-{team}", "team-{team"):                 "not part of a placeholder",
		rule("team-{team}", "{team}{role}"):               "needs text between its placeholders",
		rule("team-{team}", "{team}-{team}"):              "repeats a placeholder",
		rule("teams/{team}", "teams/{Team}"):              `the placeholder {Team}, which pattern "team-{team}" lacks`,
		rule("teams/{team}", "teams/{ team }"):            "not part of a placeholder",
		rule("teams/{team}", "*/{team}"):                  "is not a name",
		rule("datasets", "paths"):                         "must be absolute",
		rule("datasets", "user_properties"):               "user_properties cannot have placeholders",
		rule("claim:", "ca_file: missing.pem, claim:"):    "line 3: ca_file: open ",
		rule("claim:", "ca_file: clients.yaml, claim:"):   "has no PEM certificate",
		rule("claim:", "discovery_url: http://a, claim:"): "discovery_url must be an https:// URL",
		rule("claim:", "discovery_url: ' ', claim:"):      "oidc needs a value for discovery_url",
		rule("name: teams", "expires: 2999-01-01"):        `line 2: name ""`,
	} {
		_, err := Open(writeClientsFile(t, content), newInstance(t, "tank"), zap.NewNop())
		require.ErrorContains(t, err, expected, "%.300s", content)
		require.NotContains(t, err.Error(), "tnf_SECRET")
	}
}

func TestOpenAcceptsAliasesAndLiteralBraces(t *testing.T) {
	f := openFile(t, "anonymous: &shared {paths: &paths ['/mnt/tank/{x}']}\nclients:\n"+formatEntry("a", "    paths: *paths\n")+
		"  - {name: zero, token_sha256: '"+strings.Repeat("0", 64)+"'}\n")
	f.requirePaths("a", "/mnt/tank/{x}")
	f.requirePaths("unknown", "/mnt/tank/{x}")
	require.Len(t, f.ListClients(), 3)
}

func TestIssuedEntryCanFollowLineWithoutNewline(t *testing.T) {
	token, lines, err := Entry{Name: "new"}.Issue(newInstance(t))
	require.NoError(t, err)
	for _, ending := range []string{"", " # a comment", "\n", "\r\n"} {
		f := openFile(t, "clients:\n"+strings.TrimSuffix(formatEntry("old", ""), "\n")+ending+lines)
		require.Len(t, f.listValidTokens("old", token), 2, "%q", ending)
	}
}

func TestIssuedTokenWorksUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expires := time.Now().Add(time.Hour).Format(time.RFC3339)
		token, lines, err := Entry{Name: "ci", Expires: expires, Datasets: []string{"tank/a: b"}}.Issue(newInstance(t))
		require.NoError(t, err)
		require.NotContains(t, lines, token)
		f := openFile(t, "clients:\n"+lines+formatEntry("first", "    expires: 0001-01-01\n"))
		f.requirePaths(token, "/mnt/tank/a: b")
		f.requireError("first", ErrUnauthenticated)
		require.Equal(t, []*Client{f.requireClient(token)}, f.ListClients())

		advanceClock(time.Hour)
		f.requireError(token, ErrUnauthenticated)
		require.Empty(t, f.ListClients())
	})
}

func TestIssuedEntryKeepsEachName(t *testing.T) {
	paths := []string{"/mnt/tank/a ", "/mnt/tank/b\u0085c", "/mnt/tank/d\u2028e", `/mnt/tank/"f\n" #`, "/mnt/tank/Bu\u0308cher\u00a0"}
	token, lines, err := Entry{Name: "new", Paths: paths}.Issue(newInstance(t))
	require.NoError(t, err)
	openFile(t, "clients:\n"+lines).requirePaths(token, paths...)
}

func TestFileHoldsThousandsOfClients(t *testing.T) {
	content := formatClients(6000)
	require.Greater(t, len(content), 1<<20)
	require.Less(t, 10*len(content), maxFileBytes, "60,000 clients fit")
	openFile(t, content).requirePaths("tenant-005999", "/mnt/tank/tenants/tenant-005999/data")
}

func TestIssueRejectsInvalidEntry(t *testing.T) {
	for expected, entry := range map[string]Entry{"name": {Name: "a b"}, "expires": {Name: "a", Expires: "soon"}, "route": {Name: "a", Routes: []string{"x"}}} {
		_, _, err := entry.Issue(newInstance(t))
		require.ErrorContains(t, err, expected)
	}
}

func TestStaticTokenLookupDoesNotAllocate(t *testing.T) {
	token := strings.Repeat("t", 64)
	f, ctx := openFile(t, "clients:\n"+formatEntry(token, "")+teamsEntry), t.Context()
	require.Equal(t, token, f.requireClient(token).Name)
	require.Zero(t, testing.AllocsPerRun(100, func() { _, _ = f.Authenticate(ctx, token) }))
}

// FuzzParseFile checks that no file grants more than the instance has, and that no entry
// outlives its text.
func FuzzParseFile(f *testing.F) {
	f.Add("version: 1\nanonymous: &a {datasets: [tank/teams/x], routes: [pool]}\nclients:\n" + formatEntry("a", "    paths: [/mnt/tank/teams]\n    expires: 2030-01-01\n"))
	f.Add("anonymous:\n  datasets:\n  paths: ~\nclients: [~]")
	f.Add("clients:\r" + teamsEntry + "paths: []\n")
	f.Add("clients:\n" + teamsEntry)
	instance, directory := newInstance(f, "tank/teams"), f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		if strings.Contains(content, "ca_file") {
			return // it would name arbitrary local files
		}
		entries, _, _ := parseFile([]byte(content), instance, directory)
		require.Empty(t, filterRemainingEntries(entries, []byte("%\n")))
		for _, entry := range entries {
			var scopes []*policy.Scope
			if entry.rule != nil {
				scopes, _ = entry.rule.matchClaims(map[string]any{entry.rule.claim: []any{"team-a", "a", "tank"}})
			} else {
				scopes = append(scopes, entry.client.Scope)
			}
			for _, scope := range scopes {
				for _, root := range scope.PathRoots() {
					require.True(t, policy.IsInSubtree(root, "/mnt/tank/teams"), root)
				}
			}
		}
	})
}
