package policy

import (
	"slices"
	"strings"
)

// mountRoot is where TrueNAS mounts pools. A dataset's directory is mountRoot/name.
const mountRoot = "/mnt"

// subtrees is a set of clean dataset names or paths, each with everything below it.
type subtrees []string

// IsInSubtree reports whether name is root or below it. It compares whole components: tank/apps is
// not in tank/app.
func IsInSubtree(name, root string) bool {
	rest, ok := strings.CutPrefix(name, root)
	return ok && (rest == "" || rest[0] == '/' || root == "/")
}

func (roots subtrees) contain(name string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return IsInSubtree(name, root) })
}

// isAncestorOfRoot reports whether name is one of the roots or an ancestor of one.
func (roots subtrees) isAncestorOfRoot(name string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return IsInSubtree(root, name) })
}

// intersect returns a sorted set that is never nil.
func (roots subtrees) intersect(others subtrees) subtrees {
	common := append(append(subtrees{}, roots...), others...)
	common = slices.DeleteFunc(common, func(name string) bool { return !roots.contain(name) || !others.contain(name) })
	slices.Sort(common)
	return slices.Compact(common)
}

// ToDirectory returns the directory of a dataset.
func ToDirectory(dataset string) string { return mountRoot + "/" + dataset }

func toDirectories(datasets []string) (directories subtrees) {
	for _, name := range datasets {
		directories = append(directories, ToDirectory(name))
	}
	return directories
}

func toDatasets(directories subtrees) (datasets subtrees) {
	for _, directory := range directories {
		if name, ok := strings.CutPrefix(directory, mountRoot+"/"); ok {
			datasets = append(datasets, name)
		}
	}
	return datasets
}
