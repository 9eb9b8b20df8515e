package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/api"
	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/server"
)

func startContractFacade(t *testing.T, release string, recorded map[string][]byte) *facade {
	t.Parallel()
	fixture := fakenas.Sample()
	fixture.Recorded = recorded
	return startFacade(t, startNAS(t, release, fixture), cacheAll, func(s *app.Settings) { s.Allow.Routes = resource.ListRoutes(false) })
}

// specOperation is an operation of the served spec, with a request that succeeds on the sample NAS.
type specOperation struct {
	*openapi3.Operation
	method, path, body string
}

func (f *facade) loadServedSpec() *openapi3.T {
	document, err := openapi3.NewLoader().LoadFromData([]byte(f.get("/truenas/openapi.json").requireOK().body))
	require.NoError(f.t, err)
	return document
}

func (f *facade) listOperations() (operations []specOperation) {
	sampleIDs := strings.NewReplacer("/dataset/id/{id}", "/dataset/id/tank%2Fapps", "{id}", "1")
	for path, item := range f.loadServedSpec().Paths.Map() {
		for method, operation := range item.Operations() {
			body := map[string]string{"POST": pathBody("/mnt/tank/share")}[method]
			operations = append(operations, specOperation{operation, method, sampleIDs.Replace(path)[1:], body})
		}
	}
	require.Len(f.t, operations, len(resource.ListRoutes(false)))
	return operations
}

func (o specOperation) listQueryParameters() (parameters []*openapi3.Parameter) {
	for _, parameter := range o.Parameters {
		if parameter.Value.In == openapi3.ParameterInQuery {
			parameters = append(parameters, parameter.Value)
		}
	}
	return parameters
}

// responseSchema returns the schema of the 200 response, which has one media type.
func (o specOperation) responseSchema() *openapi3.Schema {
	return slices.Collect(maps.Values(o.Responses.Status(200).Value.Content))[0].Schema.Value
}

// isCacheable is false for the operation that must check the NAS on each request.
func (o specOperation) isCacheable() bool { return o.OperationID != "resolvePath" }

// assertBadRequest checks for a 400 whose message names a parameter or field.
func assertBadRequest(t *testing.T, result response, name, request string) {
	t.Helper()
	if assert.Equal(t, 400, result.status, "%s: %.200s", request, result.body) {
		assert.Contains(t, decode[api.Error](t, result.body).Message, name, request)
	}
}

func TestServedSpecIsValidAndEqualsTheEmbeddedOne(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	assert.Equal(t, "application/json", f.get("/truenas/openapi.json").header.Get("Content-Type"))
	served := f.loadServedSpec()
	require.NoError(t, served.Validate(t.Context()))
	embedded, err := loadSpec()
	require.NoError(t, err)
	assert.JSONEq(t, jsonText(embedded), jsonText(served))
}

func TestServedSpecSuitsAnySDKGenerator(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	for _, keyword := range []string{`"anyOf"`, `"oneOf"`, `"x-go-`} {
		assert.False(t, strings.Contains(f.get("/truenas/openapi.json").body, keyword), keyword)
	}
	assertDistinctIdentifiers := func(owner string, names []string) {
		nameByIdentifier := map[string]string{}
		for _, name := range names {
			identifier := strings.ToLower(strings.NewReplacer("-", "", "_", "", ".", "", "$", "").Replace(name))
			assert.Empty(t, nameByIdentifier[identifier], "%s.%s collides", owner, name)
			nameByIdentifier[identifier] = name
		}
	}
	schemas := f.loadServedSpec().Components.Schemas
	assert.NotContains(t, schemas, "Timestamp", "it collides with java.sql.Timestamp")
	for name, schema := range schemas {
		assertDistinctIdentifiers(name, slices.Collect(maps.Keys(schema.Value.Properties)))
		for field, property := range schema.Value.Properties {
			assert.Empty(t, property.Value.Enum, "an unknown %s.%s would fail clients", name, field)
			if enumName, ok := property.Value.Extensions["x-known-values"].(string); ok {
				assert.Contains(t, schemas[enumName].Value.Enum, property.Value.Example, "%s.%s", name, field)
			}
		}
	}
	for _, operation := range f.listOperations() {
		var names []string
		for _, parameter := range operation.Parameters {
			names = append(names, parameter.Value.Name)
		}
		assertDistinctIdentifiers(operation.OperationID, names)
		assert.Equal(t, operation.isCacheable(), slices.Contains(names, "If-None-Match"), operation.OperationID)
		assert.NotNil(t, operation.Responses.Default(), operation.OperationID)
	}
}

