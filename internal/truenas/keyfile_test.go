package truenas

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

const nextKey = "2-next"

// runWithKeyFile runs test on both protocols, after a first call with testKey from a file.
func runWithKeyFile(t *testing.T, test func(t *testing.T, n *fakeNAS, writeKeyFile func(text string))) {
	file := filepath.Join(t.TempDir(), "key")
	writeKeyFile := func(text string) { require.NoError(t, os.WriteFile(file, []byte(text), 0o600)) }
	runWithBothProtocols(t, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		synctest.Wait()
		test(t, n, writeKeyFile)
	}, withRarePings, func(config *Config) {
		writeKeyFile("\ufeff" + testKey + "\r\n")
		config.Key, _ = KeyFromFile(file)
	})
}

func TestChangedKeyFileIsUsedWithinSeconds(t *testing.T) {
	runWithKeyFile(t, func(t *testing.T, n *fakeNAS, writeKeyFile func(string)) {
		require.Nil(t, n.call(newListdirRequest("/mnt")))
		n.update(func() { n.secondKey = nextKey })
		writeKeyFile(nextKey + "\n")
		synctest.Sleep(3 * time.Second)
		require.Equal(t, 1, n.logs.FilterMessageSnippet("switched to the new key").Len())
		require.LessOrEqual(t, n.countSessions(), 1, "the sessions of the previous key are closed")

		n.update(func() { n.key = "" })
		synctest.Sleep(time.Hour)
		require.Nil(t, n.call(poolRequest))
		require.True(t, n.client.IsKeyFileOK())
		require.Zero(t, n.client.ConnectionEpoch())
		require.Zero(t, n.logs.FilterLevelExact(zap.WarnLevel).Len())
		require.Equal(t, "[key] [key]", n.client.config.Key.Redact(testKey+" "+nextKey))
	})
}

func TestBadKeyFileKeepsThePreviousKey(t *testing.T) {
	for _, text := range []string{"1-secrex", testKey[:6], "", `"1-quoted"`, "e"} {
		runWithKeyFile(t, func(t *testing.T, n *fakeNAS, writeKeyFile func(string)) {
			writeKeyFile(text)
			synctest.Sleep(3 * time.Second)
			require.False(t, n.client.IsKeyFileOK())

			synctest.Sleep(time.Hour)
			require.Less(t, n.countLogins(), 60, "without backoff, 240 an hour")
			require.Empty(t, n.takeEvents())
			require.Nil(t, n.client.Health())
			n.dropConnections()
			require.Nil(t, n.call(poolRequest), "a new connection uses the previous key too")
			require.Equal(t, 1, n.logs.FilterLevelExact(zap.ErrorLevel).Len())
			require.Equal(t, "see [key]", n.client.config.Key.Redact("see "+testKey))
			if len(text) >= minRedactedBytes {
				require.NotContains(t, fmt.Sprint(n.logs.All()), text)
			}

			writeKeyFile(testKey)
			synctest.Sleep(3 * time.Second)
			require.True(t, n.client.IsKeyFileOK())
			n.update(func() { require.Zero(t, n.keyRefusedCount) })
		})
	}
}

// docs/connecting.md states these counts.
func TestFailedLoginsPerDayForARefusedKeyFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(file, []byte(testKey), 0o600))
	runWithNAS(t, JSONRPC, func(t *testing.T, n *fakeNAS) {
		require.Nil(t, n.call(poolRequest))
		require.NoError(t, os.WriteFile(file, []byte(nextKey), 0o600))
		synctest.Sleep(24 * time.Hour)
		require.InDelta(t, 144+180, n.countLogins(), 5)
	}, withRarePings, func(config *Config) { config.Key, _ = KeyFromFile(file) })
}

func TestReloadKeySkipsTheBackoffOfARefusedKeyFile(t *testing.T) {
	runWithKeyFile(t, func(t *testing.T, n *fakeNAS, writeKeyFile func(string)) {
		writeKeyFile(nextKey)
		synctest.Sleep(time.Hour)
		require.Equal(t, "[key] [key]", n.client.config.Key.Redact(testKey+" "+nextKey))
		n.update(func() { n.secondKey = nextKey })
		n.client.ReloadKey()
		synctest.Wait()
		require.True(t, n.client.IsKeyFileOK())
	})
}

func TestCorrectedKeyFileRestoresHealthWithinSeconds(t *testing.T) {
	runWithKeyFile(t, func(t *testing.T, n *fakeNAS, writeKeyFile func(string)) {
		n.update(func() { n.key = nextKey })
		synctest.Sleep(10*time.Minute + time.Second)
		requireKind(t, KeyRefused, n.client.Health())
		writeKeyFile(nextKey)
		synctest.Sleep(3 * time.Second)
		require.Nil(t, n.client.Health())
		require.Nil(t, n.call(newListdirRequest("/mnt")))
	})
}

func TestKeyThatIsReplacedBetweenPollsFailsNoCall(t *testing.T) {
	runWithKeyFile(t, func(t *testing.T, n *fakeNAS, writeKeyFile func(string)) {
		writeKeyFile(nextKey)
		n.update(func() { n.key = nextKey })
		require.Nil(t, n.call(newListdirRequest("/mnt")))
		n.update(func() { require.Zero(t, n.keyRefusedCount) })
	})
}
