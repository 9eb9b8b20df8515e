package exposition

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/query"
)

func newScrape(poolsJSON, datasetsJSON string) *Scrape {
	datasets := jsonvalue.FromJSON("", datasetsJSON).Parts()
	scrape := &Scrape{
		Pools: jsonvalue.FromJSON("", poolsJSON).Parts(), Datasets: query.Records(datasets),
		PoolsLoadedAt: time.Unix(100, 0), DatasetsLoadedAt: time.Unix(200, 0),
	}
	for row := range datasets {
		scrape.DatasetRows = append(scrape.DatasetRows, row)
	}
	return scrape
}

func encodeScrape(t *testing.T, scrape *Scrape) string {
	var text strings.Builder
	writtenBytes, err := scrape.WriteTo(&text)
	require.NoError(t, err)
	require.EqualValues(t, text.Len(), writtenBytes)
	return text.String()
}

// listSamples returns the sample lines that start with prefix, without it.
func listSamples(t *testing.T, scrape *Scrape, prefix string) (samples []string) {
	for line := range strings.SplitSeq(encodeScrape(t, scrape), "\n") {
		if sample, ok := strings.CutPrefix(line, prefix); ok {
			samples = append(samples, sample)
		}
	}
	return samples
}

func TestDatasetFieldsBecomeSeries(t *testing.T) {
	for fields, expected := range map[string][]string{
		`"used":{"parsed":1},"available":{"parsed":0}`:                   {"used_bytes 1", "available_bytes 0"},
		`"usedbysnapshots":{"parsed":18446744073709551615}`:              {"used_by_snapshots_bytes 1.8446744073709552e+19"},
		`"quota":{"parsed":3},"refquota":{"parsed":4}`:                   {"quota_bytes 3", "refquota_bytes 4"},
		`"referenced":{"parsed":5},"usedbydataset":{"parsed":6}`:         {"referenced_bytes 5"},
		`"usedbydataset":{"parsed":6}`:                                   {"used_by_dataset_bytes 6"},
		`"locked":true`:                                                  {"locked 1"},
		`"locked":false`:                                                 {"locked 0"},
		`"quota":{"parsed":null,"rawvalue":"0"},"refquota":{"parsed":0}`: nil,
		`"used":null,"available":{"value":"1 TiB"},"locked":null`:        nil,
		`"used":{"parsed":"-"},"available":{"parsed":1e999}`:             nil,
	} {
		scrape := newScrape("[]", `[{"name":"p/d","pool":"p","type":"VOLUME",`+fields+`}]`)
		for index, sample := range expected {
			expected[index] = strings.Replace(sample, " ", `{dataset="p/d",pool="p",type="VOLUME"} `, 1)
		}
		require.Equal(t, expected, listSamples(t, scrape, "truenas_dataset_"), fields)
	}
}

func TestOnlyFinishedScrubHasScrubSeries(t *testing.T) {
	const result = `"end_time":{"$date":5500},"errors":2}`
	for scan, expected := range map[string][]string{
		`{"function":"SCRUB","state":"FINISHED",` + result: {`end_timestamp_seconds{pool="p"} 5.5`, `errors{pool="p"} 2`},

		`{"function":"SCRUB","state":"CANCELED",` + result:                   nil,
		`{"function":"RESILVER","state":"FINISHED",` + result:                nil,
		`{"function":"SCRUB","state":"SCANNING","end_time":null,"errors":0}`: nil,
		`{"function":null,"state":null,"end_time":null,"errors":null}`:       nil,
		`null`: nil,
	} {
		scrape := newScrape(`[{"name":"p","scan":`+scan+`}]`, "[]")
		require.Equal(t, expected, listSamples(t, scrape, "truenas_pool_scrub_"), scan)
	}
}

func TestVdevErrorsAreSummedOverAllClassesAndLevels(t *testing.T) {
	const pools = `[{"name":"offline","topology":null},{"name":"p","topology":{
		"data":[{"stats":{"read_errors":1,"write_errors":0},"children":[{"stats":{"read_errors":2}},{"stats":null}]}],
		"log":[{"stats":{"read_errors":4,"checksum_errors":null}}],
		"spare":[]}}]`
	expected := []string{`read_errors{pool="p"} 7`, `write_errors{pool="p"} 0`}
	require.Equal(t, expected, listSamples(t, newScrape(pools, "[]"), "truenas_pool_vdev_"))
}

func TestLabelsAreEscapedAndValidUTF8(t *testing.T) {
	for nameJSON, expected := range map[string]string{
		`"a\"} 1\n\\"`: `a\"} 1\n\\`,
		`"gr\udcfcn"`:  "gr\uFFFDn",
		"\"gr\xfcn\"":  "gr\uFFFDn",
	} {
		scrape := newScrape(`[{"name":`+nameJSON+`,"healthy":true}]`, "[]")
		require.Equal(t, []string{`healthy{pool="` + expected + `"} 1`}, listSamples(t, scrape, "truenas_pool_"))
	}
}

func TestScrapeWithoutRecordsHasLoadTimes(t *testing.T) {
	require.Equal(t, []string{
		`data_loaded_timestamp_seconds{resource="pool"} 100`, `data_loaded_timestamp_seconds{resource="pool/dataset"} 200`,
	}, listSamples(t, newScrape("[]", "[]"), "truenas_"))
}

func TestEveryFamilyPassesPrometheusLinter(t *testing.T) {
	const pools = `[{"name":"p","status":"ONLINE","healthy":true,"size":3,"allocated":2,"free":1,
		"scan":{"function":"SCRUB","state":"FINISHED","end_time":{"$date":1},"errors":0},
		"topology":{"data":[{"stats":{"read_errors":0,"write_errors":0,"checksum_errors":0}}]}}]`
	const datasets = `[{"name":"p","usedbydataset":{"parsed":1}},{"name":"p/d","locked":false,
		"used":{"parsed":1},"available":{"parsed":1},"referenced":{"parsed":1},"usedbysnapshots":{"parsed":1},
		"quota":{"parsed":1},"refquota":{"parsed":1}}]`
	text := encodeScrape(t, newScrape(pools, datasets))
	const otherFamilyCount = 2 // the pool's status, and the load times
	require.Equal(t, len(datasetFamilies)+len(poolFamilies)+otherFamilyCount, strings.Count(text, "# TYPE "))
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	require.NoError(t, err)
	require.Empty(t, problems)
}

func TestWriteErrorIsReturned(t *testing.T) {
	reader, writer := io.Pipe()
	require.NoError(t, reader.Close())
	_, err := newScrape(`[{"name":"p","healthy":true}]`, "[]").WriteTo(writer)
	require.ErrorIs(t, err, io.ErrClosedPipe)
}
