package truenas

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseURLAcceptsPastedAddresses(t *testing.T) {
	for text, expected := range map[string]string{
		"nas/\r\n":                         "https://nas",
		"HTTPS://nas/ui/dashboard?x=1#top": "https://nas",
		"wss://nas:444/api/current":        "https://nas:444",
		"http://[::1]/proxy/api/v2.0/":     "http://[::1]/proxy",
	} {
		actual, err := ParseURL(text)
		require.NoError(t, err)
		require.Equal(t, expected, actual.String())
	}
	for _, text := range []string{"", "ftp://nas", "https://root:secret@nas", "https://root:secret%@nas"} {
		_, err := ParseURL(text)
		require.Error(t, err, text)
		require.NotContains(t, err.Error(), "secret")
	}
}
