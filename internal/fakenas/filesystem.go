package fakenas

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// filesystem is the directory tree of a fixture. storage.mu guards it.
type filesystem struct {
	root        *node
	lastID      int
	lastTime    time.Time
	clockOffset time.Duration
}

// node is an inode, with the one directory entry that links to it.
type node struct {
	File
	metadata
	parent                   *node
	naming                   namingRules
	isMountPoint, isReadOnly bool
	isLocked                 bool // the empty, immutable directory on which a locked dataset would be mounted
	isControlDirectory       bool // .zfs
	entries                  []*node
	byName                   map[string]*node
}

// metadata is the part of a node that the fixture does not describe, and that survives a rebuild.
type metadata struct {
	id                  int
	btime, mtime, ctime time.Time
	replacement         *node // the symlink that SwapWithSymlink has put at this node's path
}

// fixtureTime is the timestamp of the files that a NAS starts with.
var fixtureTime = time.Unix(bootTime, 250e6)

func newFilesystem(fixture Fixture) *filesystem {
	fs := &filesystem{}
	fs.rebuild(fixture)
	fs.root.resetTimes()
	return fs
}

func (n *node) resetTimes() {
	n.btime, n.mtime, n.ctime = fixtureTime, fixtureTime, fixtureTime
	for _, child := range n.byName {
		child.resetTimes()
	}
}

func (fs *filesystem) setClockOffset(offset time.Duration) {
	if offset != fs.clockOffset {
		fs.clockOffset, fs.lastTime = offset, time.Time{}
	}
}

func (fs *filesystem) readClock() time.Time { return time.Now().Round(0).Add(fs.clockOffset) }

// nextTime is the current time, made strictly increasing. A kernel's timestamps have a coarser resolution.
func (fs *filesystem) nextTime() time.Time {
	now, earliest := fs.readClock(), fs.lastTime.Add(time.Microsecond)
	fs.lastTime = choose(now.After(earliest), now, earliest)
	return fs.lastTime
}

func (fs *filesystem) markModified(n *node) {
	n.mtime = fs.nextTime()
	n.ctime = n.mtime
}

func (fs *filesystem) newNode(parent *node, file File) *node {
	fs.lastID++
	now := fs.readClock()
	n := &node{File: file, metadata: metadata{id: 100 + fs.lastID, btime: now, mtime: now, ctime: now}, parent: parent}
	if parent != nil {
		n.naming = parent.naming
	}
	return n
}

// rebuild makes the tree match fixture. Nodes that are unchanged keep their metadata.
func (fs *filesystem) rebuild(fixture Fixture) {
	previous := fs.root
	fs.root = fs.newNode(nil, File{Path: "/", Type: Directory})
	fs.root.isMountPoint, fs.root.parent = true, fs.root
	mnt := fs.ensurePath("/mnt")
	for _, d := range fixture.Datasets {
		fs.mountDataset(d)
	}
	for key := range fixture.Recorded {
		if path.IsAbs(key) {
			fs.ensurePath(key)
		}
	}
	for _, file := range fixture.Files {
		fs.ensurePath(file.Path).File = file
	}
	fs.root.clearLockedDirectories()
	if apps := mnt.byName[".ix-apps"]; apps != nil {
		apps.isMountPoint = true
	}
	if previous != nil {
		fs.copyMetadata(fs.root, previous)
	}
}

// clearLockedDirectories removes the files and the mount points that are inside locked datasets.
func (n *node) clearLockedDirectories() {
	if n.isLocked {
		n.entries, n.byName = nil, nil
	}
	for _, child := range n.entries {
		child.clearLockedDirectories()
	}
}

// copyMetadata gives n the identity of previous, recursively, unless n has replaced it.
func (fs *filesystem) copyMetadata(n, previous *node) (isSameNode bool) {
	if previous == nil || n.Type != previous.Type || n.Target != previous.Target || n.isMountPoint != previous.isMountPoint {
		return false
	}
	if n.metadata = previous.metadata; n.replacement != nil {
		n.replacement.parent = n.parent
	}
	isModified := n.File != previous.File || len(n.byName) != len(previous.byName)
	for name, child := range n.byName {
		isModified = !fs.copyMetadata(child, previous.byName[name]) || isModified
	}
	if isModified {
		fs.markModified(n)
	}
	return true
}

// ensurePath returns the node at an absolute path, and creates the missing components as directories.
func (fs *filesystem) ensurePath(absolutePath string) *node {
	n := fs.root
	for _, name := range splitPath(absolutePath) {
		if n.byName[name] == nil {
			n.entries = append(n.entries, fs.linkDirectory(n, name))
		}
		n = n.byName[name]
	}
	return n
}

func (fs *filesystem) linkDirectory(parent *node, name string) *node {
	directory := fs.newNode(parent, File{Path: path.Join(parent.Path, name), Type: Directory})
	fs.link(parent, directory)
	return directory
}

// link makes n reachable by its name. It does not add n to the entries that a listing shows.
func (fs *filesystem) link(parent, n *node) {
	if parent.byName == nil {
		parent.byName = map[string]*node{}
	}
	parent.byName[path.Base(n.Path)], n.parent = n, parent
	fs.markModified(parent)
}

func (fs *filesystem) mountDataset(d Dataset) {
	if !d.hasDirectory() {
		return
	}
	directory := fs.ensurePath(d.mountpoint())
	directory.isLocked = d.Locked
	if !d.Locked {
		directory.isMountPoint, directory.naming = true, namingRules{d.IgnoresCase, d.FormD}
		directory.isReadOnly = d.ReadOnly
		fs.linkDirectory(directory, ".zfs").isControlDirectory = true // can be entered, but is not listed
	}
}

// findNode follows no symlink, and ignores replacements.
func (fs *filesystem) findNode(absolutePath string) *node {
	n := fs.root
	for _, name := range splitPath(absolutePath) {
		if n = n.byName[name]; n == nil {
			break
		}
	}
	return n
}

func (fs *filesystem) remove(absolutePath string) {
	if n := fs.findNode(absolutePath); n != nil {
		delete(n.parent.byName, path.Base(absolutePath))
		n.parent.entries = slices.DeleteFunc(n.parent.entries, func(entry *node) bool { return entry == n })
		fs.markModified(n.parent)
	}
}

func splitPath(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '/' })
}

// SwapWithSymlink renames a directory away and puts a symlink to target at its path, in one step.
// It panics if the fixture has no such directory.
func (n *NAS) SwapWithSymlink(directoryPath, target string) {
	n.renameDirectory(directoryPath, func(fs *filesystem, directory *node) {
		directory.replacement = fs.newNode(directory.parent, File{Path: directory.Path, Type: Symlink, Target: target})
	})
}

// RestoreDirectory reverses SwapWithSymlink. The directory has its old inode and mtime, and a new ctime.
func (n *NAS) RestoreDirectory(directoryPath string) {
	n.renameDirectory(directoryPath, func(_ *filesystem, directory *node) { directory.replacement = nil })
}

func (n *NAS) renameDirectory(directoryPath string, rename func(*filesystem, *node)) {
	n.storage.mutate(func() {
		fs := n.storage.files
		directory := fs.findNode(directoryPath)
		if directory == nil || directory.Type != Directory {
			panic(fmt.Sprintf("fakenas: %q is not a directory of the fixture", directoryPath))
		}
		previous := directory.replacement
		if rename(fs, directory); directory.replacement != previous {
			fs.markModified(directory.parent)
			directory.ctime = fs.nextTime()
		}
	})
}
