package query

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRegexIsAnchoredAsAWhole(t *testing.T) {
	for _, text := range []string{`x|b\)`, `(?i)B[^/]`, `\Qb)`, `\Qb\E\)`} {
		regex, err := (&parser{}).compileRegex(text)
		require.NoError(t, err, text)
		require.True(t, regex.MatchString("b)c"), text)
		require.False(t, regex.MatchString("ab)c"), text)
	}
	_, err := (&parser{}).compileRegex(`x)|(?:b`)
	require.Error(t, err)
}

func TestRepeatedClassIsNotCopied(t *testing.T) {
	for _, text := range []string{`\pL{490}`, `\pL{1,255}$`} { // 4 MiB or more with a copy for each repeat
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := (&parser{}).compileRegex(text)
		runtime.ReadMemStats(&after)
		require.NoError(t, err)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20), text)
	}
}
