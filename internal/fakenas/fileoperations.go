package fakenas

import (
	"fmt"
	"path"
	"slices"
)

// The operations in this file are what a share's user can do. They update the fixture and the timestamps.
// Unlike Change, they do not rebuild the directory tree.

// CreateFile adds a directory entry and its missing ancestors.
func (n *NAS) CreateFile(file File) {
	s := n.storage
	s.mutate(func() {
		s.files.ensurePath(file.Path).File = file
		s.fixture.Files = append(s.fixture.Files, file)
	})
}

// RemoveFile removes a directory entry with everything below it. It panics if the entry does not exist.
func (n *NAS) RemoveFile(filePath string) {
	s := n.storage
	s.mutate(func() {
		s.recordFile(s.files.mustFindNode(filePath).parent)
		s.removeFile(filePath)
	})
}

// RenameFile moves a directory entry, and replaces the one at newPath. The entry keeps its inode.
// It panics if the entry or newPath's directory does not exist.
func (n *NAS) RenameFile(oldPath, newPath string) {
	s := n.storage
	s.mutate(func() {
		fs := s.files
		entry, parent := fs.mustFindNode(oldPath), fs.mustFindNode(path.Dir(newPath))
		s.recordFile(entry.parent)
		s.removeFile(newPath)
		fs.remove(oldPath)
		entry.setPath(newPath)
		fs.link(parent, entry)
		parent.entries = append(parent.entries, entry)
		entry.ctime = fs.nextTime()
		s.renameFiles(oldPath, newPath)
	})
}

// recordFile makes an implied directory explicit, so that it outlives its last entry when the tree is rebuilt.
func (s *storage) recordFile(n *node) {
	if !n.isMountPoint && !slices.Contains(s.fixture.Files, n.File) {
		s.fixture.Files = append(s.fixture.Files, n.File)
	}
}

func (s *storage) removeFile(filePath string) {
	s.fixture.Files = slices.DeleteFunc(s.fixture.Files, func(f File) bool { return isWithin(f.Path, filePath) })
	s.files.remove(filePath)
}

// renameFiles changes the paths in the fixture only.
func (s *storage) renameFiles(oldPath, newPath string) {
	for i := range s.fixture.Files {
		file := &s.fixture.Files[i]
		file.Path = replaceAncestor(file.Path, oldPath, newPath)
	}
}

func replaceAncestor(name, oldAncestor, newAncestor string) string {
	if !isWithin(name, oldAncestor) {
		return name
	}
	return newAncestor + name[len(oldAncestor):]
}

func (n *node) setPath(newPath string) {
	n.Path = newPath
	for name, child := range n.byName {
		child.setPath(path.Join(newPath, name))
	}
}

func (fs *filesystem) mustFindNode(absolutePath string) *node {
	n := fs.findNode(absolutePath)
	if n == nil {
		panic(fmt.Sprintf("fakenas: %q does not exist in the fixture", absolutePath))
	}
	return n
}

// touchDirectories implements State.BusyDirectories.
func (s *storage) touchDirectories(paths []string) {
	s.mutate(func() {
		for _, directoryPath := range paths {
			if directory := s.files.findNode(directoryPath); directory != nil {
				s.files.markModified(directory)
			}
		}
	})
}
