package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

type sortKey struct {
	path                   path
	descending, nullsFirst bool
	parsesDecimals         bool // decimal text sorts as a number, and so before any other text
}

// parseSortKeys sets the order from keys such as "nulls_first:-quota.parsed", the first dominating.
func (p *parser) parseSortKeys(keys []string) error {
	if len(keys) > maxSortKeys {
		return fmt.Errorf("a query may have at most %d sort keys", maxSortKeys)
	}
	p.query.order = nil
	for _, text := range keys {
		var key sortKey
		text, key.nullsFirst = strings.CutPrefix(strings.TrimPrefix(text, "nulls_last:"), "nulls_first:")
		text, key.descending = strings.CutPrefix(text, "-")
		field, err := p.resolveField(text)
		if err != nil {
			return err
		}
		if field.path.hasWildcard() || field.schema.Container != jsonvalue.Missing && !isTimestamp(field.schema) {
			return fmt.Errorf("cannot sort by %q, which is no single value; name one, as in used.parsed", text)
		}
		key.path = field.path
		// The normalized fields are names, paths and enums, which keep TrueNAS's text order.
		key.parsesDecimals = field.schema.Normalize == nil
		p.query.order = append(p.query.order, key)
	}
	return nil
}

// compare puts null and missing values last in either direction, unless the key says otherwise.
func (k sortKey) compare(a, b term) int {
	aNull, bNull := a.kind <= jsonvalue.Null, b.kind <= jsonvalue.Null
	switch {
	case aNull && bNull:
		return 0
	case aNull || bNull:
		if aNull == k.nullsFirst {
			return -1
		}
		return 1
	case k.descending:
		return compare(b, a)
	default:
		return compare(a, b)
	}
}

// sortRows is stable, and reads each row's value once.
func (k sortKey) sortRows(table Table, rows []int32) {
	terms, order := make([]term, len(rows)), make([]int32, len(rows))
	for i, row := range rows {
		terms[i], order[i] = newTerm(k.path[1:].find(table.Field(int(row), k.path[0])), false), int32(i)
		if k.parsesDecimals {
			terms[i] = terms[i].parseDecimal()
		}
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(k.compare(terms[a], terms[b]), cmp.Compare(a, b)) })
	for i, index := range order {
		order[i] = rows[index]
	}
	copy(rows, order)
}