func TestServedSpecHasNoNumberThatAGeneratorNarrows(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	formatByType := map[string]string{"integer": "int64", "number": "double"}
	for name, schema := range f.loadServedSpec().Components.Schemas {
		for field, property := range schema.Value.Properties {
			scalar := cmp.Or(property.Value.Items, property).Value
			if scalar.Type == nil || field == "errno" {
				continue
			}
			assert.Equal(t, formatByType[scalar.Type.Slice()[0]], scalar.Format, "%s.%s", name, field)
		}
	}
}

func TestEveryResponseMatchesItsSchemaAndDeclaredHeaders(t *testing.T) {
	t.Parallel()
	for _, release := range allReleases {
		t.Run(release, func(t *testing.T) {
			f := startContractFacade(t, release, nil)
			for _, operation := range f.listOperations() {
				result := f.do(operation.method, operation.path, operation.body).requireOK()
				contentType := result.header.Get("Content-Type")
				for declaredType := range operation.Responses.Status(200).Value.Content {
					assert.True(t, strings.HasPrefix(contentType, declaredType), "%s: %s", operation.path, contentType)
				}
				if contentType == "application/json" {
					assert.NoError(t, operation.responseSchema().VisitJSON(decode[any](t, result.body)), operation.path)
				}
				for header := range operation.Responses.Status(200).Value.Headers {
					assert.NotEmpty(t, result.header.Get(header), "%s of %s", header, operation.path)
				}
			}
		})
	}
}

func TestIfNoneMatchGives304OnEveryOperation(t *testing.T) {
	f := startContractFacade(t, "24.10", nil)
	for _, operation := range f.listOperations() {
		if !operation.isCacheable() {
			continue
		}
		etag := f.do(operation.method, operation.path, operation.body).header.Get("ETag")
		assert.Equal(t, 304, f.with("If-None-Match", etag).do(operation.method, operation.path, operation.body).status, operation.path)
		assert.Equal(t, 200, f.with("If-None-Match", `"other"`).do(operation.method, operation.path, operation.body).status, operation.path)
	}
}

func TestDeclaredParameterOfWrongTypeIs400(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	invalidValuesByType := map[string][]string{
		"boolean": {"maybe", "2", "", "1.5"}, "integer": {"abc", "", "1,2", "0x10", "abcdefghijklmnopqrstuvwxyz", "a.b"}, "array": {"colour"},
	}
	for _, operation := range f.listOperations() {
		for _, parameter := range operation.listQueryParameters() {
			parameterType := parameter.Schema.Value.Type.Slice()[0]
			for _, value := range invalidValuesByType[parameterType] {
				name, _, _ := strings.Cut(parameter.Name, "__")
				if parameterType == "array" {
					name = value
				}
				request := operation.path + "?" + parameter.Name + "=" + value
				assertBadRequest(t, f.get(request), name, request)
			}
		}
	}
	for request, name := range map[string]string{
		"pool/id/abc": "id", "pool/id/1.5": "id", "pool?id=1.5": "id", "pool?id=1&id=abc": "id", "pool?healthy=true&healthy=maybe": "healthy",
		"pool?limit=null": "limit", "pool?limit=1.5": "limit", "pool?offset=-1": "offset", "pool/dataset?extra.flat=null": "extra.flat",
	} {
		assertBadRequest(t, f.get(request), name, request)
	}
}

// collectFieldTypes adds the type of each field below schema. It follows a recursive schema once.
func collectFieldTypes(typeByField map[string]string, field string, schema *openapi3.Schema, ancestors ...*openapi3.Schema) {
	if len(schema.AllOf) == 1 {
		schema = schema.AllOf[0].Value
	}
	if slices.Contains(ancestors, schema) || schema.Type == nil || schema.Properties["$date"] != nil {
		return
	}
	typeByField[field] = schema.Type.Slice()[0]
	if schema.Items != nil {
		collectFieldTypes(typeByField, field+".0", schema.Items.Value, append(ancestors, schema)...)
	}
	for name, property := range schema.Properties {
		if name != "comments" { // redacted by default
			collectFieldTypes(typeByField, strings.TrimPrefix(field+"."+name, "."), property.Value, append(ancestors, schema)...)
		}
	}
}

