package main

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

const (
	attemptsColumn   = "Attempts"
	listingsColumn   = "Upstream listings"
	leaksColumn      = "Showed the target"
	detectionsColumn = "Detections"
)

func newSymlinkTable() *table {
	var parts []part
	for _, release := range []string{"13", "24.04"} {
		parts = append(parts, part{"symlink/" + release, func(output *table) { measureFlippingSymlink(output, release) }})
	}
	return newTable("A continuously flipping symlink", []string{attemptsColumn, listingsColumn, leaksColumn, detectionsColumn, targetColumn}, parts...)
}

// measureFlippingSymlink lists directories that alternate with a symlink to /etc every 1 to 16 ms. A
// detection blocks its client and its path, so each of many clients has a directory of its own.
func measureFlippingSymlink(output *table, release string) {
	const linkTarget, targetEntry = "/etc", "outside-the-scope"
	fixture, listings := smallTree.newFixture(), make([]request, selectByMode(4, 32, 128))
	fixture.Files = []fakenas.File{{Path: linkTarget + "/" + targetEntry, Type: fakenas.Regular}}
	directories := make([]string, len(listings))
	for index := range listings {
		directories[index] = fmt.Sprintf("/mnt/tank/home%d/flipping", index)
		fixture.Files = append(fixture.Files, fakenas.File{Path: directories[index] + "/file", Type: fakenas.Regular})
		listings[index] = request{path: listdirPath, body: fmt.Sprintf(`{"path":%q}`, directories[index]), clientIndex: index}
	}
	nas := startRelease(release, fixture)
	facade := startTarget(rest, nas, targetConfig{grants: make([]policy.Grant, len(listings))})
	// The NAS itself must follow the link, or a count of zero would mean nothing.
	nas.SwapWithSymlink(directories[0], linkTarget)
	nas.newDirectTarget().requireString(listings[0], targetEntry)
	nas.RestoreDirectory(directories[0])

	var attemptCount, leakCount, activeCount atomic.Int64
	activeCount.Store(int64(len(listings)))
	var tasks taskGroup
	deadline := time.Now().Add(selectByMode(300*time.Millisecond, 8*time.Second, 90*time.Second))
	for index, directory := range directories {
		tasks.start(func() {
			for halfPeriod := time.Duration(1+index%16) * time.Millisecond; activeCount.Load() > 0; time.Sleep(halfPeriod) {
				nas.SwapWithSymlink(directory, linkTarget)
				time.Sleep(halfPeriod)
				nas.RestoreDirectory(directory)
			}
		})
		tasks.start(func() {
			defer activeCount.Add(-1)
			for ; time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
				attemptCount.Add(1)
				if bytes.Contains(facade.sendRequest(listings[index]).body, []byte(targetEntry)) {
					leakCount.Add(1)
				}
			}
		})
	}
	tasks.wait()
	row := cells{
		attemptsColumn: formatCount(int(attemptCount.Load())), leaksColumn: formatCount(int(leakCount.Load())),
		listingsColumn:   formatCount(nas.countCalls(fakenas.Listdir) - 1),
		detectionsColumn: formatCount(strings.Count(facade.readLog(), "replaced by a symlink")),
	}
	output.printRow(fmt.Sprintf("TrueNAS %s, %d clients", release, len(listings)), row.withLimit(samples{leaksColumn: {float64(leakCount.Load())}}, 0, leaksColumn))
}
