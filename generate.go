// Package facade holds the contract, openapi.yaml, and generates the code that follows from it.
package facade

import _ "embed"

//go:generate go tool oapi-codegen -config api/codegen.yaml openapi.yaml
//go:generate go tool oapi-codegen -config api/apiserver/codegen.yaml openapi.yaml

// Spec is the text of openapi.yaml.
//
//go:embed openapi.yaml
var Spec []byte
