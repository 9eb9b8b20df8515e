package middleware

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// bodyKeyByAlias has the other spellings that TrueNAS has used.
var bodyKeyByAlias = map[string]string{
	"query_filters": "query-filters", "filters": "query-filters", "query_options": "query-options", "options": "query-options",
}

// ValidateBody normalizes the body and checks it against the spec, whatever its content type.
// As on TrueNAS, a GET uses its body only if it is for a list and has no query string.
func ValidateBody(writeError ErrorWriter) func(http.Handler) http.Handler {
	return newGuard(writeError, func(state *State, r *http.Request) error {
		operation := state.Route.Operation
		body := bytes.TrimSpace(bytes.TrimPrefix(state.body, []byte("\ufeff"))) // as Windows saves it
		if !operation.HasBoundBody && (len(body) == 0 || state.request.URL.RawQuery != "" || !operation.IsList()) {
			return nil
		}
		body, err := normalizeBody(body)
		if err == nil {
			err = operation.ValidateBody(body)
		}
		if err != nil {
			return BadRequestError{err}
		}
		if operation.HasBoundBody {
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			r.Header.Set("Content-Type", "application/json")
		} else {
			state.QueryBody = jsonvalue.FromJSON("", string(body))
		}
		return nil
	})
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
