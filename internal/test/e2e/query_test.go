package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

func startQueryFacade(t *testing.T) *facade {
	t.Parallel()
	fixture := fakenas.Sample()
	fixture.Recorded = map[string][]byte{fakenas.PoolQuery: []byte(`[
		{"id":1,"name":"2024","guid":"123","status":"ONLINE","healthy":true,"size":9007199254740993,"fragmentation":"9",
		 "scan":{"state":"FINISHED","end_time":{"$date":1767225600000}},"topology":{"data":[{"children":[{"disk":"sda"},{"disk":"sdb"}]}]}},
		{"id":2,"name":"null","status":"OFFLINE","healthy":false,"size":null,"fragmentation":null,"scan":null,"topology":null},
		{"id":3,"name":"Straße","status":"ONLINE","healthy":true,"size":9007199254740992,"fragmentation":"60",
		 "scan":{"state":"SCANNING","end_time":null},"topology":{"data":[]}},
		{"id":4,"name":"007","status":"ONLINE","healthy":false}]`)}
	return startFacade(t, startNAS(t, "27", fixture), cacheAll)
}

// sendQuery sends a query as a body if it is JSON, and else as the query string.
func (f *facade) sendQuery(route, query string) response {
	if strings.HasPrefix(query, "{") {
		return f.do("GET", route, query)
	}
	return f.get(route + "?" + query)
}

// assertNames checks the space-separated names that a query returns.
func (f *facade) assertNames(route, query, expected string) {
	f.t.Helper()
	if result := f.sendQuery(route, query); assert.Equal(f.t, 200, result.status, "%s: %s", query, result.body) {
		assert.Equal(f.t, expected, strings.Join(result.names(), " "), query)
	}
}

func TestFiltersAndOrder(t *testing.T) {
	f := startQueryFacade(t)
	for query, expected := range map[string]string{
		"name=2024": "2024", "name=007": "007", "name=null": "null", "guid=123": "2024", "id=003": "Straße", "healthy=TRUE": "2024 Straße",
		"status=offline": "null", "name=2024%0D%0A": "2024", "name=2024/": "2024", "name__eq=007": "007",
		"size=null": "null 007", "size__neq=null": "2024 Straße", "size__neq=1": "2024 null Straße 007",
		"fragmentation=null": "null", "fragmentation__neq=1": "2024 null Straße", // no filter matches an absent field
		"size=9007199254740993": "2024", "size__gt=9007199254740992": "2024", "size__lte=9007199254740992": "Straße",
		"id__gte=2&id__lt=4": "null Straße", "id__gt=-1&id__lt=1.5": "2024", "id=1&id=2": "", "fragmentation__gt=50": "Straße",
		"id__in=1,3": "2024 Straße", "name__nin=2024,null": "Straße 007",
		"name__rin=02": "2024", "name__rnin=0": "null Straße", "name__%5E=20": "2024", "name__!%5E=2": "null Straße 007",
		"name__$=7": "007", "fragmentation__!$=9": "Straße", "name__C%3D=STRASSE": "Straße", "name__C%5E=sTR": "Straße",
		"name__regex=[0-9]%2B$": "2024 007", "name__regex=024": "", "name__regex=x|ull": "", "fragmentation__regex=$": "null",
		"scan.state=null": "null", "scan.state__neq=FINISHED": "null Straße",
		"topology.data.0.children.1.disk=sdb": "2024", "topology.data.*.children.*.disk=sda": "2024", "topology.data.5=null": "2024 null Straße",
		"scan.end_time.$date__gte=2026-01-01": "2024", "scan.end_time.$date__gt=2026-01-01T00:00:00Z": "",

		"sort=-id": "007 Straße null 2024", "sort=healthy&sort=-id": "007 null Straße 2024", "sort=healthy,-id": "007 null Straße 2024", "sort=size": "Straße 2024 null 007",
		"sort=-size": "2024 Straße null 007", "sort=nulls_first:-size": "null 007 2024 Straße", "sort=-id&offset=1&limit=2": "Straße null", "offset=9": "",

		`{"filters":[["healthy","=",1]]}`: "2024 Straße", `{"filters":[["id","=",2.0]]}`: "null",
		`{"filters":[["size","in",[null,9007199254740992]]]}`: "null Straße 007", `{"filters":[["size","nin",[1]]]}`: "2024 Straße",
		`{"filters":[["name","Cin",["NULL"]]]}`: "null", `{"filters":[["topology.data","=",[]]]}`: "Straße",
		`{"filters":[["scan.end_time","=",{"$date":1767225600000}]]}`:                                  "2024",
		`{"query_filters":[["OR",[[["id",">",1],["healthy","=",true]],["OR",[["name","=","007"]]]]]]}`: "Straße 007",
		`{"query_options":{"order_by":["-id","healthy"]}}`:                                             "007 null Straße 2024",
		`{"query-filters":null,"query-options":{"limit":1,"force_sql_filters":false}}`:                 "2024",
	} {
		f.assertNames("pool", query, expected)
	}
	require.Len(t, f.do("GET", "pool?limit=3", `{"filters":[["id","=",1]]}`).list(), 3, "as on TrueNAS, a query string replaces the body")
}

