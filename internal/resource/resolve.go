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
		return query.Records{describeDirectory(scope, directory, snapshots[0].Value.value)}
	}
	return &Plan{Filter: filter, directory: directory, verifiesOnly: true}, parseExtras(request.Query, nil)
}

// describeDirectory has only those values of dataset that the scope could read on the dataset route.
// dataset may be nil.
func describeDirectory(scope *policy.Scope, directory string, dataset *jsonvalue.Value) *jsonvalue.Value {
	datasetName := dataset.Get("name").Text()
	getField := func(name string) *jsonvalue.Value {
		return scope.RedactDatasetField(datasetName, scope.ClassifyDataset(datasetName), dataset.Get(name))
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

// Get checks that the directory is a real one. The snapshot has expired, and its value is the record of
// the dataset that holds the directory, or nil.
func (v verification) Get(ctx context.Context, freshness mirror.Freshness) (_ *Snapshot, isHit bool, _ error) {
	version := mirror.NextVersion()
	lifetime := mirror.Policy{MinLatency: mirror.Unlimited}.NewLifetime(time.Now(), 0)
	// A mount point can be above the allowed roots, so every prefix is read.
	prefixes := policy.ListPathPrefixes(v.directory)
	stats, err := v.statInSlot(ctx, prefixes)
	if err != nil {
		return nil, false, err
	}
	dataset, err := v.findDataset(ctx, prefixes, stats, freshness)
	// A lock or a mount sends no event. Outside /mnt, no dataset is the usual case.
	if err == nil && dataset == nil && strings.HasPrefix(v.directory, policy.ToDirectory("")) {
		dataset, err = v.findDataset(ctx, prefixes, stats, mirror.Freshness{HasMaxAge: true})
	}
	if err != nil {
		return nil, false, err
	}
	return &Snapshot{Value: &Data{value: dataset}, Lifetime: lifetime, LoadVersion: version, Version: version}, false, nil
}

// statInSlot keeps its slot until the calls end, even if the client has left, since TrueNAS cannot cancel a call.
func (v verification) statInSlot(ctx context.Context, prefixes []string) (policy.PathStats, error) {
	release, err := v.slots.Acquire(ctx, v.client, 1)
	if err != nil {
		return nil, err
	}
	defer release()
	return v.statVerified(context.WithoutCancel(ctx), prefixes)
}

// findDataset returns the record of the dataset that is mounted at the deepest mount point among prefixes,
// or of a locked one whose mountpoint is below that. It returns nil unless exactly one agrees with stats.
func (v verification) findDataset(
	ctx context.Context, prefixes []string, stats policy.PathStats, freshness mirror.Freshness,
) (*jsonvalue.Value, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, v.store.config.Timeout, errClientTimeout)
	defer cancel()
	snapshot, _, err := v.store.mirrors[datasetUpstream].Get(ctx, freshness)
	if err != nil {
		return nil, err
	}
	candidates := groupByMountpoint(snapshot.Value.roots, prefixes)
	for index := len(prefixes) - 1; index > 0; index-- {
		datasets, err := v.confirmMountpoints(ctx, candidates[index], prefixes[index], stats[index].FileStat)
		if err != nil {
			return nil, err
		}
		isMountPoint := stats.IsMountPoint(index)
		if len(datasets) == 0 && !isMountPoint {
			continue
		}
		// A locked dataset is never mounted. An unlocked one that is not mounted may have been locked since.
		datasets = slices.DeleteFunc(datasets, func(dataset *jsonvalue.Value) bool {
			isLocked := dataset.Get("locked").Text() == "true"
			return isLocked == isMountPoint
		})
		if len(datasets) == 1 {
			return datasets[0], nil
		}
		break
	}
	return nil, nil
}

// groupByMountpoint returns, for each of prefixes, the records of the datasets whose mountpoint may be it.
func groupByMountpoint(roots []*datasetNode, prefixes []string) [][]*jsonvalue.Value {
	groups := make([][]*jsonvalue.Value, len(prefixes))
	forEachNode(roots, func(node *datasetNode) {
		mountpoint := node.record.Get("mountpoint").Text()
		if depth := strings.Count(mountpoint, "/"); depth < len(prefixes) && policy.MayBeSamePath(mountpoint, prefixes[depth]) {
			groups[depth] = append(groups[depth], node.record)
		}
	})
	return groups
}

// confirmMountpoints returns those of datasets whose mountpoint is directory. One with another spelling
// must be the same inode, since only some datasets ignore letter case.
func (v verification) confirmMountpoints(
	ctx context.Context, datasets []*jsonvalue.Value, directory string, directoryStat policy.FileStat,
) (confirmed []*jsonvalue.Value, _ error) {
	for _, dataset := range datasets {
		if mountpoint := dataset.Get("mountpoint").Text(); mountpoint != directory {
			stat, err := v.statComponent(ctx, mountpoint)
			if _, isPathError := errors.AsType[*PathError](err); err != nil && !isPathError {
				return nil, err
			}
			if err != nil || stat.Device != directoryStat.Device || stat.Inode != directoryStat.Inode {
				continue
			}
		}
		confirmed = append(confirmed, dataset)
	}
	return confirmed, nil
}
