package fakenas

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// JSON-RPC's error codes for a message that is not a request.
const (
	codeParseError     = -32700
	codeInvalidRequest = -32600
)

type rpcRequest struct {
	ID     jsontext.Value // empty for a notification
	Method string
	Params []jsontext.Value
}

// parseRequest returns a JSON-RPC error object for an invalid message, together with the id to respond to.
func parseRequest(message jsontext.Value) (rpcRequest, object) {
	var members struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Method  string         `json:"method"`
		Params  jsontext.Value `json:"params"`
	}
	if err := json.Unmarshal(message, &members); err != nil {
		text := choose(message.Kind() == '[', "Batch messages are not supported at this time", err.Error())
		return rpcRequest{ID: jsontext.Value("null")}, object{"code": codeParseError, "message": text}
	}
	request := rpcRequest{ID: members.ID, Method: members.Method}
	if members.Version == "" {
		return request, object{"code": codeInvalidRequest, "message": "Missing 'jsonrpc' member"}
	}
	if members.Params != nil && json.Unmarshal(members.Params, &request.Params) != nil {
		return request, object{"code": codeInvalidRequest, "message": "'params' member must be of type array"}
	}
	return request, nil
}