func TestFilterValueOfWrongTypeIs400ForEveryField(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	for _, operation := range f.listOperations() {
		if operation.responseSchema().Items == nil {
			continue
		}
		typeByField := map[string]string{}
		collectFieldTypes(typeByField, "", operation.responseSchema().Items.Value)
		delete(typeByField, "")
		require.NotEmpty(t, typeByField)
		for field, fieldType := range typeByField {
			invalidValue := `"abc"`
			if fieldType == "string" {
				invalidValue = "true" // in a query string, every value is a valid string
			} else {
				request := operation.path + "?" + field + "=abc"
				assertBadRequest(t, f.do(operation.method, request, operation.body), field, request)
			}
			body := map[string]any{"query-filters": decode[any](t, fmt.Sprintf(`[[%q,"=",%s]]`, field, invalidValue))}
			if operation.method == "POST" {
				body["path"] = "/mnt/tank/share"
			}
			assertBadRequest(t, f.do(operation.method, operation.path, jsonText(body)), field, jsonText(body))
		}
	}
}

func TestFilterValueOfWrongTypeIs400ForEveryOperator(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	for _, operator := range []string{"eq", "neq", "gt", "gte", "lt", "lte", "regex", "in", "nin", "rin", "rnin", "^", "!^", "$", "!$", "C="} {
		for _, field := range []string{"id", "healthy", "scan.errors", "scan.end_time.$date"} {
			query := url.QueryEscape(field+"__"+operator) + "=abc"
			assertBadRequest(t, f.sendQuery("pool", query), field, query)
		}
	}
	for _, filter := range []string{`["id","in",[1,"abc"]]`, `["id","nin",[[1]]]`, `["id",">","abc"]`, `["id","=",{}]`, `["OR",[["name","=","tank"],["id","=","abc"]]]`} {
		assertBadRequest(t, f.sendQuery("pool", `{"filters":[`+filter+`]}`), "id", filter)
	}
}

func TestEveryDeclaredParameterHasAnEffect(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	const fastFree, appsUsed, appsAvailable = "498216206336", "332859965440", "204010946560"
	valueByParameter := map[string]string{
		"limit": "1", "offset": "1", "sort": "-id", "fields": "id", "extra.is_upgraded": "true", "extra.flat": "false", "extra.retrieve_children": "false",
		"extra.properties": "used", "extra.retrieve_user_props": "false", "extra.snapshots_count": "true",
		"name": "tank/apps", "pool": "fast", "parent": "tank/apps", "type": "VOLUME", "name__regex": "fast/vms", // of metrics
	}
	// Each filter has a value and the number of matches.
	filters := map[string]map[string]struct {
		value      string
		matchCount int
	}{
		"pool": {
			"id": {"2", 1}, "name": {"tank", 1}, "status": {"OFFLINE", 1}, "status__neq": {"OFFLINE", 2}, "healthy": {"false", 2},
			"free__gt": {fastFree, 1}, "free__gte": {fastFree, 2}, "free__lt": {fastFree, 0}, "free__lte": {fastFree, 1},
		},
		"pool/dataset": {
			"id": {"tank/apps", 1}, "name": {"tank/apps", 1}, "pool": {"fast", 5}, "parent": {"tank/apps", 3}, "type": {"VOLUME", 2},
			"encrypted": {"false", 18}, "locked": {"true", 1}, "name__regex": {"fast/vms", 3},
			"used.parsed__gt": {appsUsed, 10}, "used.parsed__gte": {appsUsed, 11}, "used.parsed__lt": {appsUsed, 10}, "used.parsed__lte": {appsUsed, 11},
			"available.parsed__gt": {appsAvailable, 15}, "available.parsed__gte": {appsAvailable, 21},
			"available.parsed__lt": {appsAvailable, 0}, "available.parsed__lte": {appsAvailable, 6},
		},
		"alert/list":  {"klass": {"VolumeStatus", 1}, "level": {"NOTICE", 1}, "dismissed": {"false", 2}},
		"replication": {"id": {"3", 1}, "name": {"laptop", 1}, "direction": {"PUSH", 2}, "enabled": {"false", 1}, "state.state": {"ERROR", 1}},
	}
	for _, operation := range f.listOperations() {
		for _, parameter := range operation.listQueryParameters() {
			request := operation.path + "?" + parameter.Name + "="
			if filter, ok := filters[operation.path][parameter.Name]; ok {
				assert.Equal(t, filter.matchCount, len(f.get(request+filter.value).list()), request)
			} else if assert.Contains(t, valueByParameter, parameter.Name, "no test case for %s", request) {
				assert.False(t, f.get(operation.path).body == f.get(request+valueByParameter[parameter.Name]).requireOK().body, request)
			}
		}
	}
}

