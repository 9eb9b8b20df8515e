package query_test

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"flag"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/spec"
)

var poolFields, datasetFields query.Fields

func TestMain(m *testing.M) {
	contract, err := spec.Load()
	if err = errors.Join(err, flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	poolFields.Schema, datasetFields.Schema = contract.Operations["listPools"].Record(), contract.Operations["listDatasets"].Record()
	m.Run()
}

func decodeRecords(t require.TestingT, text string, fields query.Fields) query.Records {
	schema := &jsonvalue.Schema{Container: jsonvalue.Array, Items: fields.Schema}
	list, _, err := jsonvalue.Decode(jsontext.NewDecoder(strings.NewReader(text)), schema)
	require.NoError(t, err)
	return list.Parts()
}

// parseQuery takes a body if text is JSON, and else a query string.
func parseQuery(text string, fields query.Fields) (*query.Query, error) {
	if strings.HasPrefix(text, "{") && jsontext.Value(text).IsValid() {
		return query.Parse(query.Input{Body: jsonvalue.FromJSON("", strings.TrimSpace(text))}, fields)
	}
	parameters, _ := url.ParseQuery(text) // the valid pairs suffice
	return query.Parse(query.Input{Undeclared: parameters}, fields)
}

func encodeResult(t require.TestingT, result *query.Result) string {
	var out strings.Builder
	_, err := result.WriteTo(&out)
	require.NoError(t, err)
	return out.String()
}

type pool struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	Size *int64 `json:"size"`
}

var (
	names = rapid.SampledFrom([]string{"a", "A", "ab", "b", "2024", "007", "true", "null", "a b", `"`, "é", "a&b=c"})
	sizes = rapid.SampledFrom([]int64{math.MinInt64, math.MinInt64 + 1, -1, 0, 9, 10, 1 << 53, 1<<53 + 1, math.MaxInt64 - 1, math.MaxInt64})
)

func drawPools(t *rapid.T) []pool {
	pools := []pool{}
	for id := range rapid.IntRange(0, 12).Draw(t, "pools") {
		pools = append(pools, pool{id, names.Draw(t, "name"), rapid.Ptr(sizes, true).Draw(t, "size")})
	}
	return pools
}

func runQuery(t *rapid.T, pools []pool, queryString string, body map[string]any) (matches []pool, total int) {
	if body != nil {
		text, err := json.Marshal(body)
		require.NoError(t, err)
		queryString = string(text)
	}
	text, err := json.Marshal(pools)
	require.NoError(t, err)
	q, err := parseQuery(queryString, poolFields)
	require.NoError(t, err)
	result, err := q.Run(context.Background(), decodeRecords(t, string(text), poolFields))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(encodeResult(t, result)), &matches))
	return matches, result.Total
}

// condition is one filter, with its meaning written in plain Go.
type condition struct {
	field, op string
	value     any
	matches   func(pool) bool
}

func drawCondition(t *rapid.T) condition {
	name, size := names.Draw(t, "name"), sizes.Draw(t, "size")
	return rapid.SampledFrom([]condition{
		{"name", "=", name, func(p pool) bool { return p.Name == name }},
		{"name", "!=", name, func(p pool) bool { return p.Name != name }},
		{"name", "C=", name, func(p pool) bool { return strings.EqualFold(p.Name, name) }},
		{"name", "^", name, func(p pool) bool { return strings.HasPrefix(p.Name, name) }},
		{"name", "~", name, func(p pool) bool { return strings.HasPrefix(p.Name, name) }},
		{"name", "!$", name, func(p pool) bool { return !strings.HasSuffix(p.Name, name) }},
		{"name", "rin", name, func(p pool) bool { return strings.Contains(p.Name, name) }},
		{"size", "=", size, func(p pool) bool { return p.Size != nil && *p.Size == size }},
		{"size", "!=", size, func(p pool) bool { return p.Size == nil || *p.Size != size }},
		{"size", ">", size, func(p pool) bool { return p.Size != nil && *p.Size > size }},
		{"size", "<=", size, func(p pool) bool { return p.Size != nil && *p.Size <= size }},
	}).Draw(t, "condition")
}

