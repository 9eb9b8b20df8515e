package resource

import (
	"fmt"
	"maps"
	"slices"

	"github.com/truenas-facade/truenas-facade/internal/query"
)

// parseExtras sets the boolean extras that the query gives, and rejects any extra that is neither
// one of them nor one of others.
func parseExtras(q *query.Query, booleans map[string]*bool, others ...string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(q.Extra)) {
		if target, known := booleans[name]; known {
			*target, err = query.ParseBool("extra."+name, q.Extra[name])
		} else if !slices.Contains(others, name) {
			err = fmt.Errorf("%.300q is not supported on this route", "extra."+name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
