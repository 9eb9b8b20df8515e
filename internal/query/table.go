package query

import "github.com/truenas-facade/truenas-facade/internal/jsonvalue"

// Table is the records that a query runs over, as the client's scope sees them. One goroutine uses it at a time.
type Table interface {
	Len() int
	// Field returns a top-level field for a filter or a sort key, or nil if it is absent.
	Field(row int, name string) *jsonvalue.Value
	// Record returns a record for the response. Unless fields is nil, it may omit any other field.
	Record(row int, fields []string) *jsonvalue.Value
}

// Records is a Table over records that need no further redaction.
type Records []*jsonvalue.Value

// Len implements Table.
func (r Records) Len() int { return len(r) }

// Field implements Table.
func (r Records) Field(row int, name string) *jsonvalue.Value { return r[row].Get(name) }

// Record implements Table.
func (r Records) Record(row int, _ []string) *jsonvalue.Value { return r[row] }
