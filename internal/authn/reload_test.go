package authn

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

const syntaxError = "  - name: [\n"

func TestReloadFailsClosed(t *testing.T) {
	a, b, c := formatEntry("a", ""), formatEntry("b", ""), formatEntry("c", "")
	commentOut := func(lines string) string { return "#" + strings.ReplaceAll(lines, "\n", "\n#") + "\n" }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("clients:\n" + a + commentOut(b) + syntaxError)
	require.NoError(t, err)
	// The file had a and b.
	for name, test := range map[string]struct{ content, validTokens, logged string }{
		"invalid entry":                 {"clients:\n" + formatEntry("a", "    datasetz: []\n") + c, "c", `line 4: unknown key "datasetz"`},
		"entry outside the instance":    {"clients:\n" + formatEntry("a", "    datasets: [other]\n") + b, "b", "line 2: dataset"},
		"duplicate hash":                {"clients:\n" + a + b + formatEntry("a", "    datasets: []\n"), "b", "line 6: another client"},
		"duplicate hash, later invalid": {"clients:\n" + a + b + "  - {typo: 1, name: a, token_sha256: " + formatHash("a") + "}\n", "b", "typo"},
		"duplicate hash, first invalid": {"clients:\n" + formatEntry("a", "    datasetz: []\n") + a + b, "b", "another client"},
		"invalid anonymous entry":       {"anonymous: {datasetz: []}\nclients:\n" + a + c, "a c", "line 1: unknown key"},
		"unknown top-level key":         {"clients:\n" + a + c + "comment: x\n", "a c", `line 6: unknown key "comment"`},
		"misspelled clients key":        {"client:\n" + a + b, "", `unknown key "client"`},
		"clients is no list":            {"clients: {name: a, token_sha256: " + formatHash("a") + "}", "", "must be a list"},
		"unindented restriction":        {"clients:\n" + a + c + "datasets: [fast]\n", "a", "line 6: the previous entry is invalid too"},
		"restriction with a dash":       {"clients:\n" + a + "  - datasets: [fast]\n" + c, "c", "line 4: the previous entry is invalid too"},
		"unindented and misspelled":     {"clients:\n" + a + c + "Dataset: [fast]\n", "a", "line 6: the previous entry is invalid too"},
		"dash and no space":             {"clients:\n" + a + "  - datasets:[fast]\n" + c, "c", "line 4: the previous entry is invalid too"},
		"unindented anonymous key":      {"anonymous:\n  routes: [pool]\ndatasets: [fast]\nclients:\n" + a, "a", "line 3: the previous entry"},
		"syntax error":                  {"clients:\n" + a + c + syntaxError, "a", "revoked_count:2"},
		"hash in a comment":             {"clients:\n" + a + commentOut(b) + syntaxError, "a", "cannot parse"},
		"hash in a trailing comment":    {"clients: # " + formatHash("b") + "\n" + a + syntaxError, "a", "cannot parse"},
		"hash with a suffix":            {"clients:\n" + a + strings.TrimSpace(b) + "0\n" + syntaxError, "a", "cannot parse"},
		"upper-case hash":               {strings.ToUpper("clients:\n" + a + syntaxError), "a", "cannot parse"},
		"CR line endings":               {strings.ReplaceAll("clients:\n"+commentOut(b)+a+syntaxError, "\n", "\r"), "a", "cannot parse"},
		"UTF-16":                        {utf16, "a", "cannot parse"},
		"wrong version":                 {"version: 2\nclients:\n" + a + c, "a", "format version 2"},
		"duplicate top-level key":       {"clients:\n" + a + "clients:\n" + c, "a", "given twice"},
		"two documents":                 {"clients:\n" + a + "---\nclients:\n" + c, "a", "one YAML document"},
		"oversized file":                {"clients:\n" + a + c + strings.Repeat("#", maxFileBytes), "a", "16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := watchFile(t, "anonymous: {}\nclients:\n"+a+b)
				require.True(t, f.ReloadOK())

				f.replaceContent(test.content)
				require.ElementsMatch(t, strings.Fields(test.validTokens), f.listValidTokens("a", "b", "c"))
				f.requireError("", ErrUnauthenticated)
				require.False(t, f.ReloadOK())
				require.Contains(t, f.formatLogs(), test.logged)
				logCount := f.logs.Len()
				advanceClock(retryInterval)
				require.Equal(t, logCount, f.logs.Len(), "an unchanged error is logged once")

				f.replaceContent("clients:\n" + b + c)
				require.Equal(t, []string{"b", "c"}, f.listValidTokens("a", "b", "c"))
				require.True(t, f.ReloadOK())
			})
		})
	}
}

