package fakenas

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
)

// storage holds the fixture and computes the results of calls.
type storage struct {
	mu       sync.RWMutex
	release  Release
	fixture  Fixture
	datasets *datasetTree
	files    *filesystem
	cache    *resultCache // replaced by each mutation
}

// resultCache keeps encoded results, so that a benchmark measures Latency and not the simulator's own speed.
type resultCache struct {
	results   sync.Map
	byteCount atomic.Int64
}

const maxCachedBytes = 2 << 30

func newStorage(release Release, fixture Fixture) *storage {
	fixture = fixture.clone()
	return &storage{
		release: release, fixture: fixture, cache: &resultCache{},
		datasets: newDatasetTree(release, fixture.Datasets), files: newFilesystem(fixture),
	}
}

// mutate runs mutation under the write lock.
func (s *storage) mutate(mutation func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cache = &resultCache{}
	mutation()
}

// replaceFixture rebuilds only what differs. It is called from a mutation.
func (s *storage) replaceFixture(release Release, fixture Fixture) {
	fixture = fixture.clone()
	datasetsChanged := !reflect.DeepEqual(fixture.Datasets, s.fixture.Datasets)
	if datasetsChanged || release != s.release {
		s.datasets = newDatasetTree(release, fixture.Datasets)
	}
	if datasetsChanged || !slices.Equal(fixture.Files, s.fixture.Files) || len(fixture.Recorded)+len(s.fixture.Recorded) > 0 {
		s.files.rebuild(fixture)
	}
	s.release, s.fixture = release, fixture
}

// loadResult calls onStep, without the lock, at each step of a listing.
func (s *storage) loadResult(c Call, rights rights, e encoding, onStep func(ListdirStep)) result {
	key := fmt.Sprintf("%s %q %q %v %v %d", c.Method, c.Path, c.Filters, c.Options, rights.roles, e)
	s.mu.RLock()
	cache := s.cache
	computeResult := func() result { return s.computeResult(c, rights) }
	if _, isRecorded := s.fixture.Recorded[c.Path]; c.Method == Listdir && !isRecorded {
		computeResult = s.release.runListing(s.files, c, func(step ListdirStep) {
			s.mu.RUnlock()
			defer s.mu.RLock()
			onStep(step)
		})
	}
	if cache != s.cache { // the listing spans a mutation, so its result is valid for this call only
		cache = &resultCache{}
	}
	if cached, ok := cache.results.Load(key); ok {
		s.mu.RUnlock()
		return cached.(result)
	}
	r := computeResult()
	s.mu.RUnlock()
	r = r.encode(e)
	if cache.byteCount.Add(int64(len(key)+len(r.body))) > maxCachedBytes {
		cache.results.Clear()
		cache.byteCount.Store(0)
	}
	cache.results.Store(key, r)
	return r
}

func (s *storage) computeResult(c Call, rights rights) result {
	if recorded, ok := s.fixture.Recorded[choose(c.Method == Listdir, c.Path, c.Method)]; ok {
		return result{body: recorded}
	}
	switch r := s.release; c.Method {
	case PoolQuery:
		return queryList(r.renderPools(s.fixture.Pools, c.Options.Extra["is_upgraded"] == true), c)
	case DatasetQuery:
		return s.datasets.query(c, rights)
	case Stat:
		return r.statPath(s.files, c.Path)
	case SystemInfo:
		return result{body: marshal(r.renderSystemInfo())}
	case SystemVersion:
		return result{body: marshal(r.Version)}
	case AlertList:
		return result{body: marshal(renderAlerts(s.fixture.Alerts))}
	case ReplicationQuery:
		return queryList(r.renderReplicationTasks(s.fixture.ReplicationTasks, rights), c)
	default:
		return result{body: marshal("pong")}
	}
}
