package resource

import (
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// Directory is the listdir route.
var Directory = &Descriptor{
	Route: "filesystem/listdir", OperationID: "listDirectory", RPCMethod: "filesystem.listdir", IsDefault: true,
	Upstream: listdirUpstream, NewPlan: planDirectory,
}

var listdirUpstream = &Upstream{
	Method: listdirMethod, Params: newListdirParams("/mnt", false), Auxiliary: []*truenas.Method{StatMethod},
	OperationID: "listDirectory", IsListing: true,
}

var listdirMethod = &truenas.Method{
	Name: "filesystem.listdir", HTTPMethod: "POST", Path: "/filesystem/listdir", Role: "FILESYSTEM_ATTRS_READ",
	ParamNames: []string{"path", "query-filters", "query-options"}, Isolated: true,
}

// StatMethod verifies the components of a path. Its one parameter is the path.
var StatMethod = &truenas.Method{Name: "filesystem.stat", HTTPMethod: "POST", Path: "/filesystem/stat", Role: "FILESYSTEM_ATTRS_READ", Isolated: true}

// newListdirParams has two fixed forms. With onlyDirectories the NAS opens no file, so the call is
// several times cheaper, and a FIFO cannot hang it.
func newListdirParams(directory string, onlyDirectories bool) []any {
	filters := []any{}
	if onlyDirectories {
		filters = []any{[]any{"type", "=", "DIRECTORY"}}
	}
	return []any{directory, filters, map[string]any{}}
}

func planDirectory(request *Request) (*Plan, error) {
	directory, err := policy.CleanPath(*request.Target)
	if err != nil {
		return nil, err
	}
	if err := parseExtras(request.Query, nil); err != nil {
		return nil, err
	}
	scope := request.Scope
	if err := scope.AuthorizePath(directory); err != nil {
		return nil, &PathError{directory, err, scope.PathRoots()}
	}
	// Above its roots, a scope sees only directories.
	isAncestor := !scope.ContainsDirectory(directory)
	filter := func(snapshots []*Snapshot) query.Table {
		entries := snapshots[0].Value.entries
		if !isAncestor {
			return &entryTable{entries, scope, directory}
		}
		var visible query.Records
		for row := range entries.Len() {
			if entry := scope.RedactEntry(directory, entries.Record(row)); entry != nil {
				visible = append(visible, entry)
			}
		}
		return visible
	}
	onlyDirectories := isAncestor || request.Query.FindRequiredText("type") == "DIRECTORY"
	return &Plan{Filter: filter, directory: directory, onlyDirectories: onlyDirectories}, nil
}

// entryTable is a directory inside the scope. All its entries are visible, and a plainEntry is never redacted.
type entryTable struct {
	entries   *directoryEntries
	scope     *policy.Scope
	directory string
}

func (t *entryTable) Len() int { return t.entries.Len() }

func (t *entryTable) Field(row int, name string) *jsonvalue.Value {
	if t.entries.rows[row].kind != plainEntry {
		return t.Record(row, nil).Get(name)
	}
	return t.entries.RawField(row, name)
}

func (t *entryTable) Record(row int, _ []string) *jsonvalue.Value {
	return t.scope.RedactEntry(t.directory, t.entries.Record(row))
}
