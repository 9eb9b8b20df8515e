package authn

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/truenas-facade/truenas-facade/internal/policy"
)

const listdir = "filesystem/listdir"

func newInstance(t testing.TB, datasets ...string) *policy.Scope {
	defaultRoutes := []string{"pool", "pool/dataset", listdir}
	knownRoutes := append([]string{"alert/list"}, defaultRoutes...)
	instance, err := policy.NewInstanceScope(policy.Grant{Routes: knownRoutes, Datasets: datasets}, knownRoutes, defaultRoutes)
	require.NoError(t, err)
	return instance
}

func formatHash(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// formatEntry returns an entry whose token is its name.
func formatEntry(name, extraLines string) string {
	return fmt.Sprintf("  - name: %s\n    token_sha256: %s\n%s", name, formatHash(name), extraLines)
}

type testFile struct {
	*File
	t    *testing.T
	logs *observer.ObservedLogs
}

func writeClientsFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "clients.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// openFile opens content for an instance with the datasets tank and fast.
func openFile(t *testing.T, content string) *testFile {
	core, logs := observer.New(zap.DebugLevel)
	file, err := Open(writeClientsFile(t, content), newInstance(t, "tank", "fast"), zap.New(core))
	require.NoError(t, err)
	return &testFile{File: file, t: t, logs: logs}
}

// watchFile must run in a synctest bubble.
func watchFile(t *testing.T, content string) *testFile {
	f := openFile(t, content)
	go f.Watch(t.Context())
	return f
}

func advanceClock(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// replaceContent also checks that a change takes effect within a second.
func (f *testFile) replaceContent(content string) {
	require.NoError(f.t, os.WriteFile(f.path, []byte(content), 0o600))
	advanceClock(time.Second)
}

func (f *testFile) requireClient(token string) *Client {
	f.t.Helper()
	client, err := f.Authenticate(f.t.Context(), token)
	require.NoError(f.t, err)
	return client
}

func (f *testFile) requirePaths(token string, expected ...string) {
	f.t.Helper()
	require.ElementsMatch(f.t, expected, f.requireClient(token).Scope.ForRoute(listdir).PathRoots())
}

func (f *testFile) requireError(token string, expected error) {
	f.t.Helper()
	client, err := f.Authenticate(f.t.Context(), token)
	require.ErrorIs(f.t, err, expected)
	if errors.Is(err, ErrNoMatchingClaim) {
		require.NotEmpty(f.t, client.Name)
		require.Nil(f.t, client.Scope.ForRoute("pool"))
	} else {
		require.Nil(f.t, client)
	}
}

// listValidTokens returns those of tokens that get a named client.
func (f *testFile) listValidTokens(tokens ...string) (valid []string) {
	for _, token := range tokens {
		if client, err := f.Authenticate(f.t.Context(), token); err == nil && client.Name != "" {
			valid = append(valid, token)
		}
	}
	return valid
}

func (f *testFile) formatLogs() (text string) {
	for _, entry := range f.logs.All() {
		text += fmt.Sprintln(entry.Message, entry.ContextMap())
	}
	return text
}
