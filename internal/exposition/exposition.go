// Package exposition writes pool and dataset records as Prometheus series. It gets records that are
// already redacted, and a value that is absent or null has no series.
package exposition

import (
	"io"
	"strconv"
	"strings"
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

// A reader returns a series' value, or false if the series does not exist.
type (
	datasetReader func(datasets query.Table, row int) (float64, bool)
	poolReader    func(pool *jsonvalue.Value) (float64, bool)
)

var datasetFamilies = []struct {
	name, help string
	read       datasetReader
}{
	{"used_bytes", "Space that the dataset, its snapshots and its descendants use.", newPropertyReader("used")},
	{"available_bytes", "Space that can still be written, within the quotas.", newPropertyReader("available")},
	{"referenced_bytes", "Space that the dataset refers to, which refquota limits.", newPropertyReader("referenced")},
	{"used_by_dataset_bytes", "The referenced space, less what a clone shares with its origin.", readUsedByDataset},
	{"used_by_snapshots_bytes", "Space that destroying its snapshots would free.", newPropertyReader("usedbysnapshots")},
	{"quota_bytes", "The limit on the used space, if one is set.", newQuotaReader("quota")},
	{"refquota_bytes", "The limit on the referenced space, if one is set.", newQuotaReader("refquota")},
	{"locked", "1 if the dataset is encrypted and its key is not loaded.", readLocked},
}

var poolFamilies = []struct {
	name, help string
	read       poolReader
}{
	{"healthy", "1 if TrueNAS reports the pool as healthy.", newFieldReader("healthy")},
	{"size_bytes", "The pool's raw size, with parity.", newFieldReader("size")},
	{"allocated_bytes", "The pool's raw allocated space.", newFieldReader("allocated")},
	{"free_bytes", "The pool's raw free space.", newFieldReader("free")},
	{"scrub_end_timestamp_seconds", "When the last scan ended, if it was a scrub that finished.", readScrubEnd},
	{"scrub_errors", "The errors that the last scan found, if it was a scrub that finished.", readScrubErrors},
	{"vdev_read_errors", "Read errors of all vdevs since they were cleared.", newVdevErrorReader("read_errors")},
	{"vdev_write_errors", "Write errors of all vdevs since they were cleared.", newVdevErrorReader("write_errors")},
	{"vdev_checksum_errors", "Checksum errors of all vdevs since they were cleared.", newVdevErrorReader("checksum_errors")},
}

// WriteTo encodes one family at a time. It may be called repeatedly.
func (s *Scrape) WriteTo(w io.Writer) (int64, error) {
	out := &familyWriter{w: w}
	s.writeDatasets(out)
	s.writePools(out)
	out.addGauge(float64(s.PoolsLoadedAt.Unix()), newLabel("resource", "pool"))
	out.addGauge(float64(s.DatasetsLoadedAt.Unix()), newLabel("resource", "pool/dataset"))
	out.flush("truenas_data_loaded_timestamp_seconds", "When the facade last requested the resource from TrueNAS.")
	return out.writtenBytes, out.err
}

// writeDatasets reads all values of a record together. One pass for each family would miss the CPU's
// cache on every record of a large tree.
func (s *Scrape) writeDatasets(out *familyWriter) {
	type sample struct {
		labels []*dto.LabelPair
		value  float64
	}
	samplesByFamily := make([][]sample, len(datasetFamilies))
	for _, row := range s.DatasetRows {
		labels := []*dto.LabelPair{
			newLabel("dataset", s.Datasets.Field(row, "name").Text()),
			newLabel("pool", s.Datasets.Field(row, "pool").Text()),
			newLabel("type", s.Datasets.Field(row, "type").Text()),
		}
		for index, family := range datasetFamilies {
			if value, ok := family.read(s.Datasets, row); ok {
				samplesByFamily[index] = append(samplesByFamily[index], sample{labels, value})
			}
		}
	}
	for index, family := range datasetFamilies {
		for _, sample := range samplesByFamily[index] {
			out.addGauge(sample.value, sample.labels...)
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

func readProperty(datasets query.Table, row int, name string) (float64, bool) {
	return toFloat(datasets.Field(row, name).Get("parsed"))
}

func newPropertyReader(name string) datasetReader {
	return func(datasets query.Table, row int) (float64, bool) { return readProperty(datasets, row, name) }
}

// newQuotaReader takes 0 as unset, as ZFS does.
func newQuotaReader(name string) datasetReader {
	return func(datasets query.Table, row int) (float64, bool) {
		bytes, ok := readProperty(datasets, row, name)
		return bytes, ok && bytes != 0
	}
}

// readUsedByDataset gives the refquota alert a value before 25.10, where a dataset has no referenced.
func readUsedByDataset(datasets query.Table, row int) (float64, bool) {
	if _, hasReferenced := readProperty(datasets, row, "referenced"); hasReferenced {
		return 0, false
	}
	return readProperty(datasets, row, "usedbydataset")
}

func readLocked(datasets query.Table, row int) (float64, bool) {
	return toFloat(datasets.Field(row, "locked"))
}

func newFieldReader(name string) poolReader {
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

func newVdevErrorReader(counter string) poolReader {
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

// newLabel replaces invalid UTF-8 in value, for which Prometheus would reject the whole scrape.
func newLabel(name, value string) *dto.LabelPair {
	return &dto.LabelPair{Name: &name, Value: new(strings.ToValidUTF8(value, "\uFFFD"))}
}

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
		family := &dto.MetricFamily{Name: &name, Help: &help, Type: dto.MetricType_GAUGE.Enum(), Metric: f.series}
		var count int
		count, f.err = expfmt.MetricFamilyToText(f.w, family)
		f.writtenBytes += int64(count)
	}
	f.series = f.series[:0]
}
