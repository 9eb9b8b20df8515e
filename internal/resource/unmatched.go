package resource

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// ScopeChecker compares scopes with the NAS. It loads the datasets once for all of them, even if they are
// too large to cache. It calls only what the instance's routes use, since the key may lack the other roles.
type ScopeChecker struct {
	store     *Store
	upstreams []*Upstream
	loadData  func() (*Data, error) // the datasets if upstreams has them, and otherwise the pools
}

// NewScopeChecker returns a checker for one pass over the scopes.
func (s *Store) NewScopeChecker(ctx context.Context) *ScopeChecker {
	c := &ScopeChecker{store: s, upstreams: ListUpstreams(s.config.Instance)}
	c.loadData = sync.OnceValues(func() (*Data, error) {
		upstream := poolUpstream
		if slices.Contains(c.upstreams, datasetUpstream) {
			upstream = datasetUpstream
		}
		snapshot, _, err := s.mirrors[upstream].Get(ctx, mirror.Freshness{MaxStale: mirror.Unlimited})
		if err != nil {
			return nil, err
		}
		return snapshot.Value, nil
	})
	return c
}

// FindUnmatchedRoots describes each dataset and path that a scope names and that would not be served,
// which is most often a typo.
func (c *ScopeChecker) FindUnmatchedRoots(ctx context.Context, scope *policy.Scope) (unmatched []string, _ error) {
	datasets, paths := scope.DeclaredRoots()
	for _, name := range datasets {
		reason, err := c.explainUnmatchedDataset(name)
		directory := policy.ToDirectory(name)
		switch {
		case err != nil:
			return nil, err
		case reason != "":
			unmatched = append(unmatched, fmt.Sprintf("dataset %q %s", name, reason))
		case !slices.Contains(c.upstreams, datasetUpstream) && scope.ContainsDirectory(directory):
			paths = append(slices.Clip(paths), directory) // only its directory shows that it exists
		}
	}
	if !slices.Contains(c.upstreams, listdirUpstream) {
		return unmatched, nil
	}
	movedMounts, err := c.explainMovedMounts(scope)
	if err != nil {
		return nil, err
	}
	unmatched = append(unmatched, movedMounts...)
	for _, root := range paths {
		err := c.store.verifyRoot(ctx, root)
		if cause, ok := errors.AsType[*PathError](err); ok {
			unmatched = append(unmatched, fmt.Sprintf("path %q %s", root, cause.Err))
		} else if err != nil {
			return nil, err
		}
	}
	return unmatched, nil
}

// explainUnmatchedDataset returns an empty reason if the upstreams show nothing wrong with the name.
func (c *ScopeChecker) explainUnmatchedDataset(name string) (reason string, _ error) {
	switch {
	case c.store.config.Instance.ClassifyDataset(name) == policy.Hidden:
		return "is outside --allow.datasets", nil
	case slices.Contains(c.upstreams, datasetUpstream):
		data, err := c.loadData()
		if err != nil || findNode(data.roots, name) != nil {
			return "", err
		}
		return "does not exist, or its pool is offline", nil
	case slices.Contains(c.upstreams, poolUpstream):
		poolName, _, _ := strings.Cut(name, "/")
		isItsPool := func(pool *jsonvalue.Value) bool { return pool.Get("name").Text() == poolName }
		data, err := c.loadData()
		if err != nil || slices.ContainsFunc(data.value.Parts(), isItsPool) {
			return "", err
		}
		return "is in no pool of the NAS", nil
	default:
		return "", nil
	}
}

// explainMovedMounts describes each dataset of the scope whose files are outside its paths, although those
// have the directory of the dataset's name. A last item says how to correct the paths.
func (c *ScopeChecker) explainMovedMounts(scope *policy.Scope) (reasons []string, _ error) {
	datasets, _ := scope.DeclaredRoots()
	hasPathRoute := scope.ForRoute(Directory.Route) != nil || scope.ForRoute(Resolve.Route) != nil
	if len(datasets) == 0 || !hasPathRoute || !slices.Contains(c.upstreams, datasetUpstream) {
		return nil, nil
	}
	data, err := c.loadData()
	if err != nil {
		return nil, err
	}
	corrected := scope.PathRoots()
	for _, name := range datasets {
		node := findNode(data.roots, name)
		directory := policy.ToDirectory(name)
		if node == nil || !scope.ContainsDirectory(directory) {
			continue
		}
		mountpoint := node.record.Get("mountpoint").Text()
		if path.IsAbs(mountpoint) && !scope.ContainsDirectory(mountpoint) {
			reasons = append(reasons, fmt.Sprintf("dataset %q is mounted at %q, outside the allowed paths", name, mountpoint))
			corrected = slices.DeleteFunc(corrected, func(root string) bool { return root == directory })
			corrected = append(corrected, mountpoint)
		}
	}
	if len(reasons) == 0 {
		return nil, nil
	}
	slices.Sort(corrected)
	return append(reasons, c.formatPathsAdvice(scope, corrected)), nil
}

// formatPathsAdvice returns the setting that gives scope exactly these paths.
func (c *ScopeChecker) formatPathsAdvice(scope *policy.Scope, paths []string) string {
	instance := c.store.config.Instance
	if scope == instance {
		return "set --allow.paths=" + strings.Join(paths, ",")
	}
	var quoted, missing []string
	for _, root := range paths {
		quoted = append(quoted, strconv.Quote(root))
		if !instance.ContainsDirectory(root) {
			missing = append(missing, root)
		}
	}
	advice := "give its entry the line paths: [" + strings.Join(quoted, ", ") + "]"
	if len(missing) > 0 {
		advice += " and set --allow.paths=" + strings.Join(append(instance.PathRoots(), missing...), ",")
	}
	return advice
}

// verifyRoot lists a root's subdirectories as a client would, so that it fails where serving does.
// On some releases only its parent's listing shows the spelling of its name. That need not be listable.
func (s *Store) verifyRoot(ctx context.Context, root string) error {
	if _, err := s.loadSubdirectories(ctx, root); err != nil {
		return err
	}
	parent := path.Dir(root)
	var spellings []string
	if siblings, err := s.loadSubdirectories(ctx, parent); err == nil {
		for row := range siblings.Len() {
			if sibling := path.Join(parent, siblings.RawField(row, "name").Text()); policy.MayBeSamePath(sibling, root) {
				spellings = append(spellings, sibling)
			}
		}
	}
	switch {
	case len(spellings) == 0 || slices.Contains(spellings, root):
		return nil
	case policy.IsSameText(spellings[0], root): // its parent's listing would not show it to the scope
		cause := fmt.Errorf("differs in Unicode normalization from the directory's name, %+q", spellings[0])
		return &PathError{Path: root, Err: cause}
	default:
		return newLetterCaseError(root, spellings[0])
	}
}

func (s *Store) loadSubdirectories(ctx context.Context, directory string) (*directoryEntries, error) {
	if err := s.config.Instance.AuthorizePath(directory); err != nil {
		return nil, &PathError{Path: directory, Err: err}
	}
	snapshot, _, err := s.listings.newListing(directory, true, "").Get(ctx, mirror.Freshness{})
	if err != nil {
		return nil, err
	}
	return snapshot.Value.entries, nil
}
