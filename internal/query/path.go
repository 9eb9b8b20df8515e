package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// Fields says which fields a query may name.
type Fields struct {
	Schema     *jsonvalue.Schema
	IsRedacted func(path []string) bool // for allowed fields that this client may not see; may be nil
}

// path is the parts of a dotted field name.
type path []string

const anyItem = "*"

// splitPath splits at each dot that no backslash precedes.
func splitPath(field string) (p path) {
	for part := range strings.SplitSeq(field, ".") {
		if last := len(p) - 1; last >= 0 && strings.HasSuffix(p[last], `\`) {
			p[last] = strings.TrimSuffix(p[last], `\`) + "." + part
		} else {
			p = append(p, part)
		}
	}
	return p
}

var errUnknownField = errors.New("unknown or redacted")

// resolvedField is a field that the spec lists.
type resolvedField struct {
	path        path
	schema      *jsonvalue.Schema
	crossesList bool
}

func (f Fields) resolve(field string) (resolvedField, error) {
	if len(field) > maxFieldBytes {
		return resolvedField{}, fmt.Errorf("a field name is over %d bytes", maxFieldBytes)
	}
	resolved := resolvedField{path: splitPath(field), schema: f.Schema}
	for _, part := range resolved.path {
		if resolved.schema.Container != jsonvalue.Array {
			resolved.schema = resolved.schema.Member(part)
		} else if _, err := strconv.ParseUint(part, 10, 31); err == nil || part == anyItem {
			resolved.schema, resolved.crossesList = resolved.schema.Items, true
		} else {
			return resolvedField{}, fmt.Errorf("field %q: a list takes an index or *, not %q", field, part)
		}
		if resolved.schema == nil {
			break
		}
	}
	if resolved.schema == nil || f.IsRedacted != nil && f.IsRedacted(resolved.path) {
		return resolvedField{}, fmt.Errorf("field %q is %w", field, errUnknownField)
	}
	return resolved, nil
}

func (p path) hasWildcard() bool { return slices.Contains(p, anyItem) }

// followPart descends one level. As on TrueNAS, a path that runs into null, or past a list's end, is null.
func followPart(v *jsonvalue.Value, part string) *jsonvalue.Value {
	switch v.Kind() {
	case jsonvalue.Object:
		return v.Get(part)
	case jsonvalue.Array:
		items := v.Parts()
		if i, err := strconv.Atoi(part); err == nil && i < len(items) {
			return items[i]
		}
		return v.AsNull()
	default:
		return v
	}
}

// find returns the value at a path without wildcards.
func (p path) find(v *jsonvalue.Value) *jsonvalue.Value {
	for _, part := range p {
		v = followPart(v, part)
	}
	return v
}

// matchesAny reports whether test is true for a value at the path. It is false for a missing value,
// and once ctx has ended: a wildcard can make one row cost as much as the whole table.
func (p path) matchesAny(ctx context.Context, v *jsonvalue.Value, test termTest) bool {
	for i, part := range p {
		if part == anyItem && v.Kind() == jsonvalue.Array {
			return slices.ContainsFunc(v.Parts(), func(item *jsonvalue.Value) bool { return ctx.Err() == nil && p[i+1:].matchesAny(ctx, item, test) })
		}
		v = followPart(v, part)
	}
	return v != nil && test(newTerm(v, false))
}
