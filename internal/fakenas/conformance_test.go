package fakenas

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// omittedCases are not replayed. Every other case of every transcript is.
var omittedCases = map[string]string{
	"pool.get_instance missing":    "the facade serves item routes from its cached lists, and never calls get_instance",
	"dataset.get_instance missing": "the facade serves item routes from its cached lists, and never calls get_instance",
}

var transcriptNames = map[string]string{
	"13": "13.3",
	"27": "26",     // 27.0 is the continuation of 26
	"28": "27-dev", // recorded before the development branch was renamed
}

// renamedVersions update the version strings of a transcript that was recorded under a release's former name.
var renamedVersions = map[string][]string{
	"27": {`"v26.0.0"`, `"v27.0.0"`, "26.0.0", "27.0.1"},
	"28": {
		`"v25.04.0",`, "", `"v25.04.1",`, "", `"v25.04.2",`, "",
		`"v26.0.0"`, `"v27.0.0"`, `"v27.0.0"`, `"v27.1.0","v28.0.0"`, "27.0.0-MASTER", "28.0.0-MASTER",
	},
}

// supersededCases have changed in the source since the transcript was recorded.
var supersededCases = map[string][]string{
	"27": {"stat symlink in the middle"},
	"28": {"stat symlink in the middle", "listdir symlink loop entry"},
}

type transcriptCase struct {
	Case     string         `json:"case"`
	Protocol string         `json:"protocol"`
	Key      string         `json:"key"`
	Request  jsontext.Value `json:"request"`
	Response jsontext.Value `json:"response"`
}

// readTranscript applies replacements, which are pairs of old and new text.
func readTranscript(t *testing.T, name string, replacements ...string) (cases []transcriptCase) {
	capturesDirectory := os.Getenv("TRUENAS_CAPTURES")
	if capturesDirectory == "" {
		t.Skip("TRUENAS_CAPTURES is not set")
	}
	text, err := os.ReadFile(filepath.Join(capturesDirectory, "..", "transcripts", name+".json"))
	require.NoError(t, err)
	text = []byte(strings.NewReplacer(replacements...).Replace(string(text)))
	require.NoError(t, json.Unmarshal(text, &cases, rawStrings))
	require.NotEmpty(t, cases)
	return cases
}

func TestSimulatorConformsToTranscripts(t *testing.T) {
	t.Parallel()
	for _, release := range Releases {
		t.Run(release.Name, func(t *testing.T) {
			t.Parallel()
			name := cmp.Or(transcriptNames[release.Name], release.Name)
			cases, omittedCount := readTranscript(t, name, renamedVersions[release.Name]...), 0
			for _, c := range cases {
				if omittedCases[c.Case] != "" || slices.Contains(supersededCases[release.Name], c.Case) {
					omittedCount++
					continue
				}
				t.Run(c.Protocol+" "+c.Case, func(t *testing.T) {
					expected := decode[object](t, c.Response)
					actual := replayCase(t, release, c, expected["no_reply"] != nil)
					for _, difference := range compareResponses(release, expected, actual) {
						t.Error(difference)
					}
				})
			}
			require.Equal(t, choose(release.JSONRPC, len(omittedCases), 0)+len(supersededCases[release.Name]), omittedCount)
			t.Logf("replayed %d of %d cases", len(cases)-omittedCount, len(cases))
		})
	}
}

// newTranscriptFixture is the storage that the transcripts were recorded on.
func newTranscriptFixture() Fixture {
	fixture := Fixture{
		Pools:    []Pool{{Name: "tank", Status: "DEGRADED", Size: tib}, {Name: "gone", Status: "OFFLINE"}},
		Datasets: []Dataset{{Name: "tank"}, {Name: "tank/a"}, {Name: "tank/a/b"}, {Name: "tank/vol", Volume: true}, {Name: "tank/other"}},
		Files: []File{
			{Path: "ok/dir/sub", Type: Directory}, {Path: "ok/file", Type: Regular}, {Path: "ok/link", Type: Symlink, Target: "dir"},
			{Path: "broken/link", Type: Symlink, Target: "nope"},
			{Path: "loop/dir", Type: Directory}, {Path: "loop/self", Type: Symlink, Target: "self"},
			{Path: "latin1/dir", Type: Directory}, {Path: "latin1/caf\xe9.txt", Type: Regular}, {Path: "latin1dir/caf\xe9", Type: Directory},
			{Path: "fifo/dir", Type: Directory}, {Path: "fifo/pipe", Type: FIFO},
			{Path: "long" + strings.Repeat("/"+strings.Repeat("n", 200), 6), Type: Directory},
		},
		Alerts: []Alert{
			{ID: "1", Class: "VolumeStatus", Level: "CRITICAL"}, {ID: "2", Class: "ZpoolCapacityWarning", Level: "WARNING"},
			{ID: "3", Class: "ScrubPaused", Level: "WARNING", Dismissed: true},
		},
		ReplicationTasks: []ReplicationTask{{ID: 1, Name: "offsite", Direction: "PUSH", State: "ERROR", Enabled: true}},
	}
	for i := range fixture.Files {
		fixture.Files[i].Path = "/mnt/tank/" + fixture.Files[i].Path
	}
	return fixture
}