func (c condition) filter() []any { return []any{c.field, c.op, c.value} }

func (c condition) parameter() string {
	return url.Values{c.field + "__" + c.op: {fmt.Sprint(c.value)}}.Encode()
}

func filterPools(pools []pool, matches func(pool) bool) []pool {
	return slices.DeleteFunc(slices.Clone(pools), func(p pool) bool { return !matches(p) })
}

func TestFiltersMatchReferenceInBothForms(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pools, a, b := drawPools(t), drawCondition(t), drawCondition(t)
		both := filterPools(pools, func(p pool) bool { return a.matches(p) && b.matches(p) })
		actual, _ := runQuery(t, pools, a.parameter()+"&"+b.parameter(), nil)
		require.Equal(t, both, actual)
		actual, _ = runQuery(t, pools, "", map[string]any{"query-filters": []any{a.filter(), b.filter()}})
		require.Equal(t, both, actual)
		actual, _ = runQuery(t, pools, "", map[string]any{"query-filters": []any{[]any{"OR", []any{a.filter(), b.filter()}}}})
		require.Equal(t, filterPools(pools, func(p pool) bool { return a.matches(p) || b.matches(p) }), actual)
	})
}

func TestPagesConcatenateToSortedList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pools, limit := drawPools(t), rapid.IntRange(1, 5).Draw(t, "limit")
		expected := slices.Clone(pools)
		slices.SortStableFunc(expected, func(a, b pool) int {
			bySize := 0
			switch {
			case a.Size != nil && b.Size != nil:
				bySize = cmp.Compare(*b.Size, *a.Size)
			case a.Size != nil:
				bySize = -1
			case b.Size != nil:
				bySize = 1
			}
			return cmp.Or(bySize, strings.Compare(a.Name, b.Name))
		})
		paged := []pool{}
		for offset := 0; offset <= len(pools); offset += limit {
			page, total := runQuery(t, pools, fmt.Sprintf("sort=-size,name&limit=%d&offset=%d", limit, offset), nil)
			require.Len(t, pools, total)
			paged = append(paged, page...)
		}
		require.Equal(t, expected, paged)
		actual, _ := runQuery(t, pools, "", map[string]any{"query-options": map[string]any{"order_by": []string{"name", "-size"}}})
		require.Equal(t, expected, actual)
	})
}

func TestDecimalTextSortsAsNumberExceptInNames(t *testing.T) {
	ascending := []string{"-3", "0.5", "9", "010", "9007199254740992", "9007199254740993", "", "1a", "9a", "auto"}
	rapid.Check(t, func(t *rapid.T) {
		var pools []map[string]string
		for _, text := range rapid.Permutation(ascending).Draw(t, "texts") {
			pools = append(pools, map[string]string{"name": text, "fragmentation": text})
		}
		encoded, err := json.Marshal(pools)
		require.NoError(t, err)
		records := decodeRecords(t, string(encoded), poolFields)
		descending := slices.Clone(ascending)
		slices.Reverse(descending)
		for key, expected := range map[string][]string{
			"fragmentation": ascending, "-fragmentation": descending, "name": slices.Sorted(slices.Values(ascending)),
		} {
			q, err := parseQuery("sort="+key, poolFields)
			require.NoError(t, err)
			result, err := q.Run(context.Background(), records)
			require.NoError(t, err)
			var actual []string
			for row := range result.Rows() {
				actual = append(actual, pools[row]["name"])
			}
			require.Equal(t, expected, actual, key)
		}
	})
}

