package apiserver

import "encoding/json/jsontext"

// QueryFilter is one condition of query-filters, as JSON text. Decoding it into []any would round
// integers above 2^53 to float64.
type QueryFilter = jsontext.Value

// QueryOptions is query-options, as JSON text. A struct would reject an integer written as 10.0 or 1e1.
type QueryOptions = jsontext.Value
