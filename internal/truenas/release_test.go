package truenas

import (
	"encoding/json/jsontext"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyKnownReleasesProveRealpath(t *testing.T) {
	for _, c := range []struct {
		apiVersions    string
		major          int
		provesRealpath bool
	}{
		{"v24.10 v25.04.0", 25, true},
		{"v25.04.2 v25.10.5", 25, true},
		{"v25.10.5 v26.0.0", 26, true},
		{"v25.10.5 v27.0.0", 27, true},
		{"v25.10.5 v27.0.0 v27.1.0", 27, true},
		{"v25.10.5 v26.0.0 v27.0.0", 28, false}, // an early 28
		{"v27.0.0 v27.1.0 v28.0.0", 28, false},
		{"v28.0.0 v27.1.0", 28, false},
		{"v27.0.0 v100.0.0", 100, false},
		{"v27.0.0 v28.0.0-BETA.1", 0, false},
		{"v27.0.0 next", 0, false},
		{"v1.0", 1, false},
	} {
		release := parseRelease(strings.Fields(c.apiVersions))
		require.Equal(t, Release{Major: c.major}, release, c.apiVersions)
		require.Equal(t, c.provesRealpath, release.ProvesRealpath(true), c.apiVersions)
		require.False(t, release.ProvesRealpath(false))
	}
	require.True(t, Release{PredatesAPIVersions: true}.ProvesRealpath(true), "24.10")
	require.False(t, Release{PredatesAPIVersions: true}.ProvesRealpath(false), "24.04")
}

func FuzzParseRelease(f *testing.F) {
	f.Add("v27.0.0")
	f.Add("v99999999999999999999.0")
	f.Fuzz(func(t *testing.T, version string) {
		require.False(t, parseRelease([]string{"v28.0.0", version}).ProvesRealpath(true))
	})
}

func (n *fakeNAS) callForRelease() Release {
	timing, err := n.client.Call(n.t.Context(), newListdirRequest("/mnt"), (*jsontext.Decoder).SkipValue)
	require.NoError(n.t, err)
	require.Equal(n.t, timing.Release, n.client.Release())
	return timing.Release
}

func TestReleaseFollowsUpgradeAndRollback(t *testing.T) {
	for _, api := range []Protocol{Auto, JSONRPC} {
		runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
			require.Zero(t, n.client.Release())
			for _, version := range []string{"v27.0.0", "v28.0.0", "v27.1.0"} {
				n.update(func() { n.apiVersions = `["` + version + `"]` })
				n.dropConnections()
				require.Equal(t, parseRelease([]string{version}), n.callForRelease())
			}
		}, func(config *Config) { config.API = api })
	}
}

func TestReleaseIsUnknownUnlessTheNASItselfResponds(t *testing.T) {
	for _, c := range []struct {
		api, protocol Protocol
		status        int
		expected      Release
	}{
		{Auto, REST, 302, Release{PredatesAPIVersions: true}},
		{REST, REST, 302, Release{PredatesAPIVersions: true}},
		{Auto, REST, 404, Release{}},
		{Auto, REST, 200, Release{}},
		{REST, REST, 403, Release{}},
		{JSONRPC, JSONRPC, 302, Release{}},
		{JSONRPC, JSONRPC, 403, Release{}},
	} {
		runWithNAS(t, c.protocol, func(t *testing.T, n *fakeNAS) {
			n.update(func() {
				n.intercept = func(w http.ResponseWriter, r *http.Request) bool {
					if r.URL.Path != "/api/versions" {
						return false
					}
					assert.Empty(t, r.Header.Get("Authorization"))
					w.Header().Set("Location", "/ui/")
					w.WriteHeader(c.status)
					return true
				}
			})
			require.Equal(t, c.expected, n.callForRelease(), c)
		}, func(config *Config) { config.API = c.api })
	}
}
