package fakenas

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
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
	if entry == nil && n.naming != (namingRules{}) {
		hasName := func(e *node) bool { return n.naming.isSameName(path.Base(e.Path), name) }
		if i := slices.IndexFunc(n.entries, hasName); i >= 0 {
			entry = n.entries[i]
		}
	}
	if entry == nil {
		return n.lookUpGeneratedFile(name)
	}
	return cmp.Or(entry.replacement, entry)
}

// namingRules are a dataset's casesensitivity and normalization. They affect look-ups, and not the stored names.
type namingRules struct{ ignoresCase, isFormD bool }

func (r namingRules) isSameName(a, b string) bool {
	if r.isFormD {
		a, b = norm.NFD.String(a), norm.NFD.String(b)
	}
	return a == b || r.ignoresCase && strings.EqualFold(a, b)
}

// resolveText is Python's os.path.realpath. It replaces the components that are symlinks now, and keeps
// the spelling of the others, whether or not they exist.
func (fs *filesystem) resolveText(text string) string {
	resolved, names := "/", splitPath(text)
	for symlinkCount := 0; len(names) > 0; {
		parent := resolved
		resolved, names = path.Join(parent, names[0]), names[1:]
		n, code := (&pathResolver{root: fs.root}).resolve(fs.root, resolved, false)
		if code == 0 && n.Type == Symlink && symlinkCount < maxSymlinks {
			symlinkCount++
			resolved, names = choose(path.IsAbs(n.Target), "/", parent), append(splitPath(n.Target), names...)
		}
	}
	return resolved
}

// movedSuffix ends the name to which SwapWithSymlink has renamed a directory.
const movedSuffix = ".moved"

// findDescriptorPath returns what /proc/self/fd shows now for a node that was opened earlier.
func (fs *filesystem) findDescriptorPath(opened *node) string {
	current := fs.findNode(opened.Path)
	if current == nil {
		current = opened.parent.lookUpGeneratedFile(path.Base(opened.Path))
	}
	if current == nil || current.id != opened.id {
		return opened.Path + " (deleted)"
	}
	text := current.Path
	for n := current; n != n.parent; n = n.parent {
		if n.replacement != nil {
			text = replaceAncestor(text, n.Path, n.Path+movedSuffix)
		}
	}
	return text
}

func (r Release) validatePath(text string) *callError {
	switch {
	case r.RefusesLineBreaks && strings.ContainsAny(text, "\r\n"):
		return newValidationError("path", "Value error, Line breaks are not allowed")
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