func TestInTakesAListInAQueryString(t *testing.T) {
	f := startQueryFacade(t)
	for _, list := range []string{
		"tank/apps/gitea,tank/media/films",
		"tank/media/films/, tank/apps/gitea,\r\n",
		`["tank/apps/gitea","tank/media/films"]`,
		` [ "tank/apps/gitea/" , "tank/media/films" ]` + "\n",
	} {
		list = url.QueryEscape(list)
		f.assertNames("pool/dataset", "name__in="+list, "tank/apps/gitea tank/media/films")
		f.assertNames("pool/dataset", "name__Cin="+strings.ToUpper(list), "tank/apps/gitea tank/media/films")
		f.get("pool/dataset?count=true&name__nin=" + list).requireJSON("19")
	}
	for query, expected := range map[string]string{
		"name__in=x2024x007": "", "name__in=": "", "name__in=[]": "", "name__nin=": "2024 null Straße 007",
		"name__in=007": "007", "id__in=[1,3.0]": "2024 Straße", "status__in=offline,faulted": "null",
		"size__in=null,9007199254740993": "2024 null 007", "scan.end_time__in=2025-01-01,2026-01-01": "2024",
		`{"filters":[["name","in","x2024x007"]]}`: "2024 007", // as on TrueNAS
	} {
		f.assertNames("pool", query, expected)
	}
	f.get("pool?name__in=[tank,fast]").requireError(400, "JSON array")
	f.get("pool?id__in="+strings.Repeat("1,", 1001)).requireError(400, "1000 items")
}

func TestNumbersSentAsTextSortNumerically(t *testing.T) {
	f := startQueryFacade(t)
	for _, direction := range []string{"", "-"} {
		expected := f.get("pool/dataset?sort=" + direction + "used.parsed").names()
		assert.Equal(t, expected, f.get("pool/dataset?sort="+direction+"used.rawvalue").names())
	}
	f.assertNames("pool", "sort=-fragmentation", "Straße 2024 null 007")
	f.assertNames("pool", `{"options":{"order_by":["fragmentation"]}}`, "2024 Straße null 007")
}

func TestUnknownOperatorErrorListsTheOperators(t *testing.T) {
	f := startQueryFacade(t)
	f.get("pool?name__contains=x").requireError(400, "eq, neq, gt, gte, lt, lte, regex), in, nin, rin (contains)")
	f.get("pool?name__Contains=x").requireError(400, `unknown operator "Contains"`)
	f.sendQuery("pool", `{"filters":[["name","==","x"]]}`).requireError(400, "=, !=, >, >=, <, <=, ~")
}

func TestIntegerOptionIsAcceptedInAnyJSONNotation(t *testing.T) {
	f := startQueryFacade(t)
	const listdirFormat = `{"path":"/mnt/tank","options":%s}`
	const canonical = `{"limit":2,"offset":1}`
	expected := f.do("POST", listdirPath, fmt.Sprintf(listdirFormat, canonical)).names()
	require.Len(t, expected, 2)
	for _, options := range []string{`{"limit":2.0,"offset":1.00}`, `{"limit":2e0,"offset":0.1E+1}`} {
		f.assertNames("pool", `{"options":`+options+`}`, "null Straße")
		assert.Equal(t, expected, f.do("POST", listdirPath, fmt.Sprintf(listdirFormat, options)).names())
	}
	f.assertNames("pool", "limit=2.0&offset=1.0", "null Straße")
	f.assertNames("pool", `{"options":{"limit":-0.0,"offset":1e10}}`, "")
}

func TestErrorMessageNamesNoGoType(t *testing.T) {
	f := startQueryFacade(t)
	const goNames = `\bGo\b|int(32|64)|float(32|64)|interface|struct|json:|jsontext|strconv|unmarshal|map\[|apiserver`
	assertMessage := func(result response, request string) {
		assert.Equal(t, 400, result.status, request)
		assert.NotRegexp(t, goNames, result.body, request)
	}
	for _, member := range []string{
		`"options":{"limit":1.5}`, `"options":{"limit":1e30}`, `"options":{"limit":1e999}`, `"options":{"limit":"1"}`,
		`"options":{"offset":-1e30}`, `"options":{"limit":null}`, `"options":{"count":1}`, `"options":[]`,
		`"options":{"order_by":"name"}`, `"options":{"fields":[1]}`, `"options":{"extra":[]}`, `"options":{"get":{}}`,
		`"filters":{}`, `"filters":[1]`, `"filters":[["name","=",1e999]]`, `"filters":[],"filters":[]`, `"filters":`,
	} {
		assertMessage(f.do("GET", "pool", "{"+member+"}"), member)
		assertMessage(f.do("POST", listdirPath, `{"path":"/mnt",`+member+"}"), member)
	}
	for _, body := range []string{"", "null", "[]", "1", `"/mnt"`, `{"path":1}`, `{"path":null}`, `{"path":"/mnt"}{}`} {
		assertMessage(f.do("POST", listdirPath, body), body)
	}
	for _, query := range []string{"limit=x", "limit=1.5", "limit=99999999999999999999", "healthy=2", "id=1e", "id=%"} {
		assertMessage(f.sendQuery("pool", query), query)
	}
}

