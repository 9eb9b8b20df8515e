package policy

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestVerifyDirectoryAcceptsOnlyRealDirectories(t *testing.T) {
	const component = "/mnt/tank/a"
	for stat, expected := range map[FileStat]error{
		{Type: "DIRECTORY"}:                           nil,
		{Type: "DIRECTORY", Realpath: component}:      nil,
		{Type: "DIRECTORY", Realpath: "/etc"}:         ErrSymlink,
		{Type: "DIRECTORY", IsControlDirectory: true}: ErrOutsideScope,
		{Type: "SYMLINK", Mode: 0o40755}:              ErrSymlink,
		{Type: "FILE", Mode: 0o40755}:                 ErrNotDirectory,
		{Type: "JUNCTION", Mode: 0o40755}:             ErrNotDirectory,
		{Mode: 0o40755}:                               nil,
		{Mode: 0o40755, BirthTime: 1}:                 ErrNotDirectory,
		{Mode: 0o40755, Realpath: component}:          ErrNotDirectory,
		{Mode: 0o120777}:                              ErrSymlink,
		{Mode: 0o140755}:                              ErrNotDirectory,
		{}:                                            ErrNotDirectory,
	} {
		require.Equal(t, expected, stat.VerifyDirectory(component), stat)
	}
}

func TestPathComparisonsIgnoreOnlyFormAndCase(t *testing.T) {
	require.True(t, IsSameText("B\u00fccher", "Bu\u0308cher"))
	require.False(t, IsSameText("B\u00fccher", "b\u00fccher"))
	require.True(t, MayBeSamePath("B\u00dcCHER", "bu\u0308cher"))
	require.False(t, MayBeSamePath("B\u00fccher", "Bucher"))
	require.False(t, MayBeSamePath("media", "media "))
}

// newPathStats returns components on one device, whose ctimes have all just been reported.
func newPathStats(changeTimes ...float64) (stats PathStats) {
	for index, changeTime := range changeTimes {
		stats = append(stats, ComponentStat{FileStat: FileStat{Inode: float64(index), ChangeTime: changeTime}})
	}
	return stats
}

func TestSwapNeedsChangeOfDirectoryAndParent(t *testing.T) {
	before := newPathStats(10, 20, 30)
	before[0].Device = 1 // so the second component is a mount point
	before.AddAge(time.Minute)
	for changed, expected := range map[string]bool{"": false, "2": false, "1": false, "01": false, "02": false, "12": true} {
		after := slices.Clone(before)
		for _, index := range changed {
			after[index-'0'].ChangeTime++
		}
		require.Equal(t, expected, before.MayHaveBeenSwapped(after), changed)
	}
}

// The first stat of the directory went through a symlink, and described another device.
func TestMountPointMustBeOneInBothStats(t *testing.T) {
	before, after := newPathStats(10, 20), newPathStats(30, 30)
	before[1].Device = 1
	before.AddAge(time.Minute)
	require.True(t, before.MayHaveBeenSwapped(after))
}

func TestFirstAttemptWaitsOnlyForEqualChangeTimes(t *testing.T) {
	require.Zero(t, newPathStats(999, 1000).SettleTime(false))
	require.Equal(t, time.Second+maxKernelTick, newPathStats(999, 1000).SettleTime(true))
	require.Equal(t, maxKernelTick, newPathStats(999.5, 999.5).SettleTime(false))

	equal := newPathStats(1000, 1000)
	equal.AddAge(time.Second)
	require.Equal(t, maxKernelTick, equal.SettleTime(false))
	equal.AddAge(time.Second)
	require.Zero(t, equal.SettleTime(true))
}

// The NAS's clock is at 1000 when the stats are read. A swap follows at the first instant after the wait,
// and other activity may then change either ctime again. 9000 is from a clock that has been set back since.
func TestSwapIsDetectedForAnyEarlierChangeTimes(t *testing.T) {
	changeTimes := []float64{900, 999, 1000, 9000}
	for _, parent := range changeTimes {
		for _, directory := range changeTimes {
			for _, includesAllPairs := range []bool{false, true} {
				before := newPathStats(parent, directory)
				settleTime := before.SettleTime(includesAllPairs)
				before.AddAge(settleTime)
				require.False(t, before.MayHaveBeenSwapped(before), before)

				swapTime := math.Floor(1000 + settleTime.Seconds())
				require.True(t, before.MayHaveBeenSwapped(newPathStats(swapTime, swapTime)), before)
				require.True(t, before.MayHaveBeenSwapped(newPathStats(swapTime+5, swapTime)), before)
				require.True(t, before.MayHaveBeenSwapped(newPathStats(swapTime, swapTime+5)), before)
			}
		}
	}
}
