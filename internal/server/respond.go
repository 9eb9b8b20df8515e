package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/truenas-facade/truenas-facade/api/apiserver"
	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/listener"
	"github.com/truenas-facade/truenas-facade/internal/middleware"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/responsecache"
	"github.com/truenas-facade/truenas-facade/internal/service"
	"github.com/truenas-facade/truenas-facade/internal/spec"
)

type handlers struct {
	service   *service.Service
	responses *responsecache.Cache
	vary      []string
}

// boundRequest is what the generated server has bound.
type boundRequest struct {
	params, body any // generated structs; either may be nil
	target       *string
}

// encodedResponse is a success response. Its body stays pre-encoded: for 2,000 datasets, generated
// models take twenty times the memory and over a hundred times as long to encode.
type encodedResponse struct {
	*responsecache.Response
	vary []string
}

func (r encodedResponse) send(w http.ResponseWriter) error {
	listener.RenewWriteDeadline(w)
	r.Send(w, r.vary)
	return nil
}

// respond is the path of a cache miss: query the service, then encode and store.
func (h *handlers) respond(ctx context.Context, operation *resource.Descriptor, request boundRequest) (encodedResponse, error) {
	defer listener.MarkBusy(ctx)()
	input := middleware.GetInput(ctx)
	input.Target = request.target
	input.Query.Bound = toJSONValue(request.params)
	if request.body != nil {
		input.Query.Body = toJSONValue(request.body)
	}
	response, err := h.responses.Render(ctx, middleware.GetCacheRequest(ctx), func(ctx context.Context) (*service.Result, error) {
		return h.service.Query(ctx, middleware.GetClient(ctx), operation, input)
	})
	middleware.GetRecord(ctx).IsHit = err == nil && response.IsHit
	return encodedResponse{response, h.vary}, err
}

// toJSONValue lists a generated struct's given members under their wire names. It uses encoding/json,
// since version 2 would also omit a parameter that is given as an empty string.
func toJSONValue(generated any) *jsonvalue.Value {
	text, _ := json.Marshal(generated) // it was decoded from text, so it encodes
	return jsonvalue.FromJSON("", string(text))
}

// describeBindingError replaces the binder's text, which names Go types.
func describeBindingError(operation *spec.Operation, err error) error {
	cause, ok := errors.AsType[*apiserver.InvalidParamFormatError](err)
	switch {
	case !ok:
		err = errors.New("the request does not match the spec")
	case operation.Parameters[cause.ParamName] == openapi3.TypeBoolean:
		err = fmt.Errorf("parameter %q must be true or false", cause.ParamName)
	default:
		err = fmt.Errorf("parameter %q must be an integer", cause.ParamName)
	}
	return service.InputError{Err: err}
}