func TestOperandOfWrongTypeIsRejectedByParameterName(t *testing.T) {
	for _, text := range []string{
		"healthy=maybe", "healthy=2", "id=abc", "id=1.5", "id=true", "id__neq=x", "id__gt=x", "id__in=1,x", "id__regex=1", "id__rin=1", "healthy__^=t",
		"scan=1", "scan__gt=1", "topology.data=1", "topology.data.0.stats.ops__rin=x", "scan.percentage=high", "scan.end_time=true",
	} {
		_, err := parseQuery(text, poolFields)
		name, _, _ := strings.Cut(text, "=")
		require.ErrorContains(t, err, `"`+name+`"`, text)
	}
	for _, text := range []string{`["name","=",1]`, `["id","=","1"]`, `["healthy","=","true"]`, `["name","in",["a",1]]`, `["name","=",["a"]]`} {
		_, err := parseQuery(`{"query-filters":[`+text+`]}`, poolFields)
		require.ErrorContains(t, err, "the value must be", text)
	}
	for _, text := range []string{"healthy=null", "healthy=1", "id=2.0", "id__lt=1.5", "name=2024", "fragmentation__gt=50", "scan=null", "autotrim.parsed=on", "id__in=1,3,"} {
		_, err := parseQuery(text, poolFields)
		require.NoError(t, err, text)
	}
}

func TestBoundParametersAreTypedAndAnEmptyStringIsAFilter(t *testing.T) {
	records := decodeRecords(t, `[{"id":1,"name":"a","status":"ONLINE","healthy":true,"size":5},{"id":2,"name":"","healthy":false}]`, poolFields)
	for bound, expected := range map[string]string{
		`{"name":"","select":["id"]}`:        `[{"id":2}]`,
		`{"healthy":true,"fields":["size"]}`: `[{"id":1,"name":"a","status":"ONLINE","healthy":true,"size":5}]`,
		`{"sort":["-id"],"limit":1}`:         `[{"id":2,"name":"","healthy":false}]`,
	} {
		q, err := query.Parse(query.Input{Bound: jsonvalue.FromJSON("", bound)}, poolFields)
		require.NoError(t, err)
		result, err := q.Run(t.Context(), records)
		require.NoError(t, err)
		require.JSONEq(t, expected, encodeResult(t, result))
	}
}

func TestRequiredTextIgnoresAlternativesAndNegations(t *testing.T) {
	for text, expected := range map[string]bool{
		"type=volume": true, "type__eq=VOLUME&name=a": true, `{"query-filters":[["type","=","VOLUME"]]}`: true,
		"type__neq=VOLUME": false, "name=VOLUME": false, `{"query-filters":[["OR",[["type","=","VOLUME"],["name","=","a"]]]]}`: false,
	} {
		q, err := parseQuery(text, datasetFields)
		require.NoError(t, err)
		require.Equal(t, expected, q.FindRequiredText("type") == "VOLUME", text)
	}
}

func TestUnknownAndRedactedSelectionsAreOmittedOnRequest(t *testing.T) {
	fields := poolFields
	fields.IsRedacted = func(path []string) bool { return path[0] == "size" }
	records := decodeRecords(t, `[{"id":1,"name":"a","size":5}]`, fields)
	parse := func(body string) (*query.Query, error) {
		return query.Parse(query.Input{Body: jsonvalue.FromJSON("", body), OmitsUnknownSelections: true}, fields)
	}
	for selection, expected := range map[string]string{
		`["name","unknown","size"]`:        `[{"name":"a"}]`,
		`[["size","s"],["id","i"]]`:        `[{"i":1}]`,
		`["unknown","size","name.nested"]`: `[{}]`,
	} {
		body := `{"query-options":{"select":` + selection + `}}`
		q, err := parse(body)
		require.NoError(t, err)
		require.True(t, q.OmitsUnknownSelections)
		result, err := q.Run(t.Context(), records)
		require.NoError(t, err)
		require.JSONEq(t, expected, encodeResult(t, result))

		_, err = parseQuery(body, fields)
		require.ErrorContains(t, err, "is unknown or redacted")
	}
	for _, body := range []string{
		`{"query-filters":[["size","=",5]]}`, `{"query-filters":[["unknown","=",5]]}`,
		`{"query-options":{"order_by":["size"]}}`, `{"query-options":{"order_by":["unknown"]}}`,
	} {
		_, err := parse(body)
		require.ErrorContains(t, err, "is unknown or redacted", body)
	}
}

