package fakenas

import (
	"fmt"
	"path"
	"strings"
	"time"
)

// mountPointInode is the inode of every dataset's root, as in ZFS. Only dev tells two of them apart.
const mountPointInode = 34

func (r Release) statPath(fs *filesystem, text string) result {
	if err := r.validatePath(text); err != nil {
		return result{err: err}
	}
	if !path.IsAbs(text) && !r.isCORE() {
		return result{err: newCallError(einval, "%s: path must be absolute", text)}
	}
	// SCALE removes a trailing slash. CORE passes it to lstat, which then follows the last component.
	n, code := (&pathResolver{root: fs.root}).resolve(fs.root, text, r.isCORE() && strings.HasSuffix(text, "/"))
	var target *node
	if code == 0 {
		if target, code = fs.followSymlink(n); code != 0 && r.isCORE() {
			return result{err: newCallError(enoent, "Path not found [%s].", text)}
		}
	}
	switch {
	case code == enoent:
		return result{err: newCallError(enoent, "Path %s not found", text)}
	case code != 0:
		return result{err: r.newOSError(code, text)}
	case r.isCORE():
		return result{body: r.appendStatFields([]byte{'{'}, n)}
	}
	realPath := "/" + strings.Join(splitPath(text), "/")
	if n.Type == Symlink || r.StatResolvesAll {
		realPath = fs.resolveText(text)
	}
	return result{body: r.appendStatFields(fmt.Appendf(nil, `{"realpath":%s,"type":%q,`, quoteString(realPath), n.Type), target)}
}

// appendStatFields completes an object with the fields that describe n.
func (r Release) appendStatFields(text []byte, n *node) []byte {
	formatTime := func(t time.Time) string {
		return fmt.Sprintf("%d.%06d", t.Unix(), choose(r.WholeSecondTimes, 0, t.Nanosecond()/1000))
	}
	linkCount, mountID := choose(n.Type == Directory, 2, 1), n.findMountPoint().id
	for _, entry := range n.entries {
		if entry.Type == Directory && entry.replacement == nil {
			linkCount++
		}
	}
	text = fmt.Appendf(r.appendAttributes(text, n), `,"atime":%s,"mtime":%s,"ctime":%s,"dev":%d,"inode":%d,"nlink":%d,"user":"apps","group":"apps"`,
		formatTime(n.btime), formatTime(n.mtime), formatTime(n.ctime), mountID, choose(n.isMountPoint, mountPointInode, n.id), linkCount)
	if !r.isCORE() {
		text = fmt.Appendf(text, `,"btime":%s`, formatTime(n.btime))
	}
	if r.isAtLeast(v2404) {
		text = fmt.Appendf(text, `,"mount_id":%d`, mountID)
	}
	return append(text, '}')
}

var fileModes = map[FileType]int{Directory: 0o40755, Regular: 0o100644, Symlink: 0o120777, FIFO: 0o10644}

// appendAttributes appends the fields that stat and listdir share.
func (r Release) appendAttributes(text []byte, n *node) []byte {
	size := n.Size + int64(len(n.Target))
	if n.Type == Directory {
		size = int64(2 + len(n.entries) + n.GeneratedFileCount)
	}
	text = fmt.Appendf(text, `"size":%d,"mode":%d,"acl":false,"uid":1000,"gid":1000`, size, fileModes[n.Type])
	if !r.isCORE() {
		text = fmt.Appendf(text, `,"is_mountpoint":%t,"is_ctldir":%t`, n.isMountPoint, n.isControlDirectory)
	}
	if r.isAtLeast(v2404) {
		text = fmt.Appendf(text, `,"allocation_size":%d,"attributes":%s`, (n.Size+4095)&^4095,
			marshal(r.listStatxAttributes(n)))
	}
	return text
}

func (r Release) listStatxAttributes(n *node) (attributes []string) {
	if n.isLocked {
		attributes = append(attributes, "IMMUTABLE")
	}
	if n.isMountPoint {
		attributes = append(attributes, "MOUNT_ROOT")
	}
	if r.isAtLeast(v27) && n.findMountPoint().isReadOnly {
		attributes = append(attributes, "RDONLY")
	}
	return attributes
}

func (n *node) findMountPoint() *node {
	for !n.isMountPoint {
		n = n.parent
	}
	return n
}
