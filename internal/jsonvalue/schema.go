package jsonvalue

import "encoding/json/jsontext"

// Schema is the allowlist for one position in a record. The zero Schema allows any scalar.
type Schema struct {
	Container Kind               // Object, Array, or Missing for a scalar
	Fields    map[string]*Schema // an object's allowed members
	Required  []string           // the members that every such object has
	Items     *Schema            // an array's items, or the values of a map

	Scalar    Kind                // the declared type: Bool, Number, String, or Missing for any
	IsInteger bool                // the declared type is a Number without a fraction
	Normalize func(string) string // applied to a filter value before an equality test; may be nil
}

// Member returns the schema of an object's member, or nil if it is not allowed.
func (s *Schema) Member(name string) *Schema {
	if s.Container != Object {
		return nil
	}
	if field, ok := s.Fields[name]; ok {
		return field
	}
	return s.Items
}

// allowsKind passes null and a scalar of an unexpected type, but no container in place of a scalar
// or the reverse: the schema would not account for its parts.
func (s *Schema) allowsKind(kind Kind) bool {
	return kind == Null || kind == s.Container || kind < Array && s.Container == Missing
}

// appendProjection reads the next value, whose kind s allows, and appends it as compact JSON with
// only the allowed members. The input has been validated.
func (s *Schema) appendProjection(buf []byte, in *jsontext.Decoder) []byte {
	if kindOf(byte(in.PeekKind())) < Array {
		scalar, _ := in.ReadValue()
		return append(buf, scalar...)
	}
	opening, _ := in.ReadToken()
	buf = append(buf, byte(opening.Kind()))
	for emptyLength := len(buf); in.PeekKind() != '}' && in.PeekKind() != ']'; {
		previousLength, schema := len(buf), s.Items
		if len(buf) > emptyLength {
			buf = append(buf, ',')
		}
		if s.Container == Object {
			key, _ := in.ReadValue()
			buf, schema = append(append(buf, key...), ':'), s.findMember(key)
		}
		switch {
		case schema != nil && schema.allowsKind(kindOf(byte(in.PeekKind()))):
			buf = schema.appendProjection(buf, in)
			continue
		case s.Container == Object:
			buf = buf[:previousLength]
		default:
			buf = append(buf, "null"...) // later items keep their index
		}
		_ = in.SkipValue()
	}
	closing, _ := in.ReadToken()
	return append(buf, byte(closing.Kind()))
}

// findMember is Member for a quoted key. It does not allocate for a declared field.
func (s *Schema) findMember(key jsontext.Value) *Schema {
	if field, ok := s.Fields[string(key[1:len(key)-1])]; ok {
		return field
	}
	return s.Member(unquote(string(key)))
}
