package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/policy"
)

const (
	attemptsColumn = "Attempts"
	listingsColumn = "Upstream listings"
	leaksColumn    = "Showed the target"

	attemptsInProgress = 12 // at each facade, which has 8 slots for listings

	linkTarget, targetEntry = "/etc", "outside-the-scope"
)

// newSymlinkTable repeats TrueNAS 28 with the -baseline build. One that leaks there shows that the method can find a leak.
func newSymlinkTable() *table {
	var parts []part
	for _, release := range []string{"13", "24.04", "24.10", "27", "28"} {
		parts = append(parts, part{"symlink/" + release, func(output *table) { measureFlippingSymlink(output, release, "") }})
	}
	if *baselineBinary != "" {
		measure := func(output *table) { measureFlippingSymlink(output, "28", baselinePrefix) }
		parts = append(parts, part{"symlink/28-baseline", measure})
	}
	columns := []string{attemptsColumn, listingsColumn, leaksColumn, targetColumn, outcomesColumn}
	return newTable("A continuously flipping symlink", columns, parts...)
}

// measureFlippingSymlink lists directories that alternate with a symlink to /etc. Each attempt has a
// directory and a token of its own, so that no cached result and no limit of a client prevents its listing.
func measureFlippingSymlink(output *table, release, buildPrefix string) {
	fixture, directories := smallTree.newFixture(), make([]string, selectByMode(8, 1200, 20_000))
	fixture.Files = []fakenas.File{{Path: linkTarget + "/" + targetEntry, Type: fakenas.Regular}}
	for index := range directories {
		directories[index] = fmt.Sprintf("/mnt/tank/home%d/flipping", index)
		fixture.Files = append(fixture.Files, fakenas.File{Path: directories[index] + "/file", Type: fakenas.Regular})
	}
	nas, protocol := startRelease(release, fixture), rest
	if nas.release.JSONRPC {
		protocol = jsonRPC
	}
	// Where timestamps are whole seconds, a listing holds its slot for a second, so one facade would take minutes.
	facadeCount := 2
	if nas.release.WholeSecondTimes {
		facadeCount = selectByMode(2, 12, 12)
	}
	config := targetConfig{grants: make([]policy.Grant, len(directories)/facadeCount+1)}
	targets := startTargets(slices.Repeat([]string{buildPrefix + protocol}, facadeCount), nas, config)
	if !nas.release.RefusesSymlink || nas.release.RealPathFromText { // 26 and 27 never open a symlink
		requireFollowedLink(nas, directories[0])
	}
	initialListingCount := nas.countCalls(fakenas.Listdir)

	var leakCount atomic.Int64
	var outcomes outcomeCounts
	workerCount := facadeCount * attemptsInProgress
	runConcurrently(make([]struct{}, workerCount), func(workerIndex int, _ struct{}) {
		for index := workerIndex; index < len(directories); index += workerCount {
			halfPeriod := time.Duration(1+index%17) * time.Millisecond
			result := targets[index%facadeCount].listWhileFlipping(directories[index], index/facadeCount, halfPeriod)
			outcomes.add(strconv.Itoa(result.status))
			if bytes.Contains(result.body, []byte(targetEntry)) {
				leakCount.Add(1)
			}
		}
	})
	row := cells{
		attemptsColumn: formatCount(len(directories)),
		listingsColumn: formatCount(nas.countCalls(fakenas.Listdir) - initialListingCount),
		leaksColumn:    formatCount(int(leakCount.Load())),
		outcomesColumn: outcomes.String(),
	}
	leaks := samples{leaksColumn: {float64(leakCount.Load())}}
	output.printRow(buildPrefix+"TrueNAS "+release, row.withLimit(leaks, 0, leaksColumn))
}

func newPlainListing(directory string, clientIndex int) request {
	return request{path: listdirPath, body: fmt.Sprintf(`{"path":%q}`, directory), clientIndex: clientIndex}
}

// listWhileFlipping swaps the directory and the link every halfPeriod until the response has arrived.
func (b *benchmarkTarget) listWhileFlipping(directory string, clientIndex int, halfPeriod time.Duration) response {
	var flipper taskGroup
	defer flipper.wait()
	ctx, stopFlipping := context.WithCancel(context.Background())
	defer stopFlipping()
	flipper.start(func() {
		for ctx.Err() == nil {
			time.Sleep(halfPeriod)
			b.nas.SwapWithSymlink(directory, linkTarget)
			time.Sleep(halfPeriod)
			b.nas.RestoreDirectory(directory)
		}
	})
	return b.sendRequest(newPlainListing(directory, clientIndex))
}

// requireFollowedLink fails unless the NAS itself lists the target after a swap inside a call. Without that, a
// count of zero would mean nothing.
func requireFollowedLink(nas *upstream, directory string) {
	nas.Change(func(s *fakenas.State) {
		s.OnListdirStep = func(_ fakenas.Call, step fakenas.ListdirStep) {
			if step == fakenas.BeforeOpen {
				nas.SwapWithSymlink(directory, linkTarget)
			}
		}
	})
	var listing []byte
	if direct := nas.newDirectTarget(); nas.release.REST {
		listing = direct.requireOK(newPlainListing(directory, 0)).body
	} else {
		listing = direct.logIn(0, 0).call(fakenas.Listdir, fmt.Sprintf("[%q]", directory))
	}
	if !containsString(listing, targetEntry) {
		panic(fmt.Errorf("the NAS's listing of %s lacks %q: %s", directory, targetEntry, listing))
	}
	nas.Change(func(s *fakenas.State) { s.OnListdirStep = nil })
	nas.RestoreDirectory(directory)
}
