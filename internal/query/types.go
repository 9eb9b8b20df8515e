package query

import (
	"errors"
	"fmt"
	"math"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

var kindNames = map[jsonvalue.Kind]string{
	jsonvalue.Missing: "a scalar", jsonvalue.Bool: "true or false", jsonvalue.Number: "a number", jsonvalue.String: "text",
	jsonvalue.Array: "a list", jsonvalue.Object: "an object; name one of its fields, as in used.parsed",
}

// getDeclaredKind returns Missing for a field that may be any scalar. A timestamp compares as a number.
func getDeclaredKind(schema *jsonvalue.Schema) jsonvalue.Kind {
	if isTimestamp(schema) {
		return jsonvalue.Number
	}
	return max(schema.Container, schema.Scalar)
}

func isTimestamp(schema *jsonvalue.Schema) bool { return schema.Fields["$date"] != nil }

// checkEqualityType rejects an operand that no value of the field can equal.
func checkEqualityType(schema *jsonvalue.Schema, right operand) error {
	declared, typed := getDeclaredKind(schema), newTerm(right.typed, false)
	valid := right.typed.Kind() == declared
	switch declared {
	case jsonvalue.Missing:
		valid = typed.kind < jsonvalue.Array
	case jsonvalue.String:
		valid = right.asText.Kind() == jsonvalue.String
	case jsonvalue.Bool:
		valid = typed.kind == jsonvalue.Number && (typed.number == 0 || typed.number == 1)
	case jsonvalue.Number:
		if valid = typed.kind == jsonvalue.Number && right.typed.Kind() != jsonvalue.Bool; schema.IsInteger && typed.number != math.Trunc(typed.number) {
			return errors.New("the value must be an integer")
		}
	}
	if !valid && typed.kind != jsonvalue.Null {
		return fmt.Errorf("the value must be %s", kindNames[declared])
	}
	return nil
}

// checkOrderType rejects a bound that no value of the field is above or below. A text field takes a
// number, since TrueNAS sends some numbers as text.
func checkOrderType(schema *jsonvalue.Schema, bound term) error {
	switch declared := getDeclaredKind(schema); {
	case bound.kind != jsonvalue.Number && bound.kind != jsonvalue.String:
		return errors.New("this operator takes a number or text")
	case declared >= jsonvalue.Array, bound.kind == jsonvalue.String && (declared == jsonvalue.Number || declared == jsonvalue.Bool):
		return fmt.Errorf("the value must be %s", kindNames[declared])
	}
	return nil
}

// checkTextType rejects a text operator on a field that is never text, or with an operand that is not.
func checkTextType(schema *jsonvalue.Schema, right operand) error {
	if declared := getDeclaredKind(schema); declared != jsonvalue.String && declared != jsonvalue.Missing {
		return fmt.Errorf("this operator needs a text field, and the field is %s", kindNames[declared])
	}
	if right.asText.Kind() != jsonvalue.String {
		return errors.New("this operator takes text")
	}
	return nil
}

// checkContainsType rejects `rin` with an operand that is no item, key or substring of the field.
func checkContainsType(schema *jsonvalue.Schema, right operand) error {
	switch getDeclaredKind(schema) {
	case jsonvalue.Array:
		return checkEqualityType(schema.Items, right)
	case jsonvalue.Object:
		return checkTextType(&jsonvalue.Schema{}, right)
	default:
		return checkTextType(schema, right)
	}
}
