package fakenas

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"unicode/utf8"
)

// ListdirStep is a point inside one listdir call at which the filesystem can change.
type ListdirStep string

// The steps, in order. A call whose path fails the checks reaches neither.
const (
	// BeforeOpen follows the checks of the path, which from 26 include the one for symlinks.
	BeforeOpen ListdirStep = "before the directory is opened"
	// BeforeRealPaths follows the reading of the entries.
	BeforeRealPaths ListdirStep = "before realpath is computed"
)

// legacyAppsName is the name of the app data's directory, which 22.12 to 24.04 refuse to list.
const legacyAppsName = "ix-applications"

// listing is one listdir call in progress. Each method needs storage.mu, which is released between the steps.
type listing struct {
	release Release
	fs      *filesystem
	call    Call
	matches func(getField func(string) any) bool

	directory *node
	entries   []scannedEntry
	err       *callError
}

// scannedEntry has the name under which the entry was read. target is nil for a broken symlink.
type scannedEntry struct {
	name         string
	node, target *node
}

// runListing calls pause at each step, and returns the function that computes the result.
func (r Release) runListing(fs *filesystem, c Call, pause func(ListdirStep)) (computeResult func() result) {
	l := &listing{release: r, fs: fs, call: c, matches: compileFilters(c.Filters)}
	l.err = l.checkPath()
	if l.err == nil {
		pause(BeforeOpen)
		l.err = l.readDirectory()
	}
	if l.err == nil {
		pause(BeforeRealPaths)
	}
	return l.computeResult
}

func (l *listing) checkPath() *callError {
	r, c := l.release, l.call
	if err := r.validatePath(c.Path); err != nil {
		return err
	}
	resolver := pathResolver{root: l.fs.root}
	readsZFSAttributes := !c.Options.Count &&
		(len(c.Options.Select) == 0 || slices.Contains(c.Options.Select, "zfs_attrs"))
	switch directory, code := resolver.resolve(l.fs.root, c.Path, true); {
	case code == enametoolong: // the only one of these errors that pathlib's exists raises
		return newException("[Errno %d] %s: '%s'", code, errnoTexts[code], c.Path)
	case code != 0:
		return newCallError(enoent, "Directory %s does not exist", c.Path)
	case directory.Type != Directory:
		return newCallError(enotdir, "Path %s is not a directory", c.Path)
	case r.HidesLegacyApps && slices.Contains(splitPath(c.Path), legacyAppsName):
		return newCallError(efault, "Ix-applications is a system managed dataset and its contents cannot be listed")
	case r.RefusesSymlink && readsZFSAttributes && resolver.symlinkCount > 0:
		return newCallError(eloop, "Symlinks are not permitted.")
	}
	return nil
}

// readDirectory resolves the path again. Only 26 and 27 refuse a symlink at this point.
func (l *listing) readDirectory() *callError {
	resolver := pathResolver{root: l.fs.root}
	directory, code := resolver.resolve(l.fs.root, l.call.Path, true)
	switch {
	case resolver.symlinkCount > 0 && l.release.RefusesSymlink && !l.release.RealPathFromText:
		return l.release.newOSError(eloop, l.call.Path)
	case code != 0:
		return l.release.newOSError(code, l.call.Path)
	case directory.Type != Directory:
		return l.release.newOSError(enotdir, l.call.Path)
	}
	l.directory = directory
	for _, n := range directory.entries {
		entry, err := l.scanEntry(cmp.Or(n.replacement, n))
		if err != nil {
			return err
		}
		if entry.node != nil {
			l.entries = append(l.entries, entry)
		}
	}
	return nil
}

func (l *listing) matchesFilters(n *node) bool {
	return l.matches(func(field string) any { return object{"name": path.Base(n.Path), "type": n.Type}[field] })
}

