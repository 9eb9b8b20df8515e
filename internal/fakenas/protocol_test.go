package fakenas

import (
	"context"
	"encoding/json/jsontext"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// protocolTranscripts were recorded with other logins and fixtures than the transcripts of conformance_test.go.
var protocolTranscripts = map[string]string{"26": "protocol/26-beta", "27": "protocol/27.0", "28": "protocol/28-dev"}

// unsimulatedMethods are in those transcripts, but the facade never calls them.
var unsimulatedMethods = []string{
	"auth.mechanism_choices", "core.set_options", "pool.dataset.create", "pool.dataset.get_instance",
	"pool.get_instance", "privilege.create",
}

// protocolActions cause the events of the cases of the same name.
var protocolActions = map[string]func(*NAS){
	"dataset event added": func(n *NAS) { n.CreateDataset(Dataset{Name: "tank/new"}) },
	"dataset event changed": func(n *NAS) {
		n.CreateDataset(Dataset{Name: "tank/new"})
		n.UpdateDataset("tank/new", func(d *Dataset) { d.UserProperties = map[string]string{"comments": "c"} })
	},
	"dataset event removed": func(n *NAS) {
		n.CreateDataset(Dataset{Name: "tank/new"})
		n.DestroyDataset("tank/new")
	},
	"zfs.resource.create sends no dataset event": func(n *NAS) { n.CreateResource(Dataset{Name: "tank/new2"}) },
	"zfs.resource.destroy": func(n *NAS) {
		n.CreateResource(Dataset{Name: "tank/new2"})
		n.DestroyDataset("tank/new2")
	},
	"event after unsubscribe": func(n *NAS) { n.UpdateDataset("tank/a", func(d *Dataset) { d.Quota = gib }) },
}

func TestSimulatorConformsToProtocolTranscripts(t *testing.T) {
	t.Parallel()
	for name, file := range protocolTranscripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			release, _ := FindRelease(name)
			cases, replayedCount := readTranscript(t, file), 0
			for _, c := range cases {
				request, _ := decode[any](t, c.Request).(object)
				method, _ := request["method"].(string)
				if c.Protocol == "websocket" || slices.Contains(unsimulatedMethods, method) { // the legacy API
					continue
				}
				replayedCount++
				t.Run(c.Case, func(t *testing.T) {
					expected, actual := decode[object](t, c.Response), replayProtocolCase(t, name, c, request)
					if c.Case == "not JSON" { // the message is the JSON parser's own
						expected["error"].(object)["message"] = actual["error"].(object)["message"]
					}
					if expected["no_reply"] != nil {
						expected = hangResponse
					}
					for _, difference := range compareResponses(release, expected, actual) {
						t.Error(difference)
					}
				})
			}
			require.Greater(t, replayedCount, len(cases)/2)
			t.Logf("replayed %d of %d cases", replayedCount, len(cases))
		})
	}
}

func replayProtocolCase(t *testing.T, releaseName string, c transcriptCase, request object) object {
	fixture := newTranscriptFixture()
	fixture.Pools = fixture.Pools[:1]
	fixture.Files = append(fixture.Files, File{Path: "/mnt/tank/nl/a\nb", Type: Directory})
	nas := startNAS(t, releaseName, fixture)
	key := applyRights(nas, c.Key)
	if c.Protocol == "rest" {
		return replayREST(t.Context(), nas, key, c)
	}
	client := nas.dial()
	if c.Case == "call after logout" {
		client.requireResult(LoginWithAPIKey, Key)
		client.requireResult(logout)
	} else if key != "" && !strings.HasPrefix(c.Case, "login") {
		require.Equal(t, true, client.requireResult(LoginWithAPIKey, key))
	}
	if collection, isEvent := request["subscribed"]; isEvent {
		id := client.requireResult(subscribe, collection)
		if c.Case == "event after unsubscribe" {
			client.requireResult(unsubscribe, id)
		}
		protocolActions[c.Case](nas.NAS)
		response := hangResponse
		for len(client.events) > 0 {
			response = decode[object](t, <-client.events)
		}
		return response
	}
	client.sendMessage(formatProtocolMessage(t, c.Request))
	ctx := t.Context()
	if strings.Contains(string(c.Response), "no_reply") {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, absenceTimeout)
		defer cancel()
	}
	select {
	case response := <-client.responses:
		return decode[object](t, response)
	case <-ctx.Done():
		return hangResponse
	}
}

// formatProtocolMessage substitutes the simulator's credentials. A JSON string is the text of a malformed message.
func formatProtocolMessage(t *testing.T, request jsontext.Value) []byte {
	if text, isText := decode[any](t, request).(string); isText {
		return []byte(text)
	}
	credentials := strings.NewReplacer("<key>", Key, `"narrow"`, `"`+User+`"`, `"facade"`, `"other"`)
	return []byte(credentials.Replace(string(request)))
}
