package spec

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// ValidateBody checks a JSON body against the operation's schema. Its error is for the client.
func (o *Operation) ValidateBody(body []byte) error {
	var value any
	if err := json.Unmarshal(body, &value); err != nil {
		return describeDecodeError(err)
	}
	err := o.body.VisitJSON(value)
	if err == nil {
		return nil
	}
	// Each allOf wraps the error that has the reason.
	var location []string
	reason := "it does not match the spec"
	for wrapped := err; wrapped != nil; wrapped = errors.Unwrap(wrapped) {
		if cause, ok := errors.AsType[*openapi3.SchemaError](wrapped); ok {
			if pointer := cause.JSONPointer(); len(pointer) > len(location) {
				location = pointer
			}
			reason = cause.Reason
			if cause.SchemaField == "format" { // a body's only format is int64
				reason = "the number is out of range"
			}
		}
	}
	return fmt.Errorf("%s: %.300s", strings.Join(append([]string{"body"}, location...), "."), reason)
}

// describeDecodeError replaces the decoder's text, which names Go packages and types.
func describeDecodeError(err error) error {
	if cause, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the body is not JSON: %w at byte %d", cause.Err, cause.ByteOffset)
	}
	// Any other valid JSON decodes.
	return errors.New("the body has a number that is out of range")
}
