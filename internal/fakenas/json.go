package fakenas

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

type object = map[string]any

// rawStrings passes the output of quoteString through unchanged, lone surrogates included.
var rawStrings = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

func marshal(value any) []byte {
	return must(json.Marshal(value, json.Deterministic(true), rawStrings))
}

// indent formats text as the REST API does. Text that is not JSON is returned unchanged.
func indent(text []byte) []byte {
	value := jsontext.Value(slices.Clone(text))
	_ = value.Indent(jsontext.WithIndent(" "))
	return value
}

// quoteString encodes a file name as Python does: in ASCII, with a lone surrogate for each byte that is not UTF-8.
func quoteString(text string) jsontext.Value {
	quoted := append(make([]byte, 0, len(text)+2), '"')
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			quoted = fmt.Appendf(quoted, `\udc%02x`, text[0])
		case r == '"' || r == '\\':
			quoted = append(quoted, '\\', text[0])
		case ' ' <= r && r <= '~':
			quoted = append(quoted, text[0])
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				quoted = fmt.Appendf(quoted, `\u%04x`, unit)
			}
		}
		text = text[size:]
	}
	return append(quoted, '"')
}

func newDate(unixSeconds int64) object { return object{"$date": unixSeconds * 1000} }

func choose[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}