func TestEquivalentQueryStringsGiveTheSameResponse(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	for canonical, variants := range map[string][]string{
		"pool?healthy=true": {"healthy=TRUE", "healthy=True", "healthy=1", "healthy=true%0A", "healthy=true%0D%0A", "healthy=true&healthy=true", "healthy__eq=true"},
		"pool?id=2":         {"id=02", "id=2%0A", "id=2.0", "id=2&id=2", "status=degraded", "status=DEGRADED%0A", "name=fast/", "name=fast%0D%0A"},
		"pool?id=3":         {"name=old+backup", "name=old%20backup", "free=null", "free=NULL", "free=null%0A"},
		"pool?id=9":         {"id=null", "healthy=null", "id=1&id=2", "status=HIBERNATING", "name=", "id=99999999999999999999"},
		"pool?limit=1":      {"limit=1%0A", "limit=01", "limit=2&limit=1", "free__gt=498216206336.5", "free__gt=0&free__gt=498216206336"},
		"pool?sort=healthy,-id&fields=size,free": {
			"sort=healthy&sort=-id&fields=size&fields=free", "sort=healthy,+-id%0A&fields=size,+free,%0A",
		},
		"pool?fields=&sort=": {"", "limit=0", "offset=0"},
		"pool/dataset?extra.properties=used,quota&extra.flat=false": {
			`extra.properties=["used","quota"]&extra.flat=False`, "extra.properties=%5B%22used%22%2C%20%22quota%22%5D%0A&extra.flat=0",
			"extra.properties=used&extra.properties=QUOTA&extra.flat=true&extra.flat=false",
		},
		"pool/dataset?parent=fast/vms": {"parent=fast/vms/", "parent=fast%2Fvms%0A", "type=volume"},
	} {
		route, _, _ := strings.Cut(canonical, "?")
		expected := f.get(canonical).requireOK().body
		for _, variant := range variants {
			for _, path := range []string{route, route + "/", "/api/v2.0/" + route} {
				result := f.get(path + "?" + variant)
				assert.True(t, expected == result.body, "%s?%s: %.200s", path, variant, result.body)
			}
		}
	}
}

func TestEquivalentBodiesGiveTheSameResponse(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	for _, prefix := range []string{"query-", "query_", ""} {
		members := fmt.Sprintf(`"%[1]sfilters":[["name","^","f"],["path","!=",null]],"%[1]soptions":{"select":["name"],"limit":1}`, prefix)
		for _, contentType := range []string{"", "application/json", "application/json; charset=utf-16", "text/plain", "application/x-www-form-urlencoded", "multipart/form-data"} {
			for _, format := range []string{"{%s}", "\ufeff{%s}\r\n", "\n {%s}\n"} {
				client := f.with("Content-Type", contentType)
				client.do("GET", "pool", fmt.Sprintf(format, members)).requireJSON(`[{"name":"fast"}]`)
				client.do("POST", listdirPath, fmt.Sprintf(format, `"path":"/mnt/tank/media/photos/2026/",`+members)).requireJSON(`[{"name":"forêt.jpg"}]`)
			}
		}
		f.do("POST", listdirPath, fmt.Sprintf(`{"path":"/mnt","%[1]sfilters":null,"%[1]soptions":null}`, prefix)).requireJSON(f.listdir("/mnt").body)
	}
	f.do("POST", listdirPath, `{"path":"/mnt","filters":[],"query-filters":[]}`).requireError(400, "both")
}

