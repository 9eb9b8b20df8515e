package query

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzToNumberLiteral(f *testing.F) {
	for _, seed := range []string{"", "-", "0", "000", "-007.50", "00.5", "1.", ".5", "1.2.3", "1e3", "--1", "1\n", "١"} {
		f.Add(seed)
	}
	reference := regexp.MustCompile(`^(-?)0*([0-9]+(?:\.[0-9]+)?)$`)
	f.Fuzz(func(t *testing.T, text string) {
		literal, isDecimal := toNumberLiteral(text)
		require.Equal(t, reference.MatchString(text), isDecimal)
		if isDecimal {
			require.Equal(t, reference.ReplaceAllString(text, "$1$2"), literal)
		}
	})
}
