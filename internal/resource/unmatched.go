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
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// FindUnmatchedRoots describes each dataset and path that a scope names and that would not be served,
// which is most often a typo. It calls only what the instance's routes use, since the key may lack the
// other roles.
func (s *Store) FindUnmatchedRoots(ctx context.Context, scope *policy.Scope) (unmatched []string, _ error) {
	datasets, paths := scope.DeclaredRoots()
	upstreams := ListUpstreams(s.config.Instance)
	load := sync.OnceValues(func() (*View, error) {
		if slices.Contains(upstreams, datasetUpstream) {
			return s.Load(ctx, &Plan{upstream: datasetUpstream}, "", false)
		}
		return s.Load(ctx, &Plan{upstream: poolUpstream}, "", false)
	})
	for _, name := range datasets {
		if reason, err := s.explainUnmatchedDataset(name, upstreams, load); err != nil {
			return nil, err
		} else if reason != "" {
			unmatched = append(unmatched, fmt.Sprintf("dataset %q %s", name, reason))
		} else if directory := policy.ToDirectory(name); !slices.Contains(upstreams, datasetUpstream) && scope.ContainsDirectory(directory) {
			paths = append(slices.Clip(paths), directory) // only its directory shows that it exists
		}
	}
	if !slices.Contains(upstreams, Directory.Upstream) {
		return unmatched, nil
	}
	for _, root := range paths {
		err := s.verifyRoot(ctx, root)
		if cause, ok := errors.AsType[*PathError](err); ok {
			unmatched = append(unmatched, fmt.Sprintf("path %q %s", root, cause.Err))
		} else if err != nil {
			return nil, err
		}
	}
	return unmatched, nil
}

// explainUnmatchedDataset returns an empty reason if the upstreams show nothing wrong with the name.
// load returns the datasets if upstreams has them, and otherwise the pools.
func (s *Store) explainUnmatchedDataset(name string, upstreams []*Upstream, load func() (*View, error)) (reason string, _ error) {
	switch {
	case s.config.Instance.ClassifyDataset(name) == policy.Hidden:
		return "is outside --allow.datasets", nil
	case slices.Contains(upstreams, datasetUpstream):
		view, err := load()
		if err != nil || findNode(view.snapshot.tree.roots, name) != nil {
			return "", err
		}
		return "does not exist, or its pool is offline", nil
	case slices.Contains(upstreams, poolUpstream):
		poolName, _, _ := strings.Cut(name, "/")
		view, err := load()
		if err != nil || slices.ContainsFunc(view.snapshot.value.Parts(), func(pool *jsonvalue.Value) bool { return pool.Get("name").Text() == poolName }) {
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
	view, err := s.Load(ctx, &Plan{Params: newListdirParams(directory, true), upstream: Directory.Upstream, directory: directory}, "", false)
	if err != nil {
		return nil, err
	}
	return view.snapshot.entries, nil
}