func TestListdirFilterKeepsExactDigits(t *testing.T) {
	f := startContractFacade(t, "24.10", map[string][]byte{"/mnt/tank/large": []byte(`[
		{"name":"a","path":"/mnt/tank/large/a","realpath":"/mnt/tank/large/a","type":"FILE","size":9007199254740992},
		{"name":"b","path":"/mnt/tank/large/b","realpath":"/mnt/tank/large/b","type":"FILE","size":9007199254740993}]`)})
	assert.Equal(t, []string{"b"}, f.do("POST", listdirPath, `{"path":"/mnt/tank/large","filters":[["size","=",9007199254740993]]}`).names())
}

func TestListdirPathLimitIs1024Characters(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	path := "/mnt/tank" + strings.Repeat("/"+strings.Repeat("é", 34), 29)
	require.Len(t, []rune(path), 1024)
	f.listdir(path).requireError(422, "does not exist")
	f.listdir(path+"x").requireError(400, "1024")
}

func TestFieldsAddsTheRequiredFields(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	optionalFieldByPath := map[string]string{"pool": "free", "pool/dataset": "type", listdirPath: "size", "alert/list": "formatted", "replication": "state"}
	for _, operation := range f.listOperations() {
		items := operation.responseSchema().Items
		if items == nil {
			continue
		}
		field := optionalFieldByPath[operation.path]
		body := strings.TrimSuffix(operation.body, "}") + map[string]string{"GET": "{", "POST": ","}[operation.method] + `"options":{"fields":["` + field + `"]}}`
		for _, result := range []response{f.do(operation.method, operation.path+"?fields="+field, operation.body), f.do(operation.method, operation.path, body)} {
			require.NotEmpty(t, result.list())
			for _, item := range result.list() {
				assert.ElementsMatch(t, append([]string{field}, items.Value.Required...), slices.Collect(maps.Keys(item)), operation.path)
			}
		}
	}
	f.get("pool?id=1&select=free").requireJSON(`[{"free":10565619548160}]`)
	f.get("pool?id=1&fields=name,name").requireJSON(`[{"id":1,"name":"tank","status":"ONLINE","healthy":true}]`)
}

func TestFieldsInsideChildrenKeepsTheResponseValid(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	f.get("pool/dataset?fields=children").requireSchema("Dataset")
	f.get("pool/dataset?extra.properties=[]").requireSchema("Dataset")
	f.get("pool/dataset?fields=children.*.type").requireError(400, "children")
}

func TestParentListsOneLevel(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	for query, expected := range map[string]string{
		"parent=tank/apps&sort=name":                   "tank/apps/gitea tank/apps/nextcloud tank/apps/staging",
		"parent=tank/apps&sort=-name&offset=1&limit=1": "tank/apps/nextcloud",
		"parent=tank&name__Crin=APP&sort=name":         "tank/app tank/apps",
		"parent=tank/apps&child_count__gt=0":           "tank/apps/nextcloud",
		"parent=fast&extra.flat=false":                 "fast/scratch fast/vms",
		"parent=fast&extra.retrieve_children=false":    "fast/scratch fast/vms",
		"parent=tank/app":                              "",
		"parent=tank/missing":                          "",
	} {
		f.assertNames("pool/dataset", query, expected)
	}
	assert.Equal(t, "3", f.get("pool/dataset?parent=tank/apps&limit=1").header.Get("X-Total-Count"))
}

func TestChildCountIsPresentOnlyWhenNamedAndCountsVisibleChildren(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	const query = "pool/dataset?id=tank/apps&extra.retrieve_children=false&select=child_count"
	f := startFacade(t, nas)
	f.get(query).requireJSON(`[{"child_count":3}]`)
	assert.False(t, strings.Contains(f.get("pool/dataset").body, "child_count"))
	startFacade(t, nas, func(s *app.Settings) { s.Allow.Datasets = []string{"tank/apps/gitea"} }).get(query).requireJSON(`[{"child_count":1}]`)
}

func TestInScopeIsPresentOnlyWhenNamedAndFalseForAncestors(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	f := startFacade(t, nas, func(s *app.Settings) { s.Allow.Datasets = []string{"tank/apps/gitea"} })
	f.get("pool/dataset?select=in_scope").requireJSON(`[{"in_scope":false},{"in_scope":false},{"in_scope":true}]`)
	f.assertNames("pool/dataset", "in_scope=true&sort=-used.parsed&limit=1", "tank/apps/gitea")
	assert.NotContains(t, f.get("pool/dataset").requireOK().body, "in_scope")
}

