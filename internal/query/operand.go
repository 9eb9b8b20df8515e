package query

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// operand is the right side of a condition. In a body it has one type. In a query string it has
// none: 2024 is a number beside a size, and text beside a name.
type operand struct {
	typed, asText *jsonvalue.Value
}

func newTypedOperand(v *jsonvalue.Value) operand { return operand{v, v} }

// toNumberLiteral returns decimal text, such as -007.5, as a JSON number. It runs for each row of a sort.
func toNumberLiteral(text string) (literal string, isDecimal bool) {
	unsigned := strings.TrimPrefix(text, "-")
	whole, fraction, hasFraction := strings.Cut(unsigned, ".")
	if !isDigits(whole) || hasFraction && !isDigits(fraction) {
		return "", false
	}
	zeroCount := min(len(whole)-len(strings.TrimLeft(whole, "0")), len(whole)-1)
	return text[:len(text)-len(unsigned)] + unsigned[zeroCount:], true
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func newTextOperand(text string) operand {
	asText := jsonvalue.NewString("", text)
	if lower := strings.ToLower(text); lower == "true" || lower == "false" || lower == "null" {
		return operand{jsonvalue.FromJSON("", lower), asText}
	}
	if literal, isDecimal := toNumberLiteral(text); isDecimal {
		return operand{jsonvalue.FromJSON("", literal), asText}
	}
	return operand{asText, asText}
}

// parseListOperand reads the list that `in` takes in a query string: a JSON array, or comma-separated items.
func parseListOperand(text string) (operand, error) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "[") {
		return splitListOperand(text), nil
	}
	array := jsontext.Value(text)
	if array.Compact() != nil {
		return operand{}, errors.New(`a value that starts with [ must be a JSON array, as in ["a","b"]`)
	}
	return newTypedOperand(jsonvalue.FromJSON("", string(array))), nil
}

// splitListOperand returns the comma-separated items of text as a list.
func splitListOperand(text string) operand {
	asText := splitItems(jsonvalue.NewString("", text))
	typed := make([]*jsonvalue.Value, len(asText))
	for i, item := range asText {
		typed[i] = newTextOperand(item.Text()).typed
	}
	return operand{jsonvalue.NewArray("", typed), jsonvalue.NewArray("", asText)}
}

// listItems returns the items of a list operand.
func (o operand) listItems() []operand {
	typed, asText := o.typed.Parts(), o.asText.Parts()
	items := make([]operand, len(typed))
	for i := range items {
		items[i] = operand{typed[i], asText[i]}
	}
	return items
}

// normalized applies the field's normalization to a text operand.
func (o operand) normalized(normalize func(string) string) operand {
	if normalize != nil && o.asText.Kind() == jsonvalue.String {
		o.asText = jsonvalue.NewString("", normalize(o.asText.Text()))
	}
	return o
}

// asTime turns an ISO 8601 operand, or each item of a list, into milliseconds. Without a zone it is in UTC.
func (o operand) asTime() (operand, error) {
	if o.typed.Kind() == jsonvalue.Array {
		var times []*jsonvalue.Value
		for _, item := range o.listItems() {
			converted, err := item.asTime()
			if err != nil {
				return o, err
			}
			times = append(times, converted.typed)
		}
		return newTypedOperand(jsonvalue.NewArray("", times)), nil
	}
	if o.typed.Kind() != jsonvalue.String {
		return o, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, time.DateOnly} {
		if at, err := time.Parse(layout, o.typed.Text()); err == nil {
			return newTypedOperand(jsonvalue.FromJSON("", strconv.FormatInt(at.UnixMilli(), 10))), nil
		}
	}
	return o, fmt.Errorf("%q is not an ISO 8601 time (in a URL, write + as %%2B)", o.typed.Text())
}

// newCoercion returns a function that gives the operand in the type that suits a field's value.
func (o operand) newCoercion(foldCase bool) func(field term) term {
	typed, asText := newTerm(o.typed, foldCase), newTerm(o.asText, foldCase)
	return func(field term) term {
		if field.kind == jsonvalue.String {
			return asText
		}
		return typed
	}
}

// checkSize rejects an operand whose comparison with every record would be costly.
func checkSize(v *jsonvalue.Value, depth int) error {
	parts := v.Parts()
	switch {
	case len(v.Text()) > maxValueBytes:
		return fmt.Errorf("a value is over %d bytes", maxValueBytes)
	case len(parts) > maxListItems:
		return fmt.Errorf("a list has over %d items", maxListItems)
	case depth > maxDepth:
		return fmt.Errorf("a value is nested over %d deep", maxDepth)
	}
	for _, part := range parts {
		if err := checkSize(part, depth+1); err != nil {
			return err
		}
	}
	return nil
}
