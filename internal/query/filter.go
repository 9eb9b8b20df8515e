package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// predicate tests one row of the table.
type predicate func(run *evaluation, row int) bool

type conjunction []predicate

func (filters conjunction) matches(run *evaluation, row int) bool {
	return !slices.ContainsFunc(filters, func(test predicate) bool { return !test(run, row) })
}

// compileCondition compiles [name, op, value]. Its errors name the parameter.
func (p *parser) compileCondition(parameter, name, op string, value operand) (predicate, error) {
	if p.conditionCount++; p.conditionCount > maxConditions {
		return nil, fmt.Errorf("a query may have at most %d filters", maxConditions)
	}
	field, err := p.resolveField(name)
	if err != nil {
		return nil, err
	}
	err = checkSize(value.asText, 0)
	if err == nil && (field.path[len(field.path)-1] == "$date" || isTimestamp(field.schema)) {
		value, err = value.asTime()
	}
	if op == "=" && p.orDepth == 0 {
		p.query.requiredTexts[name] = value.normalized(field.schema.Normalize).asText.Text()
	}
	var test termTest
	baseOp, foldCase := strings.CutPrefix(op, "C")
	if err == nil {
		test, err = p.compileOperator(baseOp, value, field.schema, foldCase)
	}
	if errors.Is(err, errUnknownOperator) {
		err = fmt.Errorf("%w %.300q; the operators are %s", err, op, operatorList)
	}
	if err != nil {
		return nil, fmt.Errorf("filter %.300q: %w", parameter, err)
	}
	if testFolded := test; foldCase {
		test = func(field term) bool { return testFolded(field.folded()) }
	}
	return func(run *evaluation, row int) bool {
		return field.path[1:].matchesAny(run.ctx, run.table.Field(row, field.path[0]), test)
	}, nil
}

type termTest func(field term) bool

var errUnknownOperator = errors.New("unknown operator")

const operatorList = "=, !=, >, >=, <, <=, ~ (in a query string: eq, neq, gt, gte, lt, lte, regex), " +
	"in, nin, rin (contains), rnin, ^ (starts with), !^, $ (ends with) and !$"

var negations = map[string]string{"!=": "=", "nin": "in", "rnin": "rin", "!^": "^", "!$": "$"}

func (p *parser) compileOperator(op string, value operand, schema *jsonvalue.Schema, foldCase bool) (termTest, error) {
	if positive, ok := negations[op]; ok {
		test, err := p.compileOperator(positive, value, schema, foldCase)
		// Of the negations, only != matches null.
		return func(field term) bool { return (op == "!=" || field.kind != jsonvalue.Null) && !test(field) }, err
	}
	switch op {
	case "=":
		return compileEquality(value.normalized(schema.Normalize), foldCase), checkEqualityType(schema, value)
	case ">", ">=", "<", "<=":
		return compileOrder(op, value, foldCase), checkOrderType(schema, newTerm(value.typed, false))
	case "in":
		return compileIn(value, schema, foldCase)
	case "rin":
		return compileContains(value, foldCase), checkContainsType(schema, value)
	case "^", "$", "~":
		if err := checkTextType(schema, value); err != nil {
			return nil, err
		}
		return p.compileTextOperator(op, newTerm(value.asText, foldCase).text, foldCase)
	}
	return nil, errUnknownOperator
}

func compileEquality(value operand, foldCase bool) termTest {
	coerce := value.newCoercion(foldCase)
	return func(field term) bool { return equal(field, coerce(field), foldCase) }
}

func compileOrder(op string, value operand, foldCase bool) termTest {
	typed, coerce := newTerm(value.typed, foldCase), value.newCoercion(foldCase)
	return func(field term) bool {
		// TrueNAS sends some numbers as text, and "9" must not be more than 50.
		if typed.kind == jsonvalue.Number {
			field = field.parseDecimal()
		}
		bound := coerce(field)
		if field.kind != bound.kind {
			return false
		}
		order := compare(field, bound)
		return order > 0 && op[0] == '>' || order < 0 && op[0] == '<' || order == 0 && len(op) == 2
	}
}

// compileIn is `in`. Only a body can give it text, which as in Python contains its substrings.
func compileIn(value operand, schema *jsonvalue.Schema, foldCase bool) (termTest, error) {
	whole := newTerm(value.asText, foldCase)
	if whole.kind == jsonvalue.String {
		value = splitListOperand(whole.text)
	} else if whole.kind != jsonvalue.Array {
		return nil, errors.New("this operator takes a list or text")
	}
	texts, others := map[string]bool{}, []term{}
	for _, item := range value.listItems() {
		item = item.normalized(schema.Normalize)
		if err := checkEqualityType(schema, item); err != nil {
			return nil, err
		}
		if t := newTerm(item.asText, foldCase); t.kind == jsonvalue.String {
			texts[t.text] = true
		}
		if t := newTerm(item.typed, foldCase); t.kind != jsonvalue.String {
			others = append(others, t)
		}
	}
	return func(field term) bool {
		if field.kind == jsonvalue.String {
			return texts[field.text] || whole.kind == jsonvalue.String && strings.Contains(whole.text, field.text)
		}
		return slices.ContainsFunc(others, func(other term) bool { return equal(field, other, foldCase) })
	}, nil
}

// compileContains is `rin`: a substring of text, an item of a list, or a key of an object.
func compileContains(value operand, foldCase bool) termTest {
	needle, isItem := newTerm(value.asText, foldCase), compileEquality(value, foldCase)
	return func(field term) bool {
		if field.kind == jsonvalue.Array {
			return slices.ContainsFunc(field.value.Parts(), func(item *jsonvalue.Value) bool { return isItem(newTerm(item, foldCase)) })
		}
		return needle.kind == jsonvalue.String &&
			(field.kind == jsonvalue.String && strings.Contains(field.text, needle.text) || field.value.Get(needle.text) != nil)
	}
}

func (p *parser) compileTextOperator(op, text string, foldCase bool) (termTest, error) {
	switch {
	case op == "^":
		return func(field term) bool { return field.kind == jsonvalue.String && strings.HasPrefix(field.text, text) }, nil
	case op == "$":
		return func(field term) bool { return field.kind == jsonvalue.String && strings.HasSuffix(field.text, text) }, nil
	case foldCase:
		return nil, errors.New("there is no operator C~; start the expression with (?i)")
	}
	pattern, err := p.compileRegex(text)
	return func(field term) bool {
		return (field.kind == jsonvalue.String || field.kind == jsonvalue.Null) && pattern.MatchString(field.text)
	}, err
}
