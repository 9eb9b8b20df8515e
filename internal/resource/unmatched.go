package resource

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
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

// verifyRoot lists a root's subdirectories as a client would, so that it fails where serving does.
func (s *Store) verifyRoot(ctx context.Context, root string) error {
	entries, err := s.loadSubdirectories(ctx, root)
	if err != nil || entries.Len() > 0 {
		return err
	}
	// No realpath has shown the letter case of its name, so its parent must. That need not be listable.
	if siblings, err := s.loadSubdirectories(ctx, path.Dir(root)); err == nil {
		var names []string
		for row := range siblings.Len() {
			names = append(names, siblings.Field(row, "name").Text())
		}
		if name := path.Base(root); !slices.Contains(names, name) && slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) }) {
			return &PathError{Path: root, Err: policy.ErrLetterCase}
		}
	}
	return nil
}

func (s *Store) loadSubdirectories(ctx context.Context, directory string) (*jsonvalue.PackedList, error) {
	if err := s.config.Instance.AuthorizePath(directory); err != nil {
		return nil, &PathError{Path: directory, Err: err}
	}
	snapshot, _, err := s.listings.newListing(directory, true, "").Get(ctx, mirror.Freshness{})
	if err != nil {
		return nil, err
	}
	return snapshot.Value.entries, nil
}