func createNewDataset(n *NAS) {
	n.CreateDataset(Dataset{Name: "tank/new", UserProperties: map[string]string{"comments": "first", "x:y": "z"}})
}

// caseActions run after the subscription of an event case, whose event is then the last one, or before a call.
var caseActions = map[string]func(*NAS){
	"alert.list event added":          func(n *NAS) { n.RaiseAlert(Alert{ID: "4", Class: "ScrubPaused", Level: "WARNING"}) },
	"alert.list event changed":        func(n *NAS) { n.DismissAlert("3") },
	"alert.list event removed":        func(n *NAS) { n.ClearAlert("3") },
	"replication.query event changed": func(n *NAS) { n.SetReplicationState(1, "RUNNING") },
	"dataset event added":             createNewDataset,
	"dataset query after the change":  createNewDataset,
	"dataset event changed": func(n *NAS) {
		createNewDataset(n)
		n.CreateDataset(Dataset{Name: "tank/new/kid"})
		n.UpdateDataset("tank/new", func(d *Dataset) { d.UserProperties["comments"] = "second" })
	},
	"dataset event removed": func(n *NAS) {
		n.CreateDataset(Dataset{Name: "tank/new/kid"})
		n.DestroyDataset("tank/new/kid")
	},
	// The simulator has no snapshots to destroy. Tests send this event with Notify.
	"snapshot event removed": func(n *NAS) { n.Notify(DatasetQuery, "removed", "tank/a@snap") },
}

// applyRights configures the key as a transcript describes it, and returns the key to send.
func applyRights(nas *testNAS, description string) (key string) {
	kind, list, _ := strings.Cut(description, ": ")
	switch kind {
	case "none":
		return ""
	case "wrong key":
		return "1-" + strings.Repeat("x", 64)
	case "roles":
		nas.Change(func(s *State) { s.Roles = strings.Split(list, ", ") })
	case "allowlist":
		nas.Change(func(s *State) { s.Allowlist = strings.Split(list, ", ") })
	default:
		require.Equal(nas.t, "unscoped", kind)
	}
	return Key
}

// replayCase returns the simulator's response in the transcript's format.
func replayCase(t *testing.T, release Release, c transcriptCase, expectsHang bool) object {
	nas := startNAS(t, release.Name, newTranscriptFixture())
	key := applyRights(nas, c.Key)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if expectsHang {
		nas.Change(func(s *State) { s.OnCall = func(Call) { time.AfterFunc(absenceTimeout, cancel) } })
	}
	if c.Protocol == "rest" {
		return replayREST(ctx, nas, key, c)
	}
	return replayJSONRPC(ctx, nas, key, c)
}

var hangResponse = object{"no_reply": "none within 3 s"}

func replayREST(ctx context.Context, nas *testNAS, key string, c transcriptCase) object {
	request := decode[struct {
		Method string         `json:"method"`
		Path   string         `json:"path"`
		Body   jsontext.Value `json:"body"`
	}](nas.t, c.Request)
	response, err := nas.sendREST(ctx, key, request.Method, request.Path, request.Body)
	if ctx.Err() != nil {
		return hangResponse
	}
	require.NoError(nas.t, err)
	actual := object{"status": float64(response.status)}
	if contentType := response.header.Get("Content-Type"); contentType == "application/json" {
		actual["body"] = decode[any](nas.t, response.body)
	} else {
		actual["content_type"], actual["body"] = contentType, string(response.body)
	}
	if location := response.header.Get("Location"); location != "" {
		actual["location"] = strings.Replace(location, nas.URL(), "https://truenas.example", 1)
	}
	return actual
}

func replayJSONRPC(ctx context.Context, nas *testNAS, key string, c transcriptCase) object {
	request, client := decode[object](nas.t, c.Request), nas.dial()
	if method, _ := request["method"].(string); key != "" && !strings.HasPrefix(method, "auth.") {
		require.Equal(nas.t, true, client.requireResult(LoginWithAPIKey, key))
	}
	if strings.Contains(c.Case, " connection") { // the same key is logged in on another connection
		nas.logIn()
	}
	collection, isEvent := request["subscribed"]
	if isEvent {
		client.requireResult(subscribe, collection)
	}
	if action := caseActions[c.Case]; action != nil {
		action(nas.NAS)
	}
	if isEvent {
		require.NotEmpty(nas.t, client.events, "caseActions must cause the event")
		for len(client.events) > 1 {
			<-client.events
		}
		return decode[object](nas.t, <-client.events)
	}
	client.sendMessage([]byte(strings.NewReplacer("(key)", key, "(wrong key)", key).Replace(string(c.Request))))
	select {
	case response := <-client.responses:
		return decode[object](nas.t, response)
	case <-ctx.Done():
		return hangResponse
	}
}
