package app

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func newValidSettings() Settings {
	settings := NewSettings()
	settings.URL, settings.Token = "localhost", "1-key"
	return settings
}

func TestValidateNormalizesSettings(t *testing.T) {
	settings := newValidSettings()
	settings.CORSOrigins, settings.ListenHosts, settings.LogLevel = []string{" HTTPS://A.example:443/", "*"}, []string{"B.example.:80"}, "WARNING"
	config, err := settings.Validate(io.Discard)
	require.NoError(t, err)
	require.Equal(t, []string{"https://a.example", "*"}, config.corsOrigins)
	require.Equal(t, []string{"b.example"}, config.hostNames)
	require.Equal(t, 128<<20, config.Store.CacheBytes)
	require.Equal(t, []NamedScope{{"--allow", config.Store.Instance}}, config.ListScopes())
}

func TestValidateNamesInvalidSetting(t *testing.T) {
	for expected, change := range map[string]func(*Settings){
		"--cache.idle-timeout": func(s *Settings) { s.IdleTimeout = -time.Second },
		`route "pools"`:        func(s *Settings) { s.Allow.Routes = []string{"pools"} },
		"--metrics.addr":       func(s *Settings) { s.MetricsAddr = "9090" },
		"--clients.file":       func(s *Settings) { s.ClientsFile = "missing.yaml" },
	} {
		settings := newValidSettings()
		change(&settings)
		_, err := settings.Validate(io.Discard)
		require.ErrorContains(t, err, expected)
	}
}

func TestMemoryLimitScalesWithCacheSize(t *testing.T) {
	settings := NewSettings()
	require.EqualValues(t, 416<<20, settings.MemoryLimit())
	settings.CacheSize = "32MiB"
	require.EqualValues(t, 128<<20, settings.MemoryLimit())
}