func TestHasOnlyFiltersIsFalseForEveryOption(t *testing.T) {
	for text, expected := range map[string]bool{
		"": true, "name=a&size__gt=1": true, "limit=0&count=false": true,
		"select=name": false, "fields=size": false, "sort=name": false, "limit=1": false, "offset=1": false,
		"count=true": false, "get=true": false, "extra.flat=false": false,
	} {
		q, err := parseQuery(text, poolFields)
		require.NoError(t, err)
		require.Equal(t, expected, q.HasOnlyFilters(), text)
	}
}

func TestRowsYieldsTableIndexesOfPage(t *testing.T) {
	records := decodeRecords(t, `[{"id":1},{"id":2},{"id":3},{"id":4}]`, poolFields)
	for text, expected := range map[string][]int{"id__neq=2": {0, 2, 3}, "sort=-id&limit=2": {3, 2}, "id=5": nil} {
		q, err := parseQuery(text, poolFields)
		require.NoError(t, err)
		result, err := q.Run(t.Context(), records)
		require.NoError(t, err)
		require.Equal(t, expected, slices.Collect(result.Rows()), text)
	}
}

func TestRunReturnsCauseOfEndedContext(t *testing.T) {
	errTimeout := errors.New("timeout")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errTimeout)
	q, err := parseQuery("name=a", poolFields)
	require.NoError(t, err)
	_, err = q.Run(ctx, decodeRecords(t, `[{"name":"a"}]`, poolFields))
	require.ErrorIs(t, err, errTimeout)
}

func TestLargeCharacterClassesAreRejected(t *testing.T) {
	_, err := parseQuery("name__regex="+strings.Repeat(`\pL`, 4), poolFields)
	require.NoError(t, err)
	_, err = parseQuery("name__regex="+strings.Repeat(`\pL\pN`, 100), poolFields)
	require.ErrorContains(t, err, "too large")
}

// FuzzParse checks that any query is either rejected or gives JSON without unlisted fields.
func FuzzParse(f *testing.F) {
	f.Add("name__regex=^ta&sort=nulls_first:-used.parsed&select=name,used.parsed&limit=2&offset=1")
	f.Add(`children.*.children.0.name__C^=T&creation.parsed.$date__gt=2020-01-01&extra.properties=used&get=1`)
	f.Add(`user_properties.a\.b.value__in=1,2&count=true&fields=used.value`)
	f.Add(`{"query-filters":[["OR",[["name","in",["a",null]],[["used","=",{"parsed":1}]]]]],"query-options":{"select":[["used.parsed","x"],"used"],"order_by":["-id"]}}`)
	f.Add(`name__in=["tank", null]&creation.parsed__nin=2020-01-01,5&sort=used.rawvalue&limit=1e1`)
	records := decodeRecords(f, `[
		{"name":"tank","used":{"parsed":1,"unlisted":"REDACTED"},"creation":{"parsed":{"$date":5}},"children":[{"name":"tank/a","children":[]}]},
		{"name":1,"used":null,"user_properties":{"a.b":{"value":"1"}},"unlisted":"REDACTED"}]`, datasetFields)
	f.Fuzz(func(t *testing.T, text string) {
		q, err := parseQuery(text, datasetFields)
		if err != nil {
			return
		}
		result, err := q.Run(t.Context(), records)
		if errors.Is(err, query.ErrNoMatch) {
			return
		}
		require.NoError(t, err)
		require.LessOrEqual(t, result.Total, len(records))
		encoded := encodeResult(t, result)
		require.True(t, json.Valid([]byte(encoded)), encoded)
		require.NotContains(t, encoded, `:"REDACTED"`)
	})
}
