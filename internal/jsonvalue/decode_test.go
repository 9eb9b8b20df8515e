package jsonvalue_test

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/spec"
)

func getSchema(t testing.TB, operationID string) *jsonvalue.Schema {
	contract, err := spec.Load()
	require.NoError(t, err)
	return contract.Operations[operationID].Response
}

func newDecoder(text string) *jsontext.Decoder {
	return jsontext.NewDecoder(strings.NewReader(text), jsonvalue.Lenient)
}

func encode(value *jsonvalue.Value) string {
	var out bytes.Buffer
	_, _ = value.WriteTo(&out)
	return out.String()
}

func requireAllowed(t *testing.T, value any, schema *jsonvalue.Schema) {
	switch v := value.(type) {
	case map[string]any:
		for name, member := range v {
			require.NotNil(t, schema.Member(name), "%q is not allowed", name)
			requireAllowed(t, member, schema.Member(name))
		}
	case []any:
		require.Equal(t, jsonvalue.Array, schema.Container)
		for _, item := range v {
			requireAllowed(t, item, schema.Items)
		}
	}
}

func TestDecodeKeepsDigitsAndDropsUnlistedFields(t *testing.T) {
	value, _, err := jsonvalue.Decode(newDecoder(`[ {"x": 1, "size": 18446744073709551615, "scan": { "x": [], "percentage" : 1.50, "y": 2 }} ]`), getSchema(t, "listPools"))
	require.NoError(t, err)
	require.Equal(t, `[{"size":18446744073709551615,"scan":{"percentage":1.50}}]`, encode(value))
}

func TestDecodeRejectsUnexpectedKinds(t *testing.T) {
	for text, operationID := range map[string]string{`{}`: "listPools", `[1]`: "listPools", `null`: "getSystemInfo", `{"version":1}`: "getSystemVersion"} {
		_, _, err := jsonvalue.Decode(newDecoder(text), getSchema(t, operationID))
		require.ErrorIs(t, err, jsonvalue.ErrUnexpectedKind, text)
	}
}

func TestGetNonNullAgreesWithGet(t *testing.T) {
	for text, expected := range map[string]string{
		`{"k":"a"}`: "a", `{"k":null}`: "", `{}`: "", `{"xk":null,"k":"b"}`: "b", `{"v":"k","k":"c"}`: "c", `{"\u006b":"d"}`: "d", `"k"`: "",
	} {
		require.Equal(t, expected, jsonvalue.FromJSON("", text).GetNonNull("k").Text(), text)
	}
}

func TestPackedListRoundTripsAndIsSmaller(t *testing.T) {
	var entries []string
	for i := range 2000 {
		entries = append(entries, fmt.Sprintf(`{"name":"f%d","path":"/mnt/tank/a/long/directory/f%[1]d","type":"FILE","size":%d,"xattrs":[]}`, i*37%1999, i%700))
	}
	text, schema := "["+strings.Join(entries, ",")+"]", getSchema(t, "listDirectory")
	list, size, err := jsonvalue.DecodePacked(newDecoder(text), schema, func(int) error { return nil })
	require.NoError(t, err)
	require.Equal(t, len(entries), list.Len())
	for i, entry := range entries {
		require.Equal(t, entry, encode(list.Record(i)))
		require.Equal(t, fmt.Sprint(i%700), list.Field(i, "size").Text())
	}
	require.Nil(t, list.Field(0, "uid"))
	_, unpackedSize, err := jsonvalue.Decode(newDecoder(text), schema)
	require.NoError(t, err)
	require.Less(t, size, unpackedSize/2)

	errLimit := errors.New("limit")
	_, _, err = jsonvalue.DecodePacked(newDecoder(text), schema, func(int) error { return errLimit })
	require.ErrorIs(t, err, errLimit)
}

// FuzzDecode checks, with another JSON parser, that whatever is accepted has only allowed fields,
// that both ways to find a member agree, and that the packed form holds the same records.
func FuzzDecode(f *testing.F) {
	f.Add(`[{"name":"a\udcff","x":1,"used":{ "parsed" : 18446744073709551615 ,"x":[]},"children":[{"n\u0061me":"b","children":null}]}]`)
	f.Add(`[{"topology":{"data":[{"stats":{"ops":[1,{"x":1},-2e3]},"children":[[]]}]},"user_properties":{"a":{"value":"}"},"b":1}}]`)
	f.Add(`[{"used":{"value":",\u0022}","parsed":1},"atime":{"value":"a,}:","source":"","parsed":null,"rawvalue":"parsed"},"quota":{}}]`)
	schemas := []*jsonvalue.Schema{getSchema(f, "listPools"), getSchema(f, "listDatasets")}
	f.Fuzz(func(t *testing.T, text string) {
		for _, schema := range schemas {
			value, _, err := jsonvalue.Decode(newDecoder(text), schema)
			if err != nil {
				continue
			}
			decoder := json.NewDecoder(strings.NewReader(encode(value)))
			decoder.UseNumber()
			var list any
			require.NoError(t, decoder.Decode(&list))
			requireAllowed(t, list, schema)
			for _, record := range value.Parts() {
				for _, field := range record.Parts() {
					reference := jsonvalue.FromJSON("", encode(field)) // not a decoded field, so a decoder reads it
					for _, member := range append(reference.Parts(), jsonvalue.FromJSON("missing", "1")) {
						require.Equal(t, reference.Get(member.Name()), field.Get(member.Name()), member.Name())
					}
				}
			}
		}
		if value, _, err := jsonvalue.Decode(newDecoder(text), schemas[0]); err == nil {
			packed, _, err := jsonvalue.DecodePacked(newDecoder(text), schemas[0], func(int) error { return nil })
			require.NoError(t, err)
			for i, record := range value.Parts() {
				require.Equal(t, encode(record), encode(packed.Record(i)))
			}
		}
	})
}
