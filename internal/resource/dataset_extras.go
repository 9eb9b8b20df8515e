package resource

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/query"
)

type datasetExtras struct {
	isFlat, withChildren, withUserProperties, withSnapshotCounts, withChildCounts, withInScope bool

	fields          map[string]bool // all that extra.properties keeps; nil without it
	namedProperties []string        // the request-only properties that the query names
}

var (
	// These are no ZFS properties, so extra.properties does not remove them.
	identityFields = []string{"id", "name", "pool", "type", "mountpoint", "children", "snapshot_count", "tier"}
	userFields     = append([]string{"user_properties"}, hoistedProperties...)

	// These are kept together if extra.properties lists any of them.
	encryptionFields = []string{"encrypted", "encryption_root", "key_loaded", "locked"}

	fieldByZFSProperty = map[string]string{
		"dedup": "deduplication", "encryption": "encryption_algorithm", "encryptionroot": "encryption_root",
		"keyformat": "key_format", "keystatus": "key_loaded", "special_small_blocks": "special_small_block_size",
	}
)

func parseDatasetExtras(q *query.Query, schema *jsonvalue.Schema) (*datasetExtras, error) {
	e := &datasetExtras{
		isFlat: true, withChildren: true, withUserProperties: true,
		withSnapshotCounts: q.Mentions("snapshot_count"), withChildCounts: q.Mentions("child_count"),
		withInScope: q.Mentions("in_scope"),
	}
	e.namedProperties = slices.DeleteFunc(slices.Clone(requestOnlyProperties), func(name string) bool { return !q.Mentions(name) })
	err := parseExtras(q, map[string]*bool{
		"flat": &e.isFlat, "retrieve_children": &e.withChildren, "retrieve_user_props": &e.withUserProperties, "snapshots_count": &e.withSnapshotCounts,
	}, "properties")
	properties := q.Extra["properties"]
	if err != nil || properties.Kind() <= jsonvalue.Null {
		return e, err
	}
	if properties.Kind() != jsonvalue.Array && properties.Kind() != jsonvalue.String {
		return nil, errors.New("extra.properties must be a list of names")
	}
	fields := slices.Concat(identityFields, userFields)
	for _, name := range query.ParseNames(properties) {
		field := cmp.Or(fieldByZFSProperty[strings.ToLower(name)], strings.ToLower(name))
		if schema.Member(field) == nil && !q.OmitsUnknownSelections {
			return nil, fmt.Errorf("extra.properties: %.300q is unknown or redacted", name)
		}
		fields = append(fields, field)
		if strings.HasPrefix(field, "encrypt") || strings.HasPrefix(field, "key_") {
			fields = append(fields, encryptionFields...)
		}
	}
	e.fields = map[string]bool{}
	for _, field := range fields {
		e.fields[field] = true
		if slices.Contains(requestOnlyProperties, field) && !slices.Contains(e.namedProperties, field) {
			e.namedProperties = append(e.namedProperties, field)
		}
	}
	return e, nil
}

// omitsField reports whether the extras remove a field from the response. Filters still see it.
func (e *datasetExtras) omitsField(name string) bool {
	return e.fields != nil && !e.fields[name] || !e.withUserProperties && slices.Contains(userFields, name)
}
