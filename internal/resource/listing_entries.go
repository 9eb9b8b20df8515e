package resource

import (
	"errors"
	"path"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// entryKind is what an entry's realpath shows about its other fields.
type entryKind uint8

const (
	unverifiedEntry entryKind = iota // its fields may describe any file, such as the target of a symlink that has changed
	plainEntry                       // its realpath is its path
	renamedEntry                     // its realpath is in the directory, but has another name or normalization form
	symlinkEntry                     // policy redacts it
)

const entryRowBytes = 8

type entryRow struct {
	index int32 // in directoryEntries.packed
	kind  entryKind
}

// directoryEntries is a listdir result, without the directories that no client can list. It is immutable.
type directoryEntries struct {
	directory string
	packed    *jsonvalue.PackedList
	rows      []entryRow

	provesPath    bool   // the realpaths show that TrueNAS read directory, and no other
	otherSpelling string // of directory, if the realpaths have it only in another letter case
}

// classifyEntries compares each entry's realpath with directory. release is the one that sent the entries.
func classifyEntries(directory string, packed *jsonvalue.PackedList, release truenas.Release) (*directoryEntries, error) {
	e := &directoryEntries{directory: directory, packed: packed, rows: make([]entryRow, 0, packed.Len())}
	var hasProof, hasLocalEntry, hasForeignEntry bool
	for index := range packed.Len() {
		entryType := packed.Field(index, "type").Text()
		entryPath := path.Join(directory, packed.Field(index, "name").Text())
		realpath := packed.Field(index, "realpath").Text()
		kind := classifyEntry(entryType, entryPath, realpath)
		switch {
		case entryType == "SYMLINK":
		case realpath == "":
			return nil, truenas.NewDecodeError(errors.New("a directory entry has no realpath"))
		case kind == unverifiedEntry:
			hasForeignEntry = true
			if parent := path.Dir(realpath); parent != directory && policy.MayBeSamePath(parent, directory) {
				e.otherSpelling = parent
			}
		default:
			hasLocalEntry = true
			// Two normalization forms can be two directories, so only the exact text is proof.
			hasForeignEntry = hasForeignEntry || realpath != entryPath && path.Dir(realpath) != directory
			hasProof = hasProof || release.ProvesRealpath(packed.Field(index, "xattrs") != nil)
		}
		if entryType == "FILE" || !policy.IsReservedPath(entryPath) {
			e.rows = append(e.rows, entryRow{int32(index), kind})
		}
	}
	// One entry is no proof for the others: it could have been moved in from the directory that was read.
	e.provesPath = hasProof && !hasForeignEntry
	if hasLocalEntry {
		e.otherSpelling = ""
	}
	return e, nil
}

func classifyEntry(entryType, entryPath, realpath string) entryKind {
	switch entryType {
	case "SYMLINK":
		return symlinkEntry
	case "FILE", "DIRECTORY", "OTHER":
		if realpath == entryPath {
			return plainEntry
		}
		if policy.IsSameText(path.Dir(realpath), path.Dir(entryPath)) {
			return renamedEntry
		}
	}
	return unverifiedEntry
}

// Len is the number of entries.
func (e *directoryEntries) Len() int { return len(e.rows) }

// RawField returns a field as TrueNAS sent it, or nil.
func (e *directoryEntries) RawField(row int, name string) *jsonvalue.Value {
	return e.packed.Field(int(e.rows[row].index), name)
}

// Record returns an entry with only those values that its kind makes reliable. No scope is applied.
func (e *directoryEntries) Record(row int) *jsonvalue.Value {
	record := e.packed.Record(int(e.rows[row].index))
	switch e.rows[row].kind {
	case plainEntry, symlinkEntry:
		return record
	case renamedEntry:
		return record.With(jsonvalue.NewString("realpath", path.Join(e.directory, record.Get("name").Text())))
	default:
		return policy.RedactTarget(record)
	}
}
