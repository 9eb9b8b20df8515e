package query

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// term is a value prepared for comparison. As in Python, true is the number 1.
type term struct {
	kind   jsonvalue.Kind
	text   string // a string's content, or a number's literal
	number float64
	value  *jsonvalue.Value // only of an array or object
}

var caseFolder = cases.Fold()

// foldText folds letter case. For ASCII text, strings.ToLower has the same result in a fraction of the time.
func foldText(text string) string {
	for index := range len(text) {
		if text[index] >= utf8.RuneSelf {
			return caseFolder.String(text)
		}
	}
	return strings.ToLower(text)
}

func newTerm(v *jsonvalue.Value, foldCase bool) term {
	t := term{kind: v.Kind(), text: v.Text()}
	switch t.kind {
	case jsonvalue.String:
		if foldCase {
			return t.folded()
		}
	case jsonvalue.Bool:
		t.kind, t.text = jsonvalue.Number, "0"
		if v.Text() == "true" {
			t.text, t.number = "1", 1
		}
	case jsonvalue.Number:
		t.number, _ = strconv.ParseFloat(t.text, 64) // valid JSON; out of range is infinity
	case jsonvalue.Object:
		if date := v.Get("$date"); date.Kind() == jsonvalue.Number {
			return newTerm(date, false)
		}
		t.value = v
	case jsonvalue.Array:
		t.value = v
	}
	return t
}

func (t term) folded() term {
	if t.kind == jsonvalue.String {
		t.text = foldText(t.text)
	}
	return t
}

// parseDecimal returns decimal text as a number, and any other term unchanged.
func (t term) parseDecimal() term {
	if t.kind != jsonvalue.String {
		return t
	}
	literal, isDecimal := toNumberLiteral(t.text)
	if !isDecimal {
		return t
	}
	number, _ := strconv.ParseFloat(literal, 64) // out of range is infinity
	return term{kind: jsonvalue.Number, text: literal, number: number}
}

// compare orders numbers and strings among themselves, and anything else by its kind.
func compare(a, b term) int {
	switch {
	case a.kind != b.kind:
		return cmp.Compare(a.kind, b.kind)
	case a.kind == jsonvalue.String:
		return strings.Compare(a.text, b.text)
	case a.number != b.number || math.Abs(a.number) < 1<<53 || strings.ContainsAny(a.text, ".eE") || strings.ContainsAny(b.text, ".eE"):
		return cmp.Compare(a.number, b.number)
	}
	// Integers above 2^53 can share a float, so their digits decide.
	byDigits := cmp.Or(cmp.Compare(len(a.text), len(b.text)), strings.Compare(a.text, b.text))
	if a.number < 0 {
		return -byDigits
	}
	return byDigits
}

func equal(a, b term, foldCase bool) bool {
	if a.kind != b.kind || a.kind < jsonvalue.Array {
		return compare(a, b) == 0
	}
	same := func(x, y *jsonvalue.Value) bool { return equal(newTerm(x, foldCase), newTerm(y, foldCase), foldCase) }
	as, bs := a.value.Parts(), b.value.Parts()
	if a.kind == jsonvalue.Array {
		return slices.EqualFunc(as, bs, same)
	}
	return len(as) == len(bs) &&
		!slices.ContainsFunc(as, func(member *jsonvalue.Value) bool { return !same(member, b.value.Get(member.Name())) })
}
