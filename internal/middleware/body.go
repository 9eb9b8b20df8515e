package middleware

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/spec"
)

// bodyKeyByAlias has the other spellings that TrueNAS has used.
var bodyKeyByAlias = map[string]string{
	"query_filters": "query-filters", "filters": "query-filters", "query_options": "query-options", "options": "query-options",
}

// validateBody returns the normalized body, if that matches the spec.
func validateBody(body []byte, operation *spec.Operation) ([]byte, error) {
	body, err := normalizeBody(body)
	if err != nil {
		return nil, err
	}
	return body, operation.ValidateBody(body)
}

// normalizeBody renames the aliased keys. It leaves invalid JSON to validation.
func normalizeBody(body []byte) ([]byte, error) {
	if text := jsontext.Value(body); !text.IsValid() {
		if text.IsValid(jsontext.AllowInvalidUTF8(true)) {
			return nil, errors.New("a path or name in the body is not UTF-8, so it cannot be used; rename it on the NAS")
		}
		return body, nil
	}
	var err error
	spellings := map[string]string{}
	normalized := jsonvalue.FromJSON("", string(body)).Edit(func(member *jsonvalue.Value) *jsonvalue.Value {
		key, isAlias := bodyKeyByAlias[member.Name()]
		if !isAlias {
			key = member.Name()
		}
		if other := spellings[key]; other != "" && strings.HasPrefix(key, "query-") {
			err = fmt.Errorf("the body has both %s and %s", other, member.Name())
		}
		if spellings[key] = member.Name(); isAlias {
			return member.WithName(key)
		}
		return member
	})
	var buffer bytes.Buffer
	_, _ = normalized.WriteTo(&buffer) // a buffer never fails
	return buffer.Bytes(), err
}
