package jsonvalue

import (
	"strings"
	"unique"
)

// placeholder cannot occur in JSON text.
const placeholder = "\x00"

// Templated is a decoded field that repeats one text, as a ZFS property does its number, in a fifth of
// the memory. Fields that differ only in that text share the rest.
type Templated struct {
	template unique.Handle[string]
	variable string
}

// NewTemplated stores field, which must not be an indexed container, without the occurrences of variable.
func NewTemplated(field *Value, variable string) Templated {
	template := field.text()
	if variable != "" {
		template = strings.ReplaceAll(template, variable, placeholder)
	}
	return Templated{unique.Make(template), strings.Clone(variable)}
}

// Expand returns the field under name, or nil for the zero Templated.
func (t Templated) Expand(name string) *Value {
	if t == (Templated{}) {
		return nil
	}
	return FromJSON(name, strings.ReplaceAll(t.template.Value(), placeholder, t.variable))
}

// Bytes estimates t's memory.
func (t Templated) Bytes() int { return 4*pointerBytes + len(t.variable) }
