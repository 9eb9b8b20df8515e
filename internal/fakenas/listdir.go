package fakenas

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"unicode/utf8"
)

func (r Release) listDirectory(fs *filesystem, c Call) result {
	directory, err := r.openDirectory(fs, c)
	if err != nil {
		return result{err: err}
	}
	matches := compileFilters(c.Filters)
	matchesNode := func(n *node) bool {
		return matches(func(field string) any { return object{"name": path.Base(n.Path), "type": n.Type}[field] })
	}
	var entries [][]byte
	for _, n := range directory.entries {
		n = cmp.Or(n.replacement, n)
		entry, err := r.scanEntry(fs, c, n, matchesNode(n))
		if err != nil {
			return result{err: err}
		}
		if entry != nil {
			entries = append(entries, entry)
		}
	}
	listing := result{body: joinList(slicePage(entries, c.Options))}.applyOptions(c.Options)
	listing.work.returnedEntries = len(entries)
	// Generated files are returned all or none, so they support the type filter and select only.
	if n := directory.newGeneratedFile(namePlaceholder, 0); directory.GeneratedFileCount > 0 && matchesNode(n) && !c.Options.Count && !c.Options.Get {
		template := result{body: joinList([][]byte{r.encodeEntry(c.Path, n, n)})}.applyOptions(c.Options)
		listing.generated = &generatedEntries{directory.GeneratedFileCount, template.body}
		listing.work.returnedEntries += directory.GeneratedFileCount
	}
	listing.work.filteredEntries = len(directory.entries) + directory.GeneratedFileCount - listing.work.returnedEntries
	return listing
}

func joinList(elements [][]byte) []byte {
	list := []byte{'['}
	for i, element := range elements {
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, element...)
	}
	return append(list, ']')
}

func (r Release) openDirectory(fs *filesystem, c Call) (*node, *callError) {
	if err := r.validatePath(c.Path); err != nil {
		return nil, err
	}
	resolver := pathResolver{root: fs.root}
	switch directory, code := resolver.resolve(fs.root, c.Path, true); {
	case code == enametoolong: // the only one of these errors that pathlib's exists raises
		return nil, newException("[Errno %d] %s: '%s'", code, errnoTexts[code], c.Path)
	case code != 0:
		return nil, newCallError(enoent, "Directory %s does not exist", c.Path)
	case directory.Type != Directory:
		return nil, newCallError(enotdir, "Path %s is not a directory", c.Path)
	case resolver.symlinkCount == 0 || !r.RefusesSymlink:
		return directory, nil
	case len(c.Options.Select) > 0 && !slices.Contains(c.Options.Select, "zfs_attrs"):
		return nil, r.newOSError(eloop, c.Path)
	default:
		return nil, newCallError(eloop, "Symlinks are not permitted.")
	}
}

// scanEntry returns nil for an entry that is omitted. An entry that the filters reject can still fail the listing.
func (r Release) scanEntry(fs *filesystem, c Call, n *node, matchesFilters bool) ([]byte, *callError) {
	name := path.Base(n.Path)
	if !utf8.ValidString(name) && !r.NonUTF8Names {
		return nil, r.newUnicodeError(c.Path, name)
	}
	if !matchesFilters && r.isAtLeast(v28) {
		return nil, nil
	}
	target, code := fs.followSymlink(n)
	switch {
	case code != 0 && code != enoent:
		return nil, r.newOSError(code, path.Join(c.Path, name))
	case !matchesFilters, code == enoent && !r.BrokenLinks:
		return nil, nil
	case c.Path == "/mnt" && (r.OnlyMounts && !n.isMountPoint || r.HidesIxApps && name == ".ix-apps"):
		return nil, nil
	case r.HangsOnFIFO && target != nil && target.Type == FIFO && opensEntries(c.Options):
		return nil, errHang
	}
	return r.encodeEntry(c.Path, n, target), nil
}

// opensEntries reports whether the options request a field that needs a file descriptor.
func opensEntries(o Options) bool {
	return !o.Count && (len(o.Select) == 0 || slices.ContainsFunc(o.Select, func(field string) bool {
		return slices.Contains([]string{"realpath", "acl", "xattrs", "zfs_attrs", "is_ctldir"}, field)
	}))
}

func (r Release) newUnicodeError(directoryPath, name string) *callError {
	text := choose(r.ResolvesAll, name, path.Join(directoryPath, name))
	offset := 0
	for {
		character, size := utf8.DecodeRuneInString(text[offset:])
		if character == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	if r.isAtLeast(v28) {
		cause := choose(utf8.FullRuneInString(text[offset:]), "invalid continuation byte", "unexpected end of data")
		return newException("'utf-8' codec can't decode byte %#x in position %d: %s", text[offset], offset, cause)
	}
	return newException(`'utf-8' codec can't encode character '\udc%02x' in position %d: surrogates not allowed`,
		text[offset], utf8.RuneCountInString(text[:offset]))
}

// encodeEntry takes everything but the names and the type from target, which is nil for a broken symlink.
func (r Release) encodeEntry(directoryPath string, n, target *node) []byte {
	name := path.Base(n.Path)
	entryPath := path.Join(directoryPath, name)
	realPath := entryPath
	switch {
	case target == nil:
		realPath = choose(path.IsAbs(n.Target), n.Target, path.Join(n.parent.Path, n.Target))
	case n.Type == Symlink || r.ResolvesAll:
		realPath = target.Path
	}
	entry := fmt.Appendf(nil, `{"name":%s,"path":%s,"realpath":%s,"type":%q,`, quoteString(name), quoteString(entryPath), quoteString(realPath), n.Type)
	if target == nil {
		return append(entry, `"size":null,"mode":null,"acl":null,"uid":null,"gid":null}`...)
	}
	entry = r.appendAttributes(entry, target)
	if r.isAtLeast(v2410) {
		entry = fmt.Appendf(entry, `,"mount_id":%d,"xattrs":[],"zfs_attrs":["ARCHIVE"]`, target.findMountPoint().id)
	}
	return append(entry, '}')
}