func TestCountGetAndSelect(t *testing.T) {
	f := startQueryFacade(t)
	f.get("pool?healthy=true&count=true&limit=1").requireJSON("2")
	f.get("pool?healthy=true&get=true&sort=-id&select=id").requireJSON(`{"id":3}`)
	f.get("pool?id=9&get=true").requireError(404, "nothing matches")
	f.get("pool?select=guid,scan.state,scan.end_time&limit=2").requireJSON(`[{"guid":"123","scan":{"state":"FINISHED","end_time":{"$date":1767225600000}}},{"scan":null}]`)
	f.sendQuery("pool", `{"options":{"limit":1,"select":[["scan.state","\"s\""],"id"]}}`).requireJSON(`[{"\"s\"":"FINISHED","id":1}]`)
	require.Equal(t, "3", f.get("pool?status=ONLINE&limit=1&offset=1").header.Get("X-Total-Count"))
}

func TestDatasetExtras(t *testing.T) {
	f := startQueryFacade(t)
	f.get("pool/dataset?extra.flat=False&select=name").requireJSON(`[{"name":"tank"},{"name":"fast"}]`)
	f.get("pool/dataset?extra.flat=false&id=tank/apps/&select=name").requireJSON(`[{"name":"tank/apps"}]`)
	f.get("pool/dataset?extra.retrieve_children=false&id=tank/apps&select=children").requireJSON(`[{"children":[]}]`)
	f.get("pool/dataset?extra.retrieve_user_props=false&id=tank/apps&select=id,managedby,user_properties").requireJSON(`[{"id":"tank/apps"}]`)
	f.get("pool/dataset?extra.properties=[]&locked=true&select=id,locked,used").requireJSON(`[{"id":"tank/private/vault"}]`)
	f.get("pool/dataset?extra.properties=dedup,keyformat&locked=true&select=locked,deduplication.value,used").requireJSON(`[{"locked":true,"deduplication":{"value":"OFF"}}]`)
	f.get("pool/dataset?snapshot_count__gt=50&select=name,snapshot_count").requireJSON(`[{"name":"tank/media/photos","snapshot_count":52}]`)
	f.get("pool/dataset?children.*.name=tank/apps/gitea&select=name").requireJSON(`[{"name":"tank/apps"}]`)
	require.Equal(t, f.get("pool/dataset").body, f.get("pool/dataset?extra.properties=null").body)
}

func TestInvalidQueryErrorNamesItsCause(t *testing.T) {
	f := startQueryFacade(t)
	for query, cause := range map[string]string{
		"colour=tank": "colour", "_=1700000000": `"_"`, "name.first=x": "name.first", "topology.data.x=1": "index", "sort=colour": "colour", "select=colour": "colour",
		"name__like=x": "like", "name__C~=x": "(?i)", "name__regex=(": "missing closing", "name__regex=a)(b": "unexpected )", "name__regex=(a)%5C1": `\1`,
		"size__gt=null": "number or text", "scan.end_time.$date__gt=yesterday": "ISO 8601", "sort=scan": "single value", "select=topology.data.0": "list",
		"limit=-1": "limit", "limit=10001": "10000", "offset=x": "offset", "count=maybe": "count", "get=true&limit=2": "get", "name=%zz": "malformed",
		"extra.flat=true": "extra.flat", "extra.is_upgraded=2": "extra.is_upgraded",
		strings.Repeat("id=1&", 65): "64 filters", "name=" + strings.Repeat("x", 4097): "4096 bytes", "name__regex=(.?){600}": "too large",
		"sort=" + strings.Repeat("id,", 9): "8 sort keys", "select=" + strings.Repeat("id,", 65): "64 fields", strings.Repeat("x", 257) + "=1": "256 bytes",

		`{`: "not JSON", `{"path":"/mnt"}`: "path", `{"options":{"sort":["id"]}}`: "sort", `{"options":{"select":[1]}}`: "select",
		`{"filters":["name","=","x"]}`: "array", `{"filters":[["name","="]]}`: "[field, operator, value]", `{"filters":[["OR",[]]]}`: "branch",
		`{"filters":[["name","=",2024]]}`: "text", `{"filters":[["id","in",1]]}`: "list", `{"filters":[["name","^",1]]}`: "text",
		`{"options":{"select":["topology",["topology","again"]]}}`:        "two names",
		`{"filters":[["id","in",[` + strings.Repeat("1,", 1000) + `1]]]}`: "1000 items",
		`{"filters":[["id","=",[[[[[1]]]]]]]}`:                            "nested",
		`{"filters":[["OR",[["OR",[["OR",[["OR",[["id","=",1]]]]]]]]]]}`:  "3 deep",
	} {
		f.sendQuery("pool", query).requireError(400, cause)
	}
}
