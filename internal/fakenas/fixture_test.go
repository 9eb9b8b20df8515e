package fakenas

import (
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSpaceFiguresAreConsistent(t *testing.T) {
	t.Parallel()
	release, _ := FindRelease("26")
	for _, fixture := range []Fixture{Sample(), Generate(300, 4, 1), Generate(20, 1, 2)} {
		childBytes, availableBytes := map[string]int64{}, map[string]int64{}
		for _, d := range fixture.Datasets {
			childBytes[path.Dir(d.Name)] += d.Used
			availableBytes[d.Name] = d.Available
		}
		for _, d := range fixture.Datasets {
			fields, sum := release.renderDataset(d, fieldSelection{}), int64(0)
			for _, name := range []string{"usedbydataset", "usedbysnapshots", "usedbychildren", "usedbyrefreservation"} {
				bytes := fields[name].(property).Parsed.(int64)
				require.GreaterOrEqual(t, bytes, int64(0), d.Name)
				sum += bytes
			}
			require.Equal(t, d.Used, sum, d.Name)
			require.Equal(t, childBytes[d.Name], fields["usedbychildren"].(property).Parsed, d.Name)
			require.Positive(t, d.Available, d.Name)
			if parentBytes, hasParent := availableBytes[path.Dir(d.Name)]; hasParent {
				require.LessOrEqual(t, d.Available, parentBytes, d.Name)
			}
			if d.Quota > 0 {
				require.LessOrEqual(t, d.Used+d.Available, d.Quota, d.Name)
			}
			for _, pool := range fixture.Pools {
				if pool.Name == d.Name {
					require.Equal(t, []int64{pool.Allocated, pool.Size}, []int64{d.Used, d.Used + d.Available})
				}
			}
		}
	}
}

func TestUnhealthyPoolStaysOnline(t *testing.T) {
	t.Parallel()
	fields := Releases[3].renderPool(1, Pool{Status: "ONLINE", Unhealthy: true}, false)
	require.Equal(t, []any{"ONLINE", false, "CORRUPT_DATA"}, []any{fields["status"], fields["healthy"], fields["status_code"]})
}

func computeCalibratedDuration(releaseName string, fixture Fixture, c Call) time.Duration {
	release, _ := FindRelease(releaseName)
	r := newStorage(release, fixture).loadResult(c, rights{}, compact, func(ListdirStep) {})
	return CalibratedLatency(release).computeDuration(c.Method, r.work)
}

func TestCalibratedLatencyMatchesMeasuredMiddleware(t *testing.T) {
	t.Parallel()
	require.InDelta(t, 0.5, computeCalibratedDuration("25.10", Generate(200, 6, 1), Call{Method: DatasetQuery}).Seconds(), 0.1)
	require.InDelta(t, 4.5, computeCalibratedDuration("25.10", Generate(2000, 13, 1), Call{Method: DatasetQuery}).Seconds(), 0.2)

	fixture := Fixture{Files: []File{{Path: "/mnt/d", Type: Directory, GeneratedFileCount: 10000}}}
	for name, bounds := range map[string][2]float64{"24.04": {2.5, 3}, "26": {7, 12}} {
		full := computeCalibratedDuration(name, fixture, Call{Method: Listdir, Path: "/mnt/d"})
		filtered := computeCalibratedDuration(name, fixture, Call{Method: Listdir, Path: "/mnt/d", Filters: [][]any{{"type", "=", "DIRECTORY"}}})
		require.InDelta(t, (bounds[0]+bounds[1])/2, float64(full)/float64(filtered), (bounds[1]-bounds[0])/2, name)
		require.Less(t, computeCalibratedDuration(name, fixture, Call{Method: Stat, Path: "/mnt/d"}), 19*time.Millisecond)
	}
}
