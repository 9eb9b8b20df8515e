package resource

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/query"
)

// Resolve is the route with which a backend validates a submitted path.
var Resolve = &Descriptor{
	Route: "filesystem/resolve", OperationID: "resolvePath", NewPlan: planResolve,
	Upstream: listdirUpstream, FurtherUpstreams: []*Upstream{datasetUpstream},
}

func planResolve(request *Request) (*Plan, error) {
	directory, err := policy.CleanPath(*request.Target)
	if err != nil {
		return nil, err
	}
	// The kernel resolves ".." after a symlink, and so could reach another directory than CleanPath.
	if slices.Contains(strings.Split(*request.Target, "/"), "..") {
		return nil, errors.New(`the path must have no ".." component`)
	}
	scope := request.Scope
	if scope.AuthorizePath(directory) != nil || !scope.ContainsDirectory(directory) {
		return nil, &PathError{directory, policy.ErrOutsideScope, scope.PathRoots()}
	}
	filter := func(snapshots []*Snapshot) query.Table {
		holder := findMountedDataset(snapshots[1].Value.roots, directory)
		return query.Records{describeDirectory(scope, directory, holder)}
	}
	plan := &Plan{Upstreams: []*Upstream{datasetUpstream}, Filter: filter, directory: directory, verifiesOnly: true}
	return plan, parseExtras(request.Query, nil)
}

// findMountedDataset returns the dataset with the longest mountpoint that holds directory, or nil.
func findMountedDataset(roots []*datasetNode, directory string) (holder *datasetNode) {
	longest := 0
	forEachNode(roots, func(node *datasetNode) {
		mountpoint := node.record.Get("mountpoint").Text()
		if strings.HasPrefix(mountpoint, "/") && len(mountpoint) > longest && policy.IsInSubtree(directory, mountpoint) {
			holder, longest = node, len(mountpoint)
		}
	})
	return holder
}

// describeDirectory has only those values of holder that the scope could read on the dataset route.
func describeDirectory(scope *policy.Scope, directory string, holder *datasetNode) *jsonvalue.Value {
	getField := func(name string) *jsonvalue.Value {
		if holder == nil {
			return nil
		}
		return scope.RedactDatasetField(holder.name, scope.ClassifyDataset(holder.name), holder.record.Get(name))
	}
	available := getField("available").Get("parsed")
	if _, err := strconv.ParseInt(available.Text(), 10, 64); err != nil {
		available = nil
	}
	return jsonvalue.NewObject("", []*jsonvalue.Value{
		jsonvalue.NewString("path", directory),
		newNullableField("dataset", getField("name"), jsonvalue.String),
		newNullableField("available", available, jsonvalue.Number),
		newNullableField("readonly", getField("readonly").Get("parsed"), jsonvalue.Bool),
		newNullableField("locked", getField("locked"), jsonvalue.Bool),
	})
}

func newNullableField(name string, value *jsonvalue.Value, expected jsonvalue.Kind) *jsonvalue.Value {
	if value.Kind() != expected {
		return jsonvalue.FromJSON(name, "null")
	}
	return value.WithName(name)
}

// verification is the source of a check of a path, which is never cached.
type verification struct{ *listing }

func (verification) Lookup() *Snapshot { return nil }

// Get checks that the directory is a real one. The snapshot is empty, and has expired.
func (v verification) Get(ctx context.Context, _ mirror.Freshness) (_ *Snapshot, isHit bool, _ error) {
	release, err := v.slots.Acquire(ctx, v.client, 1)
	if err != nil {
		return nil, false, err
	}
	defer release()
	version := mirror.NextVersion()
	lifetime := mirror.Policy{MinLatency: mirror.Unlimited}.NewLifetime(time.Now(), 0)
	// TrueNAS cannot cancel a call, so the slot stays taken until the calls end.
	if err := v.verifyDirectory(context.WithoutCancel(ctx)); err != nil {
		return nil, false, err
	}
	return &Snapshot{Value: &Data{}, Lifetime: lifetime, LoadVersion: version, Version: version}, false, nil
}

func (v verification) verifyDirectory(ctx context.Context) error {
	_, err := v.statBeforeListing(ctx, v.store.config.Instance.ListPathComponents(v.directory))
	return err
}
