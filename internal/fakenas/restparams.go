package fakenas

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

type restRoute struct {
	method   string
	template string // as an allowlist names it; a trailing slash makes a different one
	itemID   string // of an /id/{id} route
}

func (r Release) matchRoute(request *http.Request) (route restRoute, found bool) {
	route.template = request.Method + " " + strings.TrimPrefix(request.URL.Path, restPrefix)
	collection, id, isItem := strings.Cut(strings.TrimSuffix(route.template, "/"), "/id/")
	if isItem {
		route.itemID, route.template = id, collection+choose(r.isAtLeast(v2404), "/id/{id_}", "/id/{id}")
	}
	for method, spec := range methodSpecs {
		if spec.restRoute == collection && (!isItem || strings.HasSuffix(method, ".query")) {
			route.method = method
			return route, r.REST
		}
	}
	return route, false
}

// parseRESTParams translates a request to positional parameters. The body counts only if there is no query string.
func (r Release) parseRESTParams(request *http.Request, route restRoute) (params []jsontext.Value, bodyError string) {
	text, _ := io.ReadAll(request.Body) // a truncated body fails to parse
	keys := []string{"query-filters", "query-options"}
	switch {
	case route.itemID != "":
		return []jsontext.Value{marshal([][]string{{"id", "=", route.itemID}}), marshal(object{"get": true})}, ""
	case route.method == Stat: // a method with one parameter takes the bare value
		if !jsontext.Value(text).IsValid() {
			return nil, "json parse error: invalid JSON"
		}
		return []jsontext.Value{text}, ""
	case route.method == Listdir:
		keys = []string{"path", "query" + r.ListdirKeys + "filters", "query" + r.ListdirKeys + "options"}
	case !strings.HasSuffix(route.method, ".query"):
		return nil, ""
	case request.URL.RawQuery != "" || len(text) == 0:
		return parseQueryString(request.URL.Query()), ""
	}
	var body map[string]jsontext.Value
	if err := json.Unmarshal(text, &body); err != nil {
		return nil, "json parse error: " + err.Error()
	}
	// The keys that are present become the parameters, with no gap for an absent one.
	for _, key := range keys {
		if value, ok := body[key]; ok {
			params = append(params, value)
			delete(body, key)
		} else if key == "path" {
			return nil, "path attribute expected."
		}
	}
	if len(body) > 0 {
		return nil, "The following attributes are not expected: " + strings.Join(slices.Sorted(maps.Keys(body)), ", ")
	}
	return params, ""
}

// parseQueryString keeps filter values as strings, which compileOperator compares by their text.
func parseQueryString(query url.Values) []jsontext.Value {
	if len(query) == 0 {
		return nil
	}
	var filters [][]string
	options := Options{Extra: object{}}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		value := query.Get(name)
		switch extra, isExtra := strings.CutPrefix(name, "extra."); {
		case name == "limit":
			options.Limit, _ = strconv.Atoi(value)
		case name == "offset":
			options.Offset, _ = strconv.Atoi(value)
		case name == "count":
			options.Count = value == "true"
		case isExtra:
			options.Extra[extra] = choose[any](jsontext.Value(value).IsValid(), jsontext.Value(value), value)
		default:
			field, operator, _ := strings.Cut(name, "__")
			filters = append(filters, []string{field, cmp.Or(operator, "="), value})
		}
	}
	return []jsontext.Value{marshal(filters), marshal(options)}
}
