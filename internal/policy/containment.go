package policy

import (
	"errors"
	"math"
	"path"
	"strings"
	"time"
)

// The reasons for which an authorized path is not listed.
var (
	ErrSymlink      = errors.New("leads through a symlink")
	ErrNotDirectory = errors.New("is not a directory")
	ErrLetterCase   = errors.New("differs in letter case from the directory's name")
)

// FileStat is the part of filesystem.stat's result that containment needs.
type FileStat struct {
	Type       string  `json:"type"` // absent on CORE, whose Mode describes a symlink itself
	Mode       uint32  `json:"mode"`
	Device     float64 `json:"dev"`
	Inode      float64 `json:"inode"`
	ChangeTime float64 `json:"ctime"` // seconds; whole seconds on 22.12 to 24.04
}

const (
	modeTypeMask  = 0o170000
	modeDirectory = 0o040000
	modeSymlink   = 0o120000
)

// VerifyDirectory returns nil if the stat describes a real directory.
func (f FileStat) VerifyDirectory() error {
	switch modeType := f.Mode & modeTypeMask; {
	case f.Type == "DIRECTORY" || f.Type == "" && modeType == modeDirectory:
		return nil
	case f.Type == "SYMLINK" || f.Type == "" && modeType == modeSymlink:
		return ErrSymlink
	default:
		return ErrNotDirectory
	}
}

// VerifyRealpath checks the realpath of an entry that is no symlink against the listed directory.
func VerifyRealpath(directory, name, realpath string) error {
	switch expected := path.Join(directory, name); {
	case realpath == expected:
		return nil
	case strings.EqualFold(realpath, expected):
		return ErrLetterCase
	default:
		return ErrSymlink
	}
}

const (
	// clockTolerance covers a ctime's rounding, and some skew between the NAS's clock and ours.
	clockTolerance = 5 * time.Second
	maxKernelTick  = 10 * time.Millisecond
)

// PathStats are the stats of a path's components from before a listing.
//
// Replacing a directory by a symlink and restoring it changes the ctime of both the directory and its
// parent, and no user can set a ctime. One unchanged ctime of the two thus rules out a swap, provided
// that its clock tick had ended before the listing. The first component's parent is the operator's.
type PathStats struct {
	Components []FileStat
	ReadAt     time.Time
}

// isRecent reports whether a further change could leave the component's ctime as it is.
func (p PathStats) isRecent(index int) bool {
	return p.Components[index].ChangeTime > float64(p.ReadAt.Add(-clockTolerance).Unix())
}

// GetSettleTime returns how long to wait before the listing. If a directory and its parent are both
// recent, neither can rule out a swap until the tick has ended.
func (p PathStats) GetSettleTime() time.Duration {
	if !hasRenamablePair(p.Components, p.isRecent) {
		return 0
	}
	for i, stat := range p.Components {
		if p.isRecent(i) && stat.ChangeTime == math.Trunc(stat.ChangeTime) {
			return time.Second
		}
	}
	return maxKernelTick
}

// MayHaveBeenSwapped compares the stats with those after a listing that waited for GetSettleTime.
func (p PathStats) MayHaveBeenSwapped(after []FileStat) bool {
	hasSettled := p.GetSettleTime() > 0
	return hasRenamablePair(p.Components, func(i int) bool { return p.Components[i] != after[i] || p.isRecent(i) && !hasSettled })
}

// hasRenamablePair reports whether test is true for a component and its parent on the same
// filesystem. A mount point cannot be renamed.
func hasRenamablePair(stats []FileStat, test func(index int) bool) bool {
	for i := 1; i < len(stats); i++ {
		if stats[i].Device == stats[i-1].Device && test(i) && test(i-1) {
			return true
		}
	}
	return false
}
