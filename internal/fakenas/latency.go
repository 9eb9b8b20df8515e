package fakenas

import "time"

// Latency is the duration of calls. The terms that apply to a call are added.
type Latency struct {
	Fixed time.Duration // every call

	Walk             time.Duration // a dataset query, whatever its filters
	PerWalkedDataset time.Duration // each dataset of the NAS in such a query, whatever its filters
	PerDataset       time.Duration // each dataset object in the result, nested copies included

	PerEntry         time.Duration // each entry that a listing returns
	PerFilteredEntry time.Duration // each entry that a listing scans and does not return
}

// CalibratedLatency approximates the time that a release's middleware takes, without ZFS's own time.
//
// The default dataset list was measured at 0.4 to 0.6 s for 200 datasets four levels deep, and at 4.3 to
// 4.7 s for 2,000. That list holds about four objects per dataset; how the 2.25 ms divide between walking
// and serializing is an estimate. Listings take 20 to 120 µs per entry. A type filter makes them 7 to 12
// times faster from 24.10, and 2.5 to 3 times before. A stat takes 1 to 19 ms.
func CalibratedLatency(release Release) Latency {
	l := Latency{
		Fixed: 5 * time.Millisecond, PerWalkedDataset: 650 * time.Microsecond, PerDataset: 400 * time.Microsecond,
		PerEntry: 55 * time.Microsecond, PerFilteredEntry: 20 * time.Microsecond,
	}
	if release.ResolvesAll {
		l.PerEntry, l.PerFilteredEntry = 120*time.Microsecond, 12*time.Microsecond
	}
	return l
}

// computeStepDuration is the part of Fixed that elapses at each ListdirStep, so that a concurrent change can
// happen there.
func (l Latency) computeStepDuration() time.Duration { return min(l.Fixed/3, time.Millisecond) }

// work counts what a call has processed.
type work struct {
	walkedDatasets, datasetObjects   int
	returnedEntries, filteredEntries int
}

func (l Latency) computeDuration(method string, w work) time.Duration {
	duration := l.Fixed +
		time.Duration(w.walkedDatasets)*l.PerWalkedDataset + time.Duration(w.datasetObjects)*l.PerDataset +
		time.Duration(w.returnedEntries)*l.PerEntry + time.Duration(w.filteredEntries)*l.PerFilteredEntry
	if method == DatasetQuery {
		duration += l.Walk
	}
	return duration
}
