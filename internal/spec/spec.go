// Package spec reads from openapi.yaml what it decides at run time, by operation ID: which fields
// may leave the facade, which parameters are declared, and which request bodies are valid.
package spec

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"

	facade "github.com/truenas-facade/truenas-facade"
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// Spec is the parsed contract.
type Spec struct {
	Operations map[string]*Operation // by operation ID
	JSON       []byte                // the document as JSON
}

// Operation is one method on one path.
type Operation struct {
	Method, Path string
	Response     *jsonvalue.Schema // the allowlist of a 200 response
	// Parameters has the type of each declared query parameter, as an openapi3.Type constant.
	Parameters map[string]string
	// HasBoundBody is false for a GET. OpenAPI cannot describe its body, so the query parser reads it.
	HasBoundBody bool

	body *openapi3.Schema
}

// IsList reports whether the response is an array, or is made from one, and thus takes a query.
func (o *Operation) IsList() bool { return o.Response.Container == jsonvalue.Array }

// Record returns the schema of a list's items, or else of the whole response.
func (o *Operation) Record() *jsonvalue.Schema {
	if o.IsList() {
		return o.Response.Items
	}
	return o.Response
}

// Load parses the embedded document once.
var Load = sync.OnceValues(func() (*Spec, error) {
	document, err := openapi3.NewLoader().LoadFromData(facade.Spec)
	if err != nil {
		return nil, fmt.Errorf("openapi.yaml: %w", err)
	}
	// The body of a GET is listdir's without the path.
	queryBody := *document.Components.Schemas["ListdirRequest"].Value
	queryBody.Required, queryBody.Properties = nil, maps.Clone(queryBody.Properties)
	delete(queryBody.Properties, "path")

	spec, schemas := &Spec{Operations: map[string]*Operation{}}, schemaIndex{}
	for path, item := range document.Paths.Map() {
		for method, declared := range item.Operations() {
			response := findResponseSchema(document, declared)
			operation := &Operation{Method: method, Path: path, Response: schemas.convert(response), Parameters: map[string]string{}, body: &queryBody}
			for _, parameter := range declared.Parameters {
				if p := parameter.Value; p.In == openapi3.ParameterInQuery {
					operation.Parameters[p.Name] = p.Schema.Value.Type.Slice()[0]
				}
			}
			if declared.RequestBody != nil {
				operation.HasBoundBody, operation.body = true, declared.RequestBody.Value.Content.Get("application/json").Schema.Value
			}
			spec.Operations[declared.OperationID] = operation
		}
	}
	spec.JSON, err = document.MarshalJSON()
	return spec, err
})

// findResponseSchema returns the schema of the 200 response. If that is not JSON, it returns a list of
// the records that the response is made from.
func findResponseSchema(document *openapi3.T, operation *openapi3.Operation) *openapi3.Schema {
	if name, ok := operation.Extensions["x-record-schema"].(string); ok {
		return openapi3.NewArraySchema().WithItems(document.Components.Schemas[name].Value)
	}
	return operation.Responses.Status(http.StatusOK).Value.Content.Get("application/json").Schema.Value
}

// normalizers are the values of the x-normalize extension.
var normalizers = map[any]func(string) string{
	"upper": strings.ToUpper,
	"path": func(path string) string {
		if trimmed := strings.TrimRight(path, "/"); trimmed != "" {
			return trimmed
		}
		return path
	},
}

// schemaIndex memoizes conversions, since datasets and vdevs are recursive.
type schemaIndex map[*openapi3.Schema]*jsonvalue.Schema

func (index schemaIndex) convert(declared *openapi3.Schema) *jsonvalue.Schema {
	if len(declared.AllOf) == 1 { // a reference with a description of its own
		declared = declared.AllOf[0].Value
	}
	if schema, ok := index[declared]; ok {
		return schema
	}
	schema := &jsonvalue.Schema{Normalize: normalizers[declared.Extensions["x-normalize"]], Required: declared.Required}
	index[declared] = schema
	switch declaredType := declared.Type; {
	case declaredType.Is(openapi3.TypeArray):
		schema.Container, schema.Items = jsonvalue.Array, index.convert(declared.Items.Value)
	case declaredType.Is(openapi3.TypeObject):
		schema.Container, schema.Fields = jsonvalue.Object, map[string]*jsonvalue.Schema{}
		for name, property := range declared.Properties {
			schema.Fields[name] = index.convert(property.Value)
		}
		if values := declared.AdditionalProperties.Schema; values != nil {
			schema.Items = index.convert(values.Value)
		}
	case declaredType.Is(openapi3.TypeString):
		schema.Scalar = jsonvalue.String
	case declaredType.Is(openapi3.TypeBoolean):
		schema.Scalar = jsonvalue.Bool
	case declaredType.Is(openapi3.TypeInteger), declaredType.Is(openapi3.TypeNumber):
		schema.Scalar = jsonvalue.Number
		schema.IsInteger = declaredType.Is(openapi3.TypeInteger) || declared.Extensions["x-counter"] == true
	}
	return schema
}
