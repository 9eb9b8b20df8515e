package policy

import (
	"errors"
	"math"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

// The reasons for which an authorized path is not listed.
var (
	ErrSymlink      = errors.New("leads through a symlink")
	ErrNotDirectory = errors.New("is not a directory")
	ErrLetterCase   = errors.New("differs in letter case from the directory's name")
)

// FileStat is the part of filesystem.stat's result that containment needs.
type FileStat struct {
	Type               string  `json:"type"`     // absent on CORE, whose Mode describes a symlink itself
	Realpath           string  `json:"realpath"` // absent on CORE; up to 25.10 only a final symlink is resolved
	IsControlDirectory bool    `json:"is_ctldir"`
	Mode               uint32  `json:"mode"`
	Device             float64 `json:"dev"`
	Inode              float64 `json:"inode"`
	BirthTime          float64 `json:"btime"` // absent on CORE
	ChangeTime         float64 `json:"ctime"` // seconds; whole seconds on 22.12 to 24.04
}

const (
	modeTypeMask  = 0o170000
	modeDirectory = 0o040000
	modeSymlink   = 0o120000
)

// VerifyDirectory returns nil if f, the stat of component, describes a real directory. Mode counts only
// in a stat of CORE's form, because later releases report the mode of a symlink's target.
func (f FileStat) VerifyDirectory(component string) error {
	var modeType uint32
	if isFromCORE := f.Type == "" && f.Realpath == "" && f.BirthTime == 0; isFromCORE {
		modeType = f.Mode & modeTypeMask
	}
	switch {
	case f.Type == "SYMLINK" || modeType == modeSymlink:
		return ErrSymlink
	case f.Realpath != "" && f.Realpath != component:
		return ErrSymlink
	case f.Type != "DIRECTORY" && modeType != modeDirectory:
		return ErrNotDirectory
	case f.IsControlDirectory:
		return ErrOutsideScope
	default:
		return nil
	}
}

// IsSameText reports whether two paths differ at most in their Unicode normalization form.
func IsSameText(a, b string) bool { return a == b || norm.NFD.String(a) == norm.NFD.String(b) }

// MayBeSamePath reports whether two paths are equal on a dataset that ignores letter case and normalization.
func MayBeSamePath(a, b string) bool {
	return strings.EqualFold(norm.NFD.String(a), norm.NFD.String(b))
}

// maxKernelTick is twice the resolution of a kernel's timestamps at HZ=100.
const maxKernelTick = 20 * time.Millisecond

// ComponentStat is the stat of one component of a path.
type ComponentStat struct {
	FileStat
	// ChangeTimeAge is how long ago TrueNAS first reported this ChangeTime. It is a measured duration,
	// so the NAS's clock is never compared with another.
	ChangeTimeAge time.Duration
}

// remainingTick is how much longer a further change could leave ChangeTime as it is.
func (c ComponentStat) remainingTick() time.Duration {
	tick := maxKernelTick
	if c.ChangeTime == math.Trunc(c.ChangeTime) {
		tick += time.Second
	}
	return max(0, tick-c.ChangeTimeAge)
}

// PathStats are the stats of a path's components, from the top. The first component's parent is the
// operator's, and each other component forms a pair with its parent.
//
// To replace a directory by a symlink and restore it sets the ctime of both in its pair to the current
// tick of the NAS's clock, and no user can set a ctime otherwise. Each of these thus rules out a swap:
//
//   - The directory is a mount point, which cannot be renamed.
//   - Both ctimes are unchanged, and they differ, so at most one is of the current tick.
//   - One ctime is unchanged, and its tick had ended before the swap could matter.
type PathStats []ComponentStat

// IsMountPoint reports whether the component at index, which is not 0, is on another device than its parent.
func (p PathStats) IsMountPoint(index int) bool { return p[index].Device != p[index-1].Device }

// SettleTime returns how long to wait until a tick has ended in each pair whose ctimes are equal.
// With includesAllPairs it covers the other pairs too, of which one ctime may then change.
func (p PathStats) SettleTime(includesAllPairs bool) (settleTime time.Duration) {
	for i := 1; i < len(p); i++ {
		parent, directory := p[i-1], p[i]
		if !p.IsMountPoint(i) && (includesAllPairs || parent.ChangeTime == directory.ChangeTime) {
			settleTime = max(settleTime, min(parent.remainingTick(), directory.remainingTick()))
		}
	}
	return settleTime
}

// AddAge records that duration has passed.
func (p PathStats) AddAge(duration time.Duration) {
	for i := range p {
		p[i].ChangeTimeAge += duration
	}
}

// MayHaveBeenSwapped compares p with later stats of the same components. Those must have been read from
// the bottom, one at a time, so that each is read while the pairs above it are still being observed.
func (p PathStats) MayHaveBeenSwapped(after PathStats) bool {
	isUnchanged := func(i int) bool { return p[i].FileStat == after[i].FileStat }
	isSettled := func(i int) bool { return isUnchanged(i) && p[i].remainingTick() == 0 }
	for i := 1; i < len(p); i++ {
		switch {
		case p.IsMountPoint(i) && after.IsMountPoint(i):
		case isUnchanged(i) && isUnchanged(i-1) && p[i].ChangeTime != p[i-1].ChangeTime:
		case isSettled(i) || isSettled(i-1):
		default:
			return true
		}
	}
	return false
}