func TestResolvedPathHasEveryFieldEvenIfNull(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", fakenas.Sample())
	f := startFacade(t, nas, func(s *app.Settings) {
		s.Allow.Routes = []string{"filesystem/resolve"}
		s.Allow.Datasets = []string{"tank/apps/gitea"}
		s.Allow.Paths = []string{"/mnt/tank/share"}
	})
	result := f.do("POST", "filesystem/resolve", pathBody("/mnt/tank//share/"))
	result.requireJSON(`{"path":"/mnt/tank/share","dataset":null,"available":null,"readonly":null,"locked":null}`)
	requireValid(t, "ResolvedPath", decode[any](t, result.body))
	f.do("POST", "filesystem/resolve", pathBody("/mnt/tank")).requireError(403, "")
	f.do("POST", "filesystem/resolve", pathBody("/mnt/tank/share/out/..")).requireError(400, `".."`)
}

func TestMetricsTakeDatasetFiltersButNoOptions(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	text := f.get("metrics?name__in=tank/apps/gitea,tank/media/films&used.parsed__lt=100000000000").requireOK().body
	assert.Contains(t, text, `dataset="tank/apps/gitea"`)
	assert.NotContains(t, text, `dataset="tank/media/films"`)
	for _, option := range []string{"sort=name", "limit=1", "fields=used", "count=true", "extra.flat=false"} {
		f.get("metrics?"+option).requireError(400, "filters")
	}
}

func TestPoolSizesAreNullOnCORE(t *testing.T) {
	f := startContractFacade(t, "13", nil)
	const sizes = `{"size":null,"allocated":null,"free":null}`
	f.get("pool?select=size,allocated,free").requireJSON("[" + sizes + "," + sizes + "," + sizes + "]")
	assert.Subset(t, decode[object](t, f.get("pool/id/1").requireOK().body), decode[object](t, sizes))
}

func TestHEADIsGETWithoutTheBody(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	f.waitForStatus("/readyz", 200)
	paths := []string{
		"/healthz", "/readyz", "/truenas/openapi.json", "/truenas/openapi.yaml", "/truenas/docs", "/truenas/ui/",
		"/truenas/picker.js", "/api/v2.0/pool/", "pool/dataset/id/tank/apps", "pool/id/999", "pool?colour=red", "disk",
	}
	for _, operation := range f.listOperations() {
		if operation.method == "GET" {
			paths = append(paths, operation.path)
		}
	}
	for _, path := range paths {
		head := f.do("HEAD", path, "")
		get := f.get(path)
		assert.Equal(t, get.status, head.status, path)
		assert.Empty(t, head.body, path)
		assert.NotEmpty(t, get.body, path)
		for _, header := range []string{"Content-Type", "ETag", "X-Total-Count"} {
			assert.Equal(t, get.header.Get(header), head.header.Get(header), "%s of %s", header, path)
		}
	}
	assert.Equal(t, 401, f.do("HEAD", listdirPath, "").status)
}

func TestAcceptEncodingFollowsRFC9110(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	const large, small = "/pool/dataset", "/core/ping"
	for _, test := range []struct {
		path     string
		lines    []string
		expected string
	}{
		{large, []string{"br", "gzip"}, "gzip"},
		{large, []string{"gzip;q=0.5", "zstd"}, "zstd"},
		{large, []string{"*", "gzip;q=0"}, "zstd"},
		{large, []string{"identity;q=0, *"}, "gzip"},
		{small, []string{"identity;q=0, *"}, "gzip"},
		{small, []string{"*;q=0, GZIP ; Q=0.1"}, "gzip"},
		{small, []string{"gzip"}, ""},
		{large, []string{"gzip;q=0.5, identity"}, ""},
		{large, []string{"gzip;q=0"}, ""},
		{large, []string{""}, ""},
	} {
		request, err := http.NewRequestWithContext(t.Context(), "GET", f.url+server.BasePath+test.path, nil)
		require.NoError(t, err)
		request.Header["Accept-Encoding"] = test.lines
		result, err := f.client.Do(request)
		require.NoError(t, err)
		require.NoError(t, result.Body.Close())
		assert.Equal(t, 200, result.StatusCode)
		assert.Equal(t, test.expected, result.Header.Get("Content-Encoding"), "%s with %q", test.path, test.lines)
	}
}