func TestSyntaxErrorNeverWidensOrRestoresEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := watchFile(t, "clients:\n"+formatEntry("a", "    datasets: [fast]\n"))
		f.replaceContent("clients:\n" + formatEntry("a", "") + syntaxError)
		f.requirePaths("a", "/mnt/fast")
		f.replaceContent("clients:\n" + syntaxError)
		f.replaceContent("clients:\n" + formatEntry("a", "") + syntaxError)
		f.requireError("a", ErrUnauthenticated)
	})
}

func TestSyntaxErrorKeepsOnlyUneditedOIDCAndAnonymousEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The two OIDC entries share their name and their oidc line.
		anonymous, fastEntry := "anonymous:\n  datasets:\n    - tank/public\n", strings.Replace(teamsEntry, "tank/teams", "fast", 1)
		f := watchFile(t, anonymous+"clients:\n"+teamsEntry+fastEntry)
		token := mockIssuer(f, issuerURL).SignToken(oidc.Claims{"groups": "team-red"})
		f.requirePaths(token, "/mnt/tank/teams/red", "/mnt/fast/red")

		f.replaceContent(strings.ReplaceAll(anonymous+"clients:\n"+teamsEntry+fastEntry+syntaxError, "\n", " # comment\r\n\n "))
		f.requirePaths(token, "/mnt/tank/teams/red", "/mnt/fast/red")
		f.replaceContent(anonymous + "clients:\n" + fastEntry + syntaxError)
		f.requirePaths(token, "/mnt/fast/red")
		f.replaceContent(anonymous + "clients:\n" + strings.Replace(fastEntry, "oidc", "# oidc", 1) + syntaxError)
		f.requirePaths(token, "/mnt/tank/public")
		f.replaceContent(strings.Replace(anonymous, "public", "public/x", 1) + syntaxError)
		f.requireError(token, ErrUnauthenticated)
	})
}

func TestUnreadableFileGrantsNothingAfterTimeout(t *testing.T) {
	for name, isDirectory := range map[string]bool{"missing": false, "directory": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				content := "anonymous: {}\nclients:\n" + formatEntry("a", "")
				f := watchFile(t, content)
				// The first outage is below the timeout, and does not count towards the second.
				for _, exceedsTimeout := range []bool{false, true} {
					require.NoError(t, os.Remove(f.path))
					if isDirectory {
						require.NoError(t, os.Mkdir(f.path, 0o700))
					}
					advanceClock(9 * time.Second)
					require.False(t, f.ReloadOK())
					require.Equal(t, "a", f.requireClient("a").Name)
					if exceedsTimeout {
						advanceClock(time.Second + pollInterval)
						f.requireError("a", ErrUnauthenticated)
						require.Equal(t, 1, f.logs.FilterMessageSnippet("grants nothing").Len())
					}
					require.NoError(t, os.RemoveAll(f.path))
					f.replaceContent(content)
					require.Equal(t, "a", f.requireClient("a").Name)
					require.True(t, f.ReloadOK())
				}
			})
		})
	}
}

func TestChangingContentIsNotAppliedAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := watchFile(t, "clients:\n"+formatEntry("a", ""))
		advanceClock(pollInterval / 2)
		for i := range int(unreadableTimeout/pollInterval) + 1 {
			require.Equal(t, []string{"a"}, f.listValidTokens("a", "b"))
			require.NoError(t, os.WriteFile(f.path, fmt.Appendf(nil, "clients: # %d\n%s", i, formatEntry("b", "")), 0o600))
			advanceClock(pollInterval)
		}
		require.Empty(t, f.listValidTokens("a", "b"))
		advanceClock(pollInterval)
		require.Equal(t, []string{"b"}, f.listValidTokens("a", "b"))
	})
}

func TestEntryAppliesOnceItsCAFileExists(t *testing.T) {
	certificate, err := os.ReadFile(oidc.StartIssuer(t).CAFile)
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		f := watchFile(t, "")
		f.replaceContent("clients:\n" + strings.Replace(teamsEntry, "claim:", "ca_file: ca.pem, claim:", 1))
		require.False(t, f.ReloadOK())
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(f.path), "ca.pem"), certificate, 0o600))
		advanceClock(retryInterval)
		require.True(t, f.ReloadOK())
	})
}
