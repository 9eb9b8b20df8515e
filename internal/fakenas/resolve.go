package fakenas

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxSymlinks   = 40   // followed in one resolution
	maxNameBytes  = 255  // of one component
	maxPathLength = 1024 // characters in a path parameter
)

// pathResolver resolves one path as the kernel does.
type pathResolver struct {
	root         *node
	symlinkCount int
}

// resolve follows a symlink in the last component only if followLast is true. A relative path starts at directory.
func (r *pathResolver) resolve(directory *node, text string, followLast bool) (*node, errno) {
	current, names := choose(path.IsAbs(text), r.root, directory), splitPath(text)
	for i, name := range names {
		switch {
		case current.Type != Directory:
			return nil, enotdir
		case len(name) > maxNameBytes:
			return nil, enametoolong
		}
		next := current.lookUpEntry(name)
		if next == nil {
			return nil, enoent
		}
		if next.Type == Symlink && (followLast || i < len(names)-1) {
			if r.symlinkCount++; r.symlinkCount > maxSymlinks {
				return nil, eloop
			}
			var code errno
			if next, code = r.resolve(current, next.Target, true); code != 0 {
				return nil, code
			}
		}
		current = next
	}
	return current, 0
}

// followSymlink returns n's target, or n if it is not a symlink.
func (fs *filesystem) followSymlink(n *node) (*node, errno) {
	if n.Type != Symlink {
		return n, 0
	}
	return (&pathResolver{root: fs.root}).resolve(n.parent, n.Target, true)
}

func (n *node) lookUpEntry(name string) *node {
	switch name {
	case ".":
		return n
	case "..":
		return n.parent
	}
	entry := n.byName[name]
	if entry == nil && n.ignoresCase {
		if i := slices.IndexFunc(n.entries, func(e *node) bool { return strings.EqualFold(path.Base(e.Path), name) }); i >= 0 {
			entry = n.entries[i]
		}
	}
	if entry == nil {
		return n.lookUpGeneratedFile(name)
	}
	return cmp.Or(entry.replacement, entry)
}

func (r Release) validatePath(text string) *callError {
	switch {
	case utf8.RuneCountInString(text) <= maxPathLength:
		return nil
	case r.isAtLeast(v2504):
		return newValidationError("path", "String should have at most 1024 characters")
	case r.isAtLeast(v2404):
		return newValidationError("path", "The value may not be longer than 1024 characters")
	default:
		return newValidationError("path", "Value greater than 1024 not allowed")
	}
}