func TestDatasetIDMayHavePlainSlashes(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	expected := f.get("pool/dataset/id/tank%2Fapps%2Fgitea").requireOK().body
	for _, id := range []string{"tank/apps/gitea", "tank/apps/gitea/", "tank%2fapps/gitea"} {
		f.get("pool/dataset/id/" + id).requireJSON(expected)
		f.get("/api/v2.0/pool/dataset/id/" + id).requireJSON(expected)
	}
	assert.Equal(t, 404, f.get("pool/dataset/id/tank/apps/missing").status)
}

func TestRequestOnlyPropertiesArePublishedFrom2510(t *testing.T) {
	t.Parallel()
	properties := []string{"referenced", "logicalused", "logicalreferenced", "written", "refcompressratio", "guid"}
	for _, release := range allReleases {
		t.Run(release, func(t *testing.T) {
			f := startContractFacade(t, release, nil)
			query := "pool/dataset?id=tank/apps/gitea&extra.properties=" + jsonText(append([]string{"used"}, properties...))
			dataset := f.get(query).requireSchema("Dataset").list()[0]
			assert.Contains(t, dataset, "used")
			assert.NotContains(t, dataset, "available")
			for _, property := range properties {
				assert.Equal(t, release >= "25.10", dataset[property] != nil, property)
				assert.NotContains(t, f.get("pool/dataset").requireOK().body, `"`+property+`"`)
			}
			selected := f.get("pool/dataset?id=tank/apps/gitea&fields=referenced").list()[0]
			assert.Equal(t, dataset["referenced"], selected["referenced"])
		})
	}
}

func TestErrorResponsesHaveADeclaredStatusAndErrno(t *testing.T) {
	f := startContractFacade(t, "27", nil)
	for _, operation := range f.listOperations() {
		if operation.method != "POST" {
			continue
		}
		for path, expected := range map[string]struct{ status, errno int }{
			"/etc":                       {403, 13},
			"/mnt/tank/share/photos":     {403, 40},
			"/mnt/tank/share/missing":    {422, 2},
			"/mnt/tank/share/readme.txt": {422, 20},
		} {
			result := f.do("POST", operation.path, pathBody(path))
			result.requireError(expected.status, "")
			assert.Equal(t, expected.errno, decode[api.Error](t, result.body).Errno, "%s of %s", operation.path, path)
			assert.NotNil(t, operation.Responses.Status(expected.status), operation.path)
		}
	}
}

// readUpstreamCase returns an upstream result from the Go client's test data.
func readUpstreamCase(t *testing.T, name string) []byte {
	body, err := os.ReadFile("../../../api/testdata/" + name)
	require.NoError(t, err)
	return body
}

func TestUnusualPoolsPassUnchangedAndDecode(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"pool-unsigned-counter.json", "pool-draid.json", "pool-zero-values.json"} {
		t.Run(name, func(t *testing.T) {
			upstream := readUpstreamCase(t, name)
			f := startContractFacade(t, "27", map[string][]byte{fakenas.PoolQuery: upstream})
			expected := decode[[]object](t, string(upstream))
			for _, pool := range expected {
				maps.Copy(pool, object{"size": nil, "allocated": nil, "free": nil})
			}
			f.get("pool").requireSchema("Pool").requireJSON(jsonText(expected))

			client, err := api.NewClient(f.url+server.BasePath, api.WithHTTPClient(f.client))
			require.NoError(t, err)
			pools, err := client.Pools(t.Context(), nil)
			require.NoError(t, err)
			assert.Equal(t, decode[[]api.Pool](t, string(upstream)), pools)
		})
	}
}

func TestPathThatIsNotUTF8IsListedButCannotBePostedBack(t *testing.T) {
	f := startContractFacade(t, "13", map[string][]byte{"/mnt/tank": readUpstreamCase(t, "listdir-latin1.json")})
	listing := f.listdir("/mnt/tank").requireOK().body
	for _, path := range []string{`/mnt/tank/gr\udcfcn`, `/mnt/tank/gr\udcf6n`} {
		assert.Contains(t, listing, `"path":"`+path+`"`)
		f.do("POST", listdirPath, `{"path":"`+path+`"}`).requireError(400, "not UTF-8")
	}
	f.do("POST", listdirPath, "{\"path\":\"/mnt/tank/gr\xfcn\"}").requireError(400, "not UTF-8")
}
