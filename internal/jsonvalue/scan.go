package jsonvalue

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"iter"
	"strings"
	"sync"
)

// Lenient accepts the JSON that Python writes: a file name that is not UTF-8 has lone surrogates.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

type scanner struct {
	input   strings.Reader
	decoder jsontext.Decoder
}

var scannerPool = sync.Pool{New: func() any { return new(scanner) }}

// scanParts yields the key and the JSON text of each member of a valid object, or an empty key and
// each item of a valid array. Both are substrings of container.
func scanParts(container string) iter.Seq2[string, string] {
	return func(yield func(key, text string) bool) {
		s := scannerPool.Get().(*scanner)
		defer scannerPool.Put(s)
		s.input.Reset(container)
		defer s.input.Reset("")
		s.decoder.Reset(&s.input, Lenient)
		readText := func() string {
			value, _ := s.decoder.ReadValue() // container is valid JSON
			end := int(s.decoder.InputOffset())
			return container[end-len(value) : end]
		}
		_, _ = s.decoder.ReadToken()
		for kind := s.decoder.PeekKind(); kind != '}' && kind != ']' && kind != 0; kind = s.decoder.PeekKind() {
			key := ""
			if container[0] == '{' {
				key = unquote(readText())
			}
			if !yield(key, readText()) {
				return
			}
		}
	}
}

// findMember returns the JSON text of a serialized object's member, or "".
func (v *Value) findMember(name string) string {
	// A decoded field is compact. If it also has no escape and no nested container, as most ZFS
	// properties do not, its quotes alone delimit its members. That is several times faster than a
	// decoder, and a filter does it for every row.
	if object := v.text(); v.start > 0 && strings.IndexByte(object, '\\') < 0 && strings.IndexByte(object[1:], '{') < 0 && strings.IndexByte(object, '[') < 0 {
		for rest := object[1:]; len(rest) > 1; {
			keyEnd := 1 + strings.IndexByte(rest[1:], '"')
			key, value := rest[1:keyEnd], rest[keyEnd+2:]
			length := len(value) - 1 // the last scalar ends at the brace
			if value[0] == '"' {
				length = 2 + strings.IndexByte(value[1:], '"')
			} else if comma := strings.IndexByte(value, ','); comma >= 0 {
				length = comma
			}
			if key == name {
				return value[:length]
			}
			rest = value[length+1:]
		}
		return ""
	}
	for key, text := range scanParts(v.text()) {
		if key == name {
			return text
		}
	}
	return ""
}
