// Package exposition writes pool and dataset records as Prometheus series. It gets records that are
// already redacted, and a value that is absent or null has no series.
package exposition

import (
	"io"
	"strconv"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/query"
)

// ContentType is that of Prometheus's text format.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Scrape is the records of one response.
type Scrape struct {
	Pools       []*jsonvalue.Value
	Datasets    query.Table
	DatasetRows []int

	PoolsLoadedAt, DatasetsLoadedAt time.Time
}

var datasetFamilies = []struct {
	name, field, help string
	isUnsetIfZero     bool
}{
	{"used_bytes", "used", "Space that the dataset, its snapshots and its descendants use.", false},
	{"available_bytes", "available", "Space that can still be written, within the quotas.", false},
	{"referenced_bytes", "referenced", "Space that the dataset itself refers to, which refquota limits.", false},
	{"used_by_snapshots_bytes", "usedbysnapshots", "Space that destroying the dataset's snapshots would free.", false},
	{"quota_bytes", "quota", "The limit on the used space, if one is set.", true},
	{"refquota_bytes", "refquota", "The limit on the referenced space, if one is set.", true},
	{"locked", "locked", "1 if the dataset is encrypted and its key is not loaded.", false},
}

var poolFamilies = []struct {
	name, help string
	read       func(pool *jsonvalue.Value) (float64, bool)
}{
	{"healthy", "1 if TrueNAS reports the pool as healthy.", newFieldReader("healthy")},
	{"size_bytes", "The pool's raw size, with parity.", newFieldReader("size")},
	{"allocated_bytes", "The pool's raw allocated space.", newFieldReader("allocated")},
	{"free_bytes", "The pool's raw free space.", newFieldReader("free")},
	{"scrub_end_timestamp_seconds", "When the last scan ended, if it was a scrub that finished.", readScrubEnd},
	{"scrub_errors", "The errors that this scrub found.", readScrubErrors},
	{"vdev_read_errors", "Read errors of all vdevs since they were last cleared.", newVdevErrorReader("read_errors")},
	{"vdev_write_errors", "Write errors of all vdevs since they were last cleared.", newVdevErrorReader("write_errors")},
	{"vdev_checksum_errors", "Checksum errors of all vdevs since they were last cleared.", newVdevErrorReader("checksum_errors")},
}

// WriteTo holds one family in memory at a time.
func (s *Scrape) WriteTo(w io.Writer) (int64, error) {
	out := &familyWriter{w: w}
	s.writeDatasets(out)
	s.writePools(out)
	out.addGauge(float64(s.PoolsLoadedAt.Unix()), newLabel("resource", "pool"))
	out.addGauge(float64(s.DatasetsLoadedAt.Unix()), newLabel("resource", "pool/dataset"))
	out.flush("truenas_data_loaded_timestamp_seconds", "When the facade last requested the resource from TrueNAS.")
	return out.writtenBytes, out.err
}

func (s *Scrape) writeDatasets(out *familyWriter) {
	labels := make([][]*dto.LabelPair, len(s.DatasetRows))
	for index, row := range s.DatasetRows {
		labels[index] = []*dto.LabelPair{
			newLabel("dataset", s.Datasets.Field(row, "name").Text()),
			newLabel("pool", s.Datasets.Field(row, "pool").Text()),
			newLabel("type", s.Datasets.Field(row, "type").Text()),
		}
	}
	for _, family := range datasetFamilies {
		for index, row := range s.DatasetRows {
			field := s.Datasets.Field(row, family.field)
			if field.Kind() == jsonvalue.Object { // a ZFS property
				field = field.Get("parsed")
			}
			if value, ok := toFloat(field); ok && (value != 0 || !family.isUnsetIfZero) {
				out.addGauge(value, labels[index]...)
			}
		}
		out.flush("truenas_dataset_"+family.name, family.help)
	}
}

func (s *Scrape) writePools(out *familyWriter) {
	for _, family := range poolFamilies {
		for _, pool := range s.Pools {
			if value, ok := family.read(pool); ok {
				out.addGauge(value, newLabel("pool", pool.Get("name").Text()))
			}
		}
		out.flush("truenas_pool_"+family.name, family.help)
	}
	for _, pool := range s.Pools {
		if status := pool.Get("status").Text(); status != "" {
			out.addGauge(1, newLabel("pool", pool.Get("name").Text()), newLabel("status", status))
		}
	}
	out.flush("truenas_pool_status", "1 for the pool's current status.")
}

func toFloat(value *jsonvalue.Value) (_ float64, ok bool) {
	switch value.Kind() {
	case jsonvalue.Bool:
		if value.Text() == "true" {
			return 1, true
		}
		return 0, true
	case jsonvalue.Number:
		number, err := strconv.ParseFloat(value.Text(), 64)
		return number, err == nil
	default:
		return 0, false
	}
}

func newFieldReader(name string) func(*jsonvalue.Value) (float64, bool) {
	return func(pool *jsonvalue.Value) (float64, bool) { return toFloat(pool.Get(name)) }
}

// findFinishedScrub returns nil during a scan, and after a resilver or a cancelled scrub: ZFS keeps only the last scan.
func findFinishedScrub(pool *jsonvalue.Value) *jsonvalue.Value {
	scan := pool.Get("scan")
	if scan.Get("function").Text() != "SCRUB" || scan.Get("state").Text() != "FINISHED" {
		return nil
	}
	return scan
}

func readScrubEnd(pool *jsonvalue.Value) (float64, bool) {
	milliseconds, ok := toFloat(findFinishedScrub(pool).Get("end_time").Get("$date"))
	return milliseconds / 1000, ok
}

func readScrubErrors(pool *jsonvalue.Value) (float64, bool) {
	return toFloat(findFinishedScrub(pool).Get("errors"))
}

func newVdevErrorReader(counter string) func(*jsonvalue.Value) (float64, bool) {
	return func(pool *jsonvalue.Value) (sum float64, isKnown bool) {
		var addVdevs func(vdevs *jsonvalue.Value)
		addVdevs = func(vdevs *jsonvalue.Value) {
			for _, vdev := range vdevs.Parts() {
				if count, ok := toFloat(vdev.Get("stats").Get(counter)); ok {
					sum, isKnown = sum+count, true
				}
				addVdevs(vdev.Get("children"))
			}
		}
		for _, class := range pool.Get("topology").Parts() {
			addVdevs(class)
		}
		return sum, isKnown
	}
}

func newLabel(name, value string) *dto.LabelPair { return &dto.LabelPair{Name: &name, Value: &value} }

// familyWriter collects the series of one family, and keeps the first error.
type familyWriter struct {
	w            io.Writer
	series       []*dto.Metric
	writtenBytes int64
	err          error
}

func (f *familyWriter) addGauge(value float64, labels ...*dto.LabelPair) {
	f.series = append(f.series, &dto.Metric{Label: labels, Gauge: &dto.Gauge{Value: &value}})
}

// flush writes the collected series, if there are any, under name.
func (f *familyWriter) flush(name, help string) {
	if len(f.series) > 0 && f.err == nil {
		var count int
		count, f.err = expfmt.MetricFamilyToText(f.w, &dto.MetricFamily{Name: &name, Help: &help, Type: dto.MetricType_GAUGE.Enum(), Metric: f.series})
		f.writtenBytes += int64(count)
	}
	f.series = f.series[:0]
}
