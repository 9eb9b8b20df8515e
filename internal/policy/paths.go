package policy

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

const (
	maxPathBytes      = 4096 // before cleaning
	maxPathCharacters = 1024 // TrueNAS's limit
	maxPathComponents = 64
)

// ErrOutsideScope means that a path is not in the allowed paths.
var ErrOutsideScope = errors.New("is outside the allowed paths")

// CleanPath resolves ".", ".." and repeated slashes in an absolute path, without an upstream call.
func CleanPath(text string) (string, error) {
	switch clean := path.Clean(text); {
	case len(text) > maxPathBytes:
		return "", fmt.Errorf("the path is over %d bytes", maxPathBytes)
	case !path.IsAbs(text):
		return "", fmt.Errorf("path %q must be absolute, such as /mnt/tank", text)
	case strings.ContainsRune(text, 0) || !utf8.ValidString(text):
		return "", errors.New("the path must be UTF-8 with no NUL")
	case utf8.RuneCountInString(clean) > maxPathCharacters:
		return "", fmt.Errorf("the path is over TrueNAS's limit of %d characters", maxPathCharacters)
	case strings.Count(clean, "/") > maxPathComponents:
		return "", fmt.Errorf("the path has over %d components", maxPathComponents)
	default:
		return clean, nil
	}
}

// AuthorizePath checks a clean path by its text alone: it must be in a root, or between /mnt and one.
func (s *Scope) AuthorizePath(directory string) error {
	if IsReservedPath(directory) || !s.paths.contain(directory) && !s.isAncestorDirectory(directory) {
		return ErrOutsideScope
	}
	return nil
}

func (s *Scope) isAncestorDirectory(directory string) bool {
	return IsInSubtree(directory, mountRoot) && s.paths.isAncestorOfRoot(directory)
}

// IsReservedPath covers .zfs, which holds deleted files and which a dataset may match in any letter
// case, and TrueNAS's own mounts such as /mnt/.ix-apps. No pool name starts with a dot.
func IsReservedPath(name string) bool {
	return strings.HasPrefix(name, mountRoot+"/.") || strings.Contains(strings.ToLower(name)+"/", "/.zfs/")
}

// ListPathPrefixes returns "/" and each longer prefix of a clean path, up to the path itself.
func ListPathPrefixes(directory string) []string {
	prefixes := []string{directory}
	for directory != "/" {
		directory = path.Dir(directory)
		prefixes = append(prefixes, directory)
	}
	slices.Reverse(prefixes)
	return prefixes
}

// ListPathComponents returns the prefixes of an authorized path that must be real directories, from
// the top. They start below /mnt, or else at the outermost root, whose parent is the operator's.
func (s *Scope) ListPathComponents(directory string) []string {
	return slices.DeleteFunc(ListPathPrefixes(directory), func(prefix string) bool {
		return prefix == "/" || prefix == mountRoot || !IsInSubtree(prefix, mountRoot) && !s.paths.contain(prefix)
	})
}

// ContainsDirectory reports whether a directory is in a root, so that all its entries are visible.
func (s *Scope) ContainsDirectory(directory string) bool { return s.paths.contain(directory) }

// RedactEntry returns an entry of an authorized directory as the scope sees it, or nil.
func (s *Scope) RedactEntry(directory string, entry *jsonvalue.Value) *jsonvalue.Value {
	entryType := entry.Get("type").Text()
	if s.ContainsDirectory(directory) {
		if entryType == "SYMLINK" {
			return s.redactSymlink(entry)
		}
		return entry
	}
	switch entryPath := path.Join(directory, entry.Get("name").Text()); {
	case entryType != "DIRECTORY" || !s.isAncestorDirectory(entryPath):
		return nil
	case s.paths.contain(entryPath):
		return entry
	default:
		return entry.Only("name", "path", "type", "acl")
	}
}

// redactSymlink keeps no attribute of the target, even if realpath is in scope: TrueNAS reads the two in
// separate steps, between which a user can redirect the link.
func (s *Scope) redactSymlink(entry *jsonvalue.Value) *jsonvalue.Value {
	realpath := entry.Get("realpath")
	if !s.containsTarget(realpath.Text()) {
		return RedactTarget(entry)
	}
	return RedactTarget(entry).With(realpath)
}

// containsTarget reports whether the scope could reach a resolved path without any symlink.
func (s *Scope) containsTarget(realpath string) bool {
	return s.paths.contain(realpath) && !IsReservedPath(realpath) && realpath == path.Clean(realpath)
}

// RedactTarget nulls all fields of an entry that could describe a symlink's target.
func RedactTarget(entry *jsonvalue.Value) *jsonvalue.Value {
	return entry.Edit(func(field *jsonvalue.Value) *jsonvalue.Value {
		if name := field.Name(); name == "name" || name == "path" || name == "type" {
			return field
		}
		return field.AsNull()
	})
}
