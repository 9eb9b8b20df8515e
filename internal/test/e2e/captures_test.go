package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

func findCapturesDirectory(t *testing.T) string {
	directory := os.Getenv("TRUENAS_CAPTURES")
	if directory == "" {
		t.Skip("TRUENAS_CAPTURES is not set")
	}
	return directory
}

func readCapture(t *testing.T, name string) []byte {
	text, err := os.ReadFile(filepath.Join(findCapturesDirectory(t), name))
	require.NoError(t, err)
	return text
}

// redactFields removes the fields that the docs list as redacted from a recorded value, and nothing else.
func redactFields(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			redactFields(item)
		}
	case object:
		for _, name := range []string{"encryptkey", "encryptkey_path", "comments", "serial", "lunid", "identifier"} {
			delete(v, name)
		}
		if _, ok := v["user_properties"]; ok {
			v["user_properties"] = object{}
		}
		for _, member := range v {
			redactFields(member)
		}
	}
}

func listPreorder(dataset any) []any {
	list := []any{dataset}
	children, _ := dataset.(object)["children"].([]any)
	for _, child := range children {
		list = append(list, listPreorder(child)...)
	}
	return list
}

func TestCapturesAreServedUnchangedOverBothProtocols(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(findCapturesDirectory(t), "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		name := filepath.Base(file)
		t.Run(name, func(t *testing.T) {
			text := readCapture(t, name)
			expected := decode[[]any](t, string(text))
			redactFields(expected)
			recordedKey, schema, directory := fakenas.PoolQuery, "Pool", "/mnt"
			sendRequest := func(f *facade) response { return f.get("pool") }
			switch {
			case strings.Contains(name, "listdir"):
				directory = filepath.Dir(expected[0].(object)["path"].(string))
				recordedKey, schema, sendRequest = directory, "DirectoryEntry", func(f *facade) response { return f.listdir(directory) }
			case strings.Contains(name, "dataset"):
				recordedKey, schema, sendRequest = fakenas.DatasetQuery, "Dataset", func(f *facade) response { return f.get("pool/dataset") }
				if len(expected) == 1 {
					expected = listPreorder(expected[0])
				}
			}
			var responses []response
			for _, release := range bothProtocols {
				nas := startNAS(t, release, fakenas.Fixture{Recorded: map[string][]byte{recordedKey: text}})
				actual := sendRequest(startFacade(t, nas, func(s *app.Settings) { s.Allow.Paths = []string{directory} })).requireSchema(schema)
				require.Equal(t, expected, decode[[]any](t, actual.body))
				responses = append(responses, actual)
			}
			require.Equal(t, responses[0].body, responses[1].body)
		})
	}
}

func TestQueryCasesMatchTrueNASWithTwoUpstreamCalls(t *testing.T) {
	t.Parallel()
	cases := decode[[]struct {
		Route, Query, Name string
		Body, Result       any
		Names              []string
	}](t, string(readCapture(t, "../query-cases.json")))
	require.NotEmpty(t, cases)
	for _, release := range bothProtocols {
		nas := startNAS(t, release, fakenas.Fixture{Recorded: map[string][]byte{
			fakenas.PoolQuery: readCapture(t, "22.02-pool.json"), fakenas.DatasetQuery: readCapture(t, "22.02-dataset.json"),
		}})
		nas.SetLatency(fakenas.Latency{Fixed: app.NewSettings().MinLatency})
		f := startFacade(t, nas)
		for _, c := range cases {
			body := ""
			if c.Body != nil {
				body = jsonText(c.Body)
			}
			switch actual := f.do("GET", c.Route+"?"+c.Query, body).requireOK(); {
			case c.Names != nil:
				require.Equal(t, c.Names, actual.names(), c.Query+body)
			case c.Name != "":
				require.Equal(t, c.Name, decode[object](t, actual.body)["name"], body)
			default:
				actual.requireJSON(jsonText(c.Result))
			}
		}
		require.Equal(t, map[string]int{fakenas.PoolQuery: 1, fakenas.DatasetQuery: 1}, nas.CallLog().Count)
	}
}
