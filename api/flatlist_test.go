package api

import (
	"encoding/json/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	leafText   = `{"name":"tank/a/b","used":{"parsed":1},"children":[]}`
	branchText = `{"name":"tank/a","used":{"parsed":2},"children":[` + leafText + `]}`
	volumeText = `{"name":"tank/v","used":{"parsed":3}}`
	rootText   = `{"name":"tank","children":[` + branchText + `, ` + volumeText + `]}`
	flatText   = `[` + rootText + `,` + branchText + `,` + leafText + `,` + volumeText + `]`
)

func TestRepeatedSubtreeIsDecodedOnce(t *testing.T) {
	datasets, ok := decodeFlatList([]byte(flatText))
	require.True(t, ok)
	require.Same(t, datasets[0].Children[0].Children[0].Used.Parsed, datasets[2].Used.Parsed)
	require.Same(t, datasets[0].Children[1].Used.Parsed, datasets[3].Used.Parsed)
}

func FuzzDecodeFlatListMatchesUnmarshal(f *testing.F) {
	for _, seed := range []string{
		flatText, " [\n" + rootText + " ,\r\n" + volumeText + "\t, " + leafText + " ] \n", `[]`, ` [ ] `, `[{"children":[null]},null]`,
		`[` + branchText + `,{"name":"tank/a/b","used":{"parsed":9},"children":[]}]`,
		``, `]`, `[`, `[,]`, `[]]`, `[{},]`, `[{}{}]`, `[{}]x`, `{}`, `[1]`, `[{"children":[null]},nullx]`, flatText[:len(flatText)-1],
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var expected []Dataset
		err := json.Unmarshal(body, &expected, allowInvalidUTF8)
		datasets, ok := decodeFlatList(body)
		require.Equal(t, err == nil && expected != nil, ok, "json.Unmarshal: %v", err)
		if ok {
			require.Equal(t, expected, datasets)
		}
	})
}
