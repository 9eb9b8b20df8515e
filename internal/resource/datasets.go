package resource

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// The dataset routes.
var (
	Datasets = &Descriptor{
		Route: "pool/dataset", OperationID: "listDatasets", IsDefault: true, Upstream: datasetUpstream,
		NewPlan: planDatasets, IsRedacted: (*policy.Scope).RedactsField,
	}
	DatasetByID = &Descriptor{Route: "pool/dataset/id", OperationID: "getDataset", Upstream: datasetUpstream, NewPlan: planDatasetByID}
)

var (
	datasetQuery = &truenas.Method{Name: "pool.dataset.query", HTTPMethod: "GET", Path: "/pool/dataset", Role: "DATASET_READ", ParamNames: queryParamNames}
	// The request is for the tree. TrueNAS's default, flat form repeats it under every ancestor.
	datasetUpstream = &Upstream{
		Method: datasetQuery, Params: newQueryParams(map[string]bool{"flat": false}), OperationID: "listDatasets", IsPreloaded: true,
		ProbeParams: newQueryParams(map[string]bool{"flat": false, "retrieve_children": false}), // only the root datasets
		Normalize:   normalizeDatasets, ExplainError: explainDatasetError, OnEvent: handleDatasetEvent,
	}
)

func normalizeDatasets(snapshot *Snapshot, _ *Plan, size int) {
	snapshot.tree, snapshot.value = &datasetTree{roots: buildNodes(snapshot.value.Parts(), size), changes: &change{}}, nil
}

func explainDatasetError(err *truenas.Error) *truenas.Error {
	if !strings.Contains(err.Reason, "snapshot_count") {
		return err
	}
	return &truenas.Error{
		Kind:    err.Kind,
		Message: "TrueNAS 25.04 does not return snapshot_count to a key without the role DATASET_WRITE; omit extra.snapshots_count",
		Detail:  "this is a limit of that release; 25.10 does not have it",
	}
}

func planDatasets(request *Request) (*Plan, error) {
	q := request.Query
	return newDatasetPlan(request, func(table *datasetTable, tree *datasetTree) {
		switch name := cmp.Or(q.FindRequiredText("id"), q.FindRequiredText("name")); {
		case request.Target != nil:
			table.addRows(tree.findChildren(strings.TrimRight(*request.Target, "/")), policy.Ancestor, false)
		case name != "": // the tree is its own index by name
			table.addRow(tree, name)
		default:
			table.addRows(tree.roots, policy.Ancestor, q.HasFilters() || table.extras.isFlat && table.extras.withChildren)
		}
	})
}

func planDatasetByID(request *Request) (*Plan, error) {
	return newDatasetPlan(request, func(table *datasetTable, tree *datasetTree) {
		table.addRow(tree, strings.TrimRight(*request.Target, "/"))
	})
}

func newDatasetPlan(request *Request, selectRows func(*datasetTable, *datasetTree)) (*Plan, error) {
	extras, err := parseDatasetExtras(request.Query, request.Schema)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Filter: func(snapshot *Snapshot) query.Table {
		table := &datasetTable{scope: request.Scope, extras: extras}
		selectRows(table, snapshot.tree)
		return table
	}}
	if extras.withSnapshotCounts {
		plan.Params = newQueryParams(map[string]bool{"flat": false, "snapshots_count": true})
	}
	return plan, nil
}

type datasetExtras struct {
	isFlat, withChildren, withUserProperties, withSnapshotCounts, withChildCounts bool

	fields map[string]bool // all that extra.properties keeps; nil without it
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
	}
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
		if schema.Member(field) == nil {
			return nil, fmt.Errorf("extra.properties: %.300q is unknown or redacted", name)
		}
		if fields = append(fields, field); strings.HasPrefix(field, "encrypt") || strings.HasPrefix(field, "key_") {
			fields = append(fields, encryptionFields...)
		}
	}
	e.fields = map[string]bool{}
	for _, field := range fields {
		e.fields[field] = true
	}
	return e, nil
}

// omitsField reports whether the extras remove a field from the response. Filters still see it.
func (e *datasetExtras) omitsField(name string) bool {
	return e.fields != nil && !e.fields[name] || !e.withUserProperties && slices.Contains(userFields, name)
}
