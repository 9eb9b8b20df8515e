package truenas

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
)

// Method describes a TrueNAS method on both protocols.
type Method struct {
	Name, HTTPMethod, Path string // "pool.query", "GET", "/pool"
	// Role is needed from 25.04. It is empty if any login may call the method.
	Role string
	// ParamNames are the hyphenated keys of the REST body. If it is nil, the only parameter is the body.
	ParamNames []string
	// Isolated methods may hang on the NAS. They use a JSON-RPC connection of their own, their
	// timeouts do not change Health, and a call that hung is never resent.
	Isolated bool
}

// Request is one call of a Method.
type Request struct {
	Method           *Method
	Params           []any
	MaxResponseBytes int // Config.MaxResponseBytes if zero
	// IsBulk marks an isolated call as a full listing, which may hang or be large. Such calls have their
	// own slots and JSON-RPC connection, so that no other call waits behind them.
	IsBulk bool
}

// Key returns the REST verb, path and body, which identify the request on both protocols.
func (r Request) Key() string {
	body, err := r.encodeRESTBody(false)
	if err != nil { // a string is not UTF-8, so Call fails too
		body = fmt.Appendf(nil, "%q", r.Params)
	}
	return r.Method.HTTPMethod + " " + r.Method.Path + " " + string(body)
}

// encodeRESTBody returns nil if the request needs no body. With useUnderscores, it spells
// "query-filters" as "query_filters".
func (r Request) encodeRESTBody(useUnderscores bool) ([]byte, error) {
	if len(r.Params) == 0 {
		return nil, nil
	}
	if r.Method.ParamNames == nil {
		return json.Marshal(r.Params[0], json.Deterministic(true))
	}
	nonQueryParams, allParams, isQueryEmpty := map[string]jsontext.Value{}, map[string]jsontext.Value{}, true
	for index, param := range r.Params {
		value, err := json.Marshal(param, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		name := r.Method.ParamNames[index]
		if strings.HasPrefix(name, "query-") {
			isQueryEmpty = isQueryEmpty && slices.Contains([]string{"[]", "{}", "null"}, string(value))
		} else {
			nonQueryParams[name] = value
		}
		if useUnderscores {
			name = strings.ReplaceAll(name, "-", "_")
		}
		allParams[name] = value
	}
	// TrueNAS passes the keys by position, so filters and options are sent together or not at all.
	switch {
	case !isQueryEmpty:
		return json.Marshal(allParams, json.Deterministic(true))
	case len(nonQueryParams) > 0:
		return json.Marshal(nonQueryParams, json.Deterministic(true))
	default:
		return nil, nil
	}
}
