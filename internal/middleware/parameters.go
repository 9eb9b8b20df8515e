package middleware

import (
	"encoding/json/v2"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/truenas-facade/truenas-facade/internal/spec"
)

// listOptions are lists on every route, also where the spec does not declare them.
var listOptions = []string{"sort", "select", "fields"}

func splitParameters(parameters url.Values, operation *spec.Operation) (declared, undeclared url.Values) {
	declared, undeclared = url.Values{}, url.Values{}
	for name, values := range parameters {
		isExtra, declaredType := strings.HasPrefix(name, "extra."), operation.Parameters[name]
		if !isExtra && !operation.IsList() { // as on TrueNAS
			continue
		}
		for i, value := range values {
			// A value read from a file or a command often keeps its line ending.
			if values[i] = strings.TrimRight(value, "\r\n"); isExtra {
				values[i] = unwrapJSON(values[i])
			}
			if declaredType == openapi3.TypeBoolean {
				values[i] = strings.ToLower(values[i])
			}
		}
		if isExtra && declaredType == openapi3.TypeArray {
			if values = slices.DeleteFunc(values, func(value string) bool { return value == "null" }); len(values) == 0 {
				continue
			}
		}
		// Many HTTP clients send a list as a repeated parameter.
		if declaredType == openapi3.TypeArray || slices.Contains(listOptions, name) {
			values = []string{strings.Join(values, ",")}
		}
		if declaredType != "" && !isDynamicFilter(declaredType, values[0]) {
			declared[name], values = values[:1], values[1:]
		}
		if len(values) > 0 { // a repeated filter is a further condition, and a repeated option overrides
			undeclared[name] = values
		}
	}
	return declared, undeclared
}

// unwrapJSON turns a JSON string or list of strings, which TrueNAS takes for an extra, into plain text.
func unwrapJSON(value string) string {
	var items []string
	switch value = strings.TrimSpace(value); {
	case strings.HasPrefix(value, "[") && json.Unmarshal([]byte(value), &items) == nil,
		strings.HasPrefix(value, `"`) && json.Unmarshal([]byte("["+value+"]"), &items) == nil:
		return strings.Join(items, ",")
	default:
		return value
	}
}

// maxInt64Digits is the length up to which every integer fits an int64.
const maxInt64Digits = 18

// isDynamicFilter reports whether a value is valid in the filter language but not for its declared
// type: null, a fraction, or a very large number. The query parser checks it against its field.
func isDynamicFilter(declaredType, value string) bool {
	return declaredType == openapi3.TypeBoolean && value == "null" ||
		declaredType == openapi3.TypeInteger && (strings.EqualFold(value, "null") || strings.Contains(value, ".") || len(value) > maxInt64Digits)
}
