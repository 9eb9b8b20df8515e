// Package jsonvalue holds JSON as TrueNAS serialized it, projected onto a Schema's allowlist.
//
// A record is an index of its fields, and each field stays serialized. So values keep their exact
// digits, equal fields of different records share memory, and encoding is concatenation.
// Values are immutable: an edit returns a new Value that shares the rest.
package jsonvalue

import (
	"encoding/json/jsontext"
	"slices"
	"strings"
)

// Kind is the JSON type of a Value.
type Kind uint8

// The kinds, in the order in which values of different kinds sort.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// Value is one JSON value. A nil *Value is a missing one, and every method accepts it.
type Value struct {
	name   string   // its key in the parent object
	source string   // text, after `"name":` in a decoded field, which is then written in one piece
	start  int      // of text in source
	parts  []*Value // the members or items of an indexed container
}

// text is compact JSON, or only the opening bracket if parts holds the rest.
func (v *Value) text() string { return v.source[v.start:] }

// FromJSON wraps text, which must be valid JSON with no space around it.
func FromJSON(name, text string) *Value { return &Value{name: name, source: text} }

// NewString returns s as a JSON string.
func NewString(name, s string) *Value {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced, and is the only error
	return FromJSON(name, string(quoted))
}

// NewObject returns an object of the given members.
func NewObject(name string, members []*Value) *Value { return &Value{name, "{", 0, members} }

// NewArray returns an array of the given items.
func NewArray(name string, items []*Value) *Value { return &Value{name, "[", 0, items} }

// Name is the value's key in its object.
func (v *Value) Name() string { return v.name }

// WithName returns the same value under another key.
func (v *Value) WithName(name string) *Value { return &Value{name, v.text(), 0, v.parts} }

// Kind returns the value's JSON type.
func (v *Value) Kind() Kind {
	if v == nil {
		return Missing
	}
	return kindOf(v.source[v.start])
}

func kindOf(firstByte byte) Kind {
	switch firstByte {
	case 'n':
		return Null
	case 't', 'f':
		return Bool
	case '"':
		return String
	case '[':
		return Array
	case '{':
		return Object
	}
	return Number
}

// Text returns a string's content, or the literal of a number or boolean. Otherwise it is empty.
func (v *Value) Text() string {
	switch v.Kind() {
	case String:
		return unquote(v.text())
	case Number, Bool:
		return v.text()
	default:
		return ""
	}
}

func unquote(quoted string) string {
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // a lone surrogate becomes U+FFFD
	return string(text)
}

// isIndexed reports whether parts, not text, holds the content of a container.
func (v *Value) isIndexed() bool { return v.source == "{" || v.source == "[" }

// Get returns an object's member, or nil.
func (v *Value) Get(name string) *Value {
	if v.Kind() != Object {
		return nil
	}
	if v.isIndexed() {
		for _, part := range v.parts {
			if part.name == name {
				return part
			}
		}
		return nil
	}
	if text := v.findMember(name); text != "" {
		return FromJSON(name, text)
	}
	return nil
}

// GetNonNull is Get, but returns nil for a null member, which it does not allocate.
func (v *Value) GetNonNull(name string) *Value {
	if v.Kind() != Object || v.isIndexed() {
		if member := v.Get(name); member.Kind() != Null {
			return member
		}
	} else if text := v.findMember(name); text != "" && text != "null" {
		return FromJSON(name, text)
	}
	return nil
}

// Parts returns an object's members or an array's items. The slice must not be modified.
func (v *Value) Parts() (parts []*Value) {
	if v.Kind() < Array || v.text() == "{}" {
		return nil
	}
	if v.isIndexed() {
		return v.parts
	}
	for key, text := range scanParts(v.text()) {
		parts = append(parts, FromJSON(key, text))
	}
	return parts
}

// Edit replaces each part by what edit returns for it, and drops it for nil.
// It returns v itself if nothing changed.
func (v *Value) Edit(edit func(part *Value) *Value) *Value {
	parts := v.Parts()
	var edited []*Value
	for i, part := range parts {
		next := edit(part)
		if next != part && edited == nil {
			edited = append(make([]*Value, 0, len(parts)), parts[:i]...)
		}
		if next != nil && edited != nil {
			edited = append(edited, next)
		}
	}
	if edited == nil {
		return v
	}
	return &Value{v.name, v.text()[:1], 0, edited}
}

// With returns the object with member in place of the one of that name, or else added.
func (v *Value) With(member *Value) *Value {
	members := slices.Clone(v.Parts())
	if i := slices.IndexFunc(members, func(m *Value) bool { return m.name == member.name }); i >= 0 {
		members[i] = member
		return NewObject(v.name, members)
	}
	return NewObject(v.name, append(members, member))
}

// Only returns the object with none but the named members.
func (v *Value) Only(names ...string) *Value {
	return v.Edit(func(member *Value) *Value {
		if slices.Contains(names, member.name) {
			return member
		}
		return nil
	})
}

// Without returns the object without the named members.
func (v *Value) Without(names ...string) *Value {
	return v.Edit(func(member *Value) *Value {
		if slices.Contains(names, member.name) {
			return nil
		}
		return member
	})
}

// AsNull returns null under the value's key.
func (v *Value) AsNull() *Value { return FromJSON(v.name, "null") }
