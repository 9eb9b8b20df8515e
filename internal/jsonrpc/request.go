package jsonrpc

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

const nullID = "null"

// request is a client's message with a valid envelope.
type request struct {
	id     string // JSON, exactly as the client sent it; empty for a notification, which gets no response
	method string
	params []*jsonvalue.Value
}

// parseRequest checks the envelope of message. With an error, the request has only the id for the error response.
func parseRequest(message []byte) (request, *rpcError) {
	text := jsontext.Value(message)
	// Compact validates, and rejects duplicate member names and invalid UTF-8.
	if err := text.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return request{id: nullID}, &rpcError{Code: codeParseError, Message: fmt.Sprintf("Invalid JSON: %.200s", err)}
	}
	envelope := jsonvalue.FromJSON("", string(text))
	if envelope.Kind() == jsonvalue.Array {
		return request{id: nullID}, &rpcError{Code: codeParseError, Message: "Batch messages are not supported at this time"}
	}
	if envelope.Kind() != jsonvalue.Object {
		return request{id: nullID}, &rpcError{Code: codeParseError, Message: "The message must be a JSON object"}
	}

	id, isValidID := parseID(envelope.Get("id"))
	version, method, params := envelope.Get("jsonrpc"), envelope.Get("method"), envelope.Get("params")
	reason := ""
	switch {
	case !isValidID:
		reason = fmt.Sprintf("'id' member must be an integer, a string or null, of at most %d bytes", maxIDBytes)
	case version == nil:
		reason = "Missing 'jsonrpc' member"
	case version.Kind() != jsonvalue.String || version.Text() != "2.0":
		reason = "'jsonrpc' member must be of type string and must be exactly '2.0'"
	case method.Kind() != jsonvalue.String || method.Text() == "":
		reason = "'method' member must be a non-empty string"
	case params.Kind() > jsonvalue.Null && params.Kind() != jsonvalue.Array: // Go clients encode no parameters as null
		reason = "'params' member must be of type array"
	default:
		return request{id: id, method: method.Text(), params: params.Parts()}, nil
	}
	if id == "" {
		id = nullID
	}
	return request{id: id}, &rpcError{Code: codeInvalidRequest, Message: reason}
}

// parseID returns the JSON of id, which is empty if id is missing or invalid.
func parseID(id *jsonvalue.Value) (text string, isValid bool) {
	if id == nil {
		return "", true
	}
	text = formatJSON(id)
	isInteger := id.Kind() == jsonvalue.Number && !strings.ContainsAny(text, ".eE")
	if len(text) > maxIDBytes || !isInteger && id.Kind() != jsonvalue.String && id.Kind() != jsonvalue.Null {
		return "", false
	}
	return text, true
}

func formatJSON(value *jsonvalue.Value) string {
	var text strings.Builder
	_, _ = value.WriteTo(&text) // a Builder never fails
	return text.String()
}

// getParam returns the parameter at index, or nil if the client omitted it.
func (r request) getParam(index int) *jsonvalue.Value {
	if index >= len(r.params) {
		return nil
	}
	return r.params[index]
}

func (r request) checkParamCount(maxCount int) error {
	if len(r.params) > maxCount {
		return newParamError("", fmt.Sprintf("Too many arguments (expected %d, found %d)", maxCount, len(r.params)))
	}
	return nil
}

var kindNames = map[jsonvalue.Kind]string{
	jsonvalue.Bool: "boolean", jsonvalue.Number: "integer", jsonvalue.String: "string",
	jsonvalue.Array: "list", jsonvalue.Object: "dictionary",
}

// checkRequired rejects a value that is missing or of another kind. The error names attribute, and never the value.
func checkRequired(attribute string, value *jsonvalue.Value, kind jsonvalue.Kind) error {
	if value == nil {
		return newParamError(attribute, "Field required")
	}
	if value.Kind() != kind {
		return newParamError(attribute, "Input should be a valid "+kindNames[kind])
	}
	return nil
}

// checkOptional is checkRequired for a value that may be missing or null.
func checkOptional(attribute string, value *jsonvalue.Value, kind jsonvalue.Kind) error {
	if value.Kind() <= jsonvalue.Null {
		return nil
	}
	return checkRequired(attribute, value, kind)
}
