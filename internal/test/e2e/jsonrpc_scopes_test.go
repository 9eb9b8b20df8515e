package e2e

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

var operatorByRESTName = map[string]string{"": "=", "neq": "!=", "gt": ">", "regex": "~"}

// translateRequest returns the JSON-RPC call for a request of drawScopedRequest. It also selects the
// fields in extraSelections, which over HTTP would be an error if they are redacted.
func translateRequest(t tester, target, body string, extraSelections []string) (method, params string) {
	parsed, err := url.Parse(target)
	require.NoError(t, err)
	filters, options, extra := []any{}, object{}, object{}
	values := parsed.Query()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text := values.Get(name)
		var value any = text
		if text == "true" || text == "false" || text != "" && strings.Trim(text, "0123456789") == "" {
			value = decode[any](t, text)
		}
		switch field, operator, _ := strings.Cut(name, "__"); {
		case name == "count" || name == "get" || name == "limit" || name == "offset":
			options[name] = value
		case name == "sort":
			options["order_by"] = strings.Split(text, ",")
		case name == "select" || name == "fields":
			options["select"] = append(strings.Split(text, ","), extraSelections...)
		case name == "extra.properties":
			extra["properties"] = append(strings.Split(text, ","), extraSelections...)
		case strings.HasPrefix(name, "extra."):
			extra[strings.TrimPrefix(name, "extra.")] = value
		case name == "parent":
			filters = append(filters, []any{"id", "^", text + "/"})
		case operatorByRESTName[operator] != "":
			filters = append(filters, []any{field, operatorByRESTName[operator], value})
		default:
			filters = append(filters, []any{field, operator, value})
		}
	}
	options["extra"] = extra
	query := jsonText(filters) + "," + jsonText(options)
	if name, ok := strings.CutPrefix(parsed.Path, "pool/dataset/id/"); ok {
		return "pool.dataset.get_instance", jsonText(name) + "," + jsonText(options)
	}
	if id, ok := strings.CutPrefix(parsed.Path, "pool/id/"); ok {
		return "pool.get_instance", id
	}
	if parsed.Path == listdirPath {
		return "filesystem.listdir", jsonText(decode[object](t, body)["path"]) + "," + query
	}
	return strings.ReplaceAll(parsed.Path, "/", ".") + ".query", query
}

// readEventsUntil returns the events up to the addition of a dataset. They are sorted, because changes
// that one comparison finds are in the tree's order, and not in that of their times.
func (s *socket) readEventsUntil(addedName string) (events []string) {
	for {
		e := s.readEvent()
		if e.Msg == "changed" {
			delete(e.Fields, "children") // the same comparison may or may not have found its first child
		}
		events = append(events, jsonText(e))
		if e.Msg == "added" && e.ID == addedName {
			slices.Sort(events)
			return events
		}
	}
}

func TestDataOutsideScopeNeverChangesJSONRPCMessages(t *testing.T) {
	t.Parallel()
	issuer := oidc.StartIssuer(t)
	rapid.Check(t, func(rt *rapid.T) {
		c, release := drawScopeCase(rt), findRelease(rapid.SampledFrom(allReleases).Draw(rt, "release"))
		content, equivalentTokens, unitedToken := c.formatClients(issuer)
		var simulators [2]*fakenas.NAS
		var sockets [2]map[string]*socket // by token
		for i, fixture := range c.fixtures {
			simulators[i] = startNAS(rt, release.Name, fixture)
			simulators[i].Change(func(s *fakenas.State) { s.Roles = []string{"READONLY_ADMIN", "DATASET_WRITE"} }) // for snapshot_count on 25.04
			f := startFacade(rt, simulators[i], cacheAll, allowAllUserProperties, clientsFile(writeFile(t, content)),
				func(s *app.Settings) {
					s.JSONRPC, s.Allow.Routes = true, append([]string{"core/ping"}, scopedRoutes...)
				})
			sockets[i] = map[string]*socket{}
			for _, token := range append([]string{"admin", unitedToken}, equivalentTokens...) {
				sockets[i][token] = f.logIn(token)
				sockets[i][token].subscribe("pool.query")
				sockets[i][token].subscribe("pool.dataset.query")
			}
		}
		require.NotEqual(rt, sockets[0]["admin"].call("pool.dataset.query", ``).requireResult().body,
			sockets[1]["admin"].call("pool.dataset.query", ``).requireResult().body)

		// The admin is first, so that a wrongly shared cache entry or feed would reach the others.
		requireSameForBothFixtures := func(description string, observe func(*socket) any) {
			observe(sockets[0]["admin"])
			observe(sockets[1]["admin"])
			require.Equal(rt, observe(sockets[0][unitedToken]), observe(sockets[1][unitedToken]), description)
			expected := observe(sockets[0][equivalentTokens[0]])
			for i, token := range equivalentTokens {
				require.Equal(rt, expected, observe(sockets[1][token]), "token %d: %s", i, description)
			}
		}
		compareResponses := func(requestCount int, kinds ...string) {
			for range requestCount {
				_, target, body := drawScopedRequest(rt, c.names, kinds)
				method, params := translateRequest(rt, target, body, []string{"comments", "unknown"})
				requireSameForBothFixtures(fmt.Sprint(method, " ", params), func(s *socket) any {
					m := s.call(method, params)
					if m.Error != nil {
						require.NotRegexp(rt, `^\[(EINVAL|EIO)\]`, m.Error.Data.Reason, "%s %s", method, params)
					}
					return m.text
				})
			}
		}
		compareResponses(20, "datasets", "datasets", "level", "listdir", "dataset", "pools", "pool")
		if !release.JSONRPC {
			return
		}

		addedName := ""
		for i, nas := range simulators {
			addedName = c.sendEvents(nas, i)
		}
		requireSameForBothFixtures("events", func(s *socket) any {
			events := s.readEventsUntil(addedName)
			if s != sockets[0]["admin"] && s != sockets[1]["admin"] {
				require.Len(rt, events, 2, "sendEvents makes two changes inside the scope")
			}
			return events
		})
		compareResponses(10, "datasets", "level", "dataset")
	})
}
