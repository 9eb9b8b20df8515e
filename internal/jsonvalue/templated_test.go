package jsonvalue

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTemplatedFieldExpandsToItsText(t *testing.T) {
	const text = `{"parsed":1000,"rawvalue":"1000","value":"1000 \u0000"}`
	for _, variable := range []string{"1000", "0", "", "absent", `"`} {
		require.Equal(t, text, NewTemplated(FromJSON("used", text), variable).Expand("used").text(), variable)
	}
	require.Equal(t, NewTemplated(FromJSON("", `[1,"1"]`), "1").template, NewTemplated(FromJSON("", `[25,"25"]`), "25").template)
	require.Nil(t, Templated{}.Expand("used"))
}
