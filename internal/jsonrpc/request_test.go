package jsonrpc

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var envelopeCases = []struct {
	message, id string
	code        int // 0 for a valid request
}{
	{`{"jsonrpc":"2.0","id":1,"method":"core.ping","params":[]}`, "1", 0},
	{" {\r\n \"jsonrpc\": \"2.0\", \"id\": \"a b\", \"method\": \"core.ping\" }\n", `"a b"`, 0},
	{`{"jsonrpc":"2.0","id":null,"method":"core.ping","params":null}`, "null", 0},
	{`{"jsonrpc":"2.0","id":-18446744073709551617,"method":"core.\u0070ing"}`, "-18446744073709551617", 0},
	{`{"jsonrpc":"2.0","method":"core.ping"}`, "", 0},
	{`{"id":101,"method":"core.ping"}`, "101", codeInvalidRequest},
	{`{"jsonrpc":2.0,"id":1,"method":"core.ping"}`, "1", codeInvalidRequest},
	{`{"jsonrpc":"2.0","id":100,"method":"core.ping","params":{}}`, "100", codeInvalidRequest},
	{`{"jsonrpc":"2.0","id":1,"method":7}`, "1", codeInvalidRequest},
	{`{"jsonrpc":"2.0","id":1.5,"method":"core.ping"}`, "null", codeInvalidRequest},
	{`{"jsonrpc":"2.0","id":[1],"method":"core.ping"}`, "null", codeInvalidRequest},
	{`{"jsonrpc":"2.0","id":"` + strings.Repeat("x", maxIDBytes) + `","method":"core.ping"}`, "null", codeInvalidRequest},
	{`{"msg":"connect","version":"1"}`, "null", codeInvalidRequest},
	{`{}`, "null", codeInvalidRequest},
	{`[{"jsonrpc":"2.0","id":102,"method":"core.ping"}]`, "null", codeParseError},
	{`{"jsonrpc":"2.0","id":1,"method":"core.ping","method":"pool.query"}`, "null", codeParseError},
	{"{\"jsonrpc\":\"2.0\",\"id\":\"\xff\",\"method\":\"core.ping\"}", "null", codeParseError},
	{`{nope`, "null", codeParseError},
	{`{} {}`, "null", codeParseError},
	{`"core.ping"`, "null", codeParseError},
	{``, "null", codeParseError},
}

func TestParseRequest(t *testing.T) {
	for _, c := range envelopeCases {
		parsed, err := parseRequest([]byte(c.message))
		require.Equal(t, c.id, parsed.id, c.message)
		if c.code == 0 {
			require.Nil(t, err, c.message)
			require.Equal(t, "core.ping", parsed.method)
		} else {
			require.NotNil(t, err, c.message)
			require.Equal(t, c.code, err.Code, c.message)
		}
	}
}

// FuzzParseRequest compares each accepted message with encoding/json's reading of it, and checks that
// a rejected one gets a valid response.
func FuzzParseRequest(f *testing.F) {
	for _, c := range envelopeCases {
		f.Add(c.message)
	}
	f.Add(`{"jsonrpc":"2.0","id":"\"]","method":"pool.query","params":[[["a","=","\\"]],{"select":[]},1e3,null]}`)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, rejection := parseRequest([]byte(text))
		if rejection != nil {
			m := newErrorResponse(parsed.id, rejection)
			var body strings.Builder
			_, err := m.body.WriteTo(&body)
			require.NoError(t, err)
			require.True(t, jsontext.Value(m.prefix+body.String()+m.suffix).IsValid())
			return
		}
		var expected struct {
			Version string           `json:"jsonrpc"`
			ID      jsontext.Value   `json:"id"`
			Method  string           `json:"method"`
			Params  []jsontext.Value `json:"params"`
		}
		require.NoError(t, json.Unmarshal([]byte(text), &expected))
		require.Equal(t, "2.0", expected.Version)
		require.Equal(t, string(expected.ID), parsed.id)
		require.Equal(t, expected.Method, parsed.method)
		require.Len(t, parsed.params, len(expected.Params))
		for i, param := range expected.Params {
			require.NoError(t, param.Compact())
			require.Equal(t, string(param), formatJSON(parsed.params[i]))
		}
	})
}