// scanEntry returns the zero value for an omitted entry. An entry that the filters reject can still fail the listing.
func (l *listing) scanEntry(n *node) (scannedEntry, *callError) {
	r, c, name := l.release, l.call, path.Base(n.Path)
	if !utf8.ValidString(name) && !r.NonUTF8Names {
		return scannedEntry{}, r.newUnicodeError(c.Path, name)
	}
	target, code := l.fs.followSymlink(n)
	switch {
	case code != 0 && code != enoent && !r.OmitsLoops:
		return scannedEntry{}, r.newOSError(code, path.Join(c.Path, name))
	case !l.matchesFilters(n), code != 0 && !r.BrokenLinks, r.HidesLegacyApps && name == legacyAppsName:
		return scannedEntry{}, nil
	case c.Path == "/mnt" && (r.OnlyMounts && !n.isMountPoint || r.HidesIxApps && name == ".ix-apps"):
		return scannedEntry{}, nil
	case r.HangsOnFIFO && target != nil && target.Type == FIFO && opensEntries(c.Options):
		return scannedEntry{}, errHang
	}
	return scannedEntry{name, n, target}, nil
}

func (l *listing) computeResult() result {
	if l.err != nil {
		return result{err: l.err}
	}
	var entries [][]byte
	for _, entry := range l.entries {
		if !l.release.ResolvesAll && !l.release.isCORE() {
			entry = l.statEntryByPath(entry.name)
		}
		if entry.node != nil {
			entries = append(entries, l.encodeEntry(entry))
		}
	}
	options, generatedCount := l.call.Options, l.directory.GeneratedFileCount
	r := result{body: joinList(slicePage(entries, options))}.applyOptions(options)
	r.work.returnedEntries = len(entries)
	// Generated files are returned all or none, so they support the type filter and select only.
	n := l.directory.newGeneratedFile(namePlaceholder, 0)
	if generatedCount > 0 && l.matchesFilters(n) && !options.Count && !options.Get {
		template := joinList([][]byte{l.encodeEntry(scannedEntry{namePlaceholder, n, n})})
		r.generated = &generatedEntries{generatedCount, result{body: template}.applyOptions(options).body}
		r.work.returnedEntries += generatedCount
	}
	r.work.filteredEntries = len(l.directory.entries) + generatedCount - r.work.returnedEntries
	return r
}

// statEntryByPath looks an entry up again: 22.12 to 24.04 read only the names from the open directory.
func (l *listing) statEntryByPath(name string) scannedEntry {
	n, code := (&pathResolver{root: l.fs.root}).resolve(l.fs.root, l.call.Path+"/"+name, false)
	if code != 0 {
		return scannedEntry{}
	}
	target, code := l.fs.followSymlink(n)
	if code != 0 {
		return scannedEntry{}
	}
	return scannedEntry{name, n, target}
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

func (l *listing) findRealPath(entry scannedEntry) string {
	switch r := l.release; {
	case r.ResolvesAll && !r.RealPathFromText && entry.name == namePlaceholder:
		return path.Join(l.fs.findDescriptorPath(l.directory), entry.name)
	case r.ResolvesAll && !r.RealPathFromText:
		return l.fs.findDescriptorPath(entry.target)
	case r.ResolvesAll, entry.node.Type == Symlink:
		return l.fs.resolveText(l.call.Path + "/" + entry.name)
	default:
		return path.Join(l.call.Path, entry.name)
	}
}

// encodeEntry takes everything but the names and the type from entry.target.
func (l *listing) encodeEntry(entry scannedEntry) []byte {
	text := fmt.Appendf(nil, `{"name":%s,"path":%s,"realpath":%s,"type":%q,`, quoteString(entry.name),
		quoteString(path.Join(l.call.Path, entry.name)), quoteString(l.findRealPath(entry)), entry.node.Type)
	if entry.target == nil {
		return append(text, `"size":null,"mode":null,"acl":null,"uid":null,"gid":null}`...)
	}
	text = l.release.appendAttributes(text, entry.target)
	if l.release.isAtLeast(v2410) {
		text = fmt.Appendf(text, `,"mount_id":%d,"xattrs":[],"zfs_attrs":[%s"ARCHIVE"]`,
			entry.target.findMountPoint().id, choose(entry.target.isLocked, `"IMMUTABLE",`, ""))
	}
	return append(text, '}')
}
