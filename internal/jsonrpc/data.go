package jsonrpc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/responsecache"
	"github.com/truenas-facade/truenas-facade/internal/service"
)

// dataMethod is a method that a route serves. Its result is the route's response body.
type dataMethod struct {
	descriptor *resource.Descriptor
	params     []param
	recordName string // for get_instance: TrueNAS's name of a record in its error
}

// param is a positional parameter. It is the request's target, unless it has a bodyKey.
type param struct {
	name    string
	kind    jsonvalue.Kind
	bodyKey string // in the route's query body
}

var (
	filtersParam = param{"filters", jsonvalue.Array, "query-filters"}
	optionsParam = param{"options", jsonvalue.Object, "query-options"}
)

const shortVersionMethod = "system.version_short"

var dataMethods = indexDataMethods()

func indexDataMethods() map[string]dataMethod {
	methods := map[string]dataMethod{shortVersionMethod: {descriptor: resource.SystemVersion}}
	for _, descriptor := range resource.Registry {
		method := dataMethod{descriptor: descriptor}
		switch {
		case descriptor.RPCMethod == "":
			continue
		case descriptor == resource.Directory:
			method.params = []param{{name: "path", kind: jsonvalue.String}, filtersParam, optionsParam}
		case descriptor == resource.PoolByID:
			method.params, method.recordName = []param{{name: "id", kind: jsonvalue.Number}, optionsParam}, "Pool"
		case descriptor == resource.DatasetByID:
			method.params, method.recordName = []param{{name: "id", kind: jsonvalue.String}, optionsParam}, "PoolDataset"
		case strings.HasSuffix(descriptor.RPCMethod, ".query"):
			method.params = []param{filtersParam, optionsParam}
		}
		methods[descriptor.RPCMethod] = method
	}
	return methods
}

// runDataMethod starts again if the client's scope changes while the call waits.
func (s *session) runDataMethod(c *call, method dataMethod) {
	for isSent := false; !isSent && s.ctx.Err() == nil; {
		isSent = s.tryDataMethod(c, method)
	}
}

func (s *session) tryDataMethod(c *call, method dataMethod) (isSent bool) {
	current := s.getIdentity()
	if current.client == nil {
		return s.sendError(c, errNotAuthenticated, nil)
	}
	client := current.toClient(s.peer.address)
	scope, err := s.server.config.Service.Authorize(client, method.descriptor)
	if err != nil {
		return s.sendError(c, errNotAuthorized, nil)
	}
	// An error can also tell whether a path or a dataset exists.
	isInScope := func() bool { return s.getIdentity().hasScope(method.descriptor.Route, scope) }

	request := responsecache.NewCallRequest(c.method+formatJSON(jsonvalue.NewArray("", c.params)), client, scope)
	response, err := s.server.getResponse(s.ctx, &request, client, c, method)
	if err != nil {
		return s.sendError(c, err, isInScope)
	}
	defer response.Close()
	c.isHit = response.IsHit
	result := newResultResponse(c.id, responseBody{response})
	if c.method == shortVersionMethod {
		result.body = shortenVersion(response)
	}
	result.isInScope = isInScope
	return s.sendResponse(c, result)
}

// getResponse returns the encoded result from the response cache, or else from service.Query.
func (s *Server) getResponse(
	ctx context.Context, request *responsecache.Request, client service.Client, c *call, method dataMethod,
) (*responsecache.Response, error) {
	if cached, ok := s.config.Responses.Lookup(request); ok {
		return &cached, nil
	}
	input, err := s.parseInput(c.request, method)
	if err != nil {
		return nil, err
	}
	response, err := s.config.Responses.Render(ctx, request, func(ctx context.Context) (*service.Result, error) {
		return s.config.Service.Query(ctx, client, method.descriptor, input)
	})
	switch {
	case !errors.Is(err, query.ErrNoMatch):
		return response, err
	case method.recordName != "":
		return nil, newInstanceError(method.recordName, *input.Target)
	default:
		return nil, errMatchNotFound
	}
}

// parseInput converts the parameters to the route's query body, which it checks against the spec.
func (s *Server) parseInput(r request, method dataMethod) (input service.Input, _ error) {
	if err := r.checkParamCount(len(method.params)); err != nil {
		return input, err
	}
	var members []*jsonvalue.Value
	for index, p := range method.params {
		value := r.getParam(index)
		if p.bodyKey != "" && value.Kind() <= jsonvalue.Null {
			continue
		}
		if err := checkRequired(p.name, value, p.kind); err != nil {
			return input, err
		}
		if p.bodyKey == "" {
			input.Target = new(value.Text())
		}
		if p.bodyKey != "" || p.name == "path" { // a listing's body has its path
			members = append(members, value.WithName(cmp.Or(p.bodyKey, p.name)))
		}
	}
	body := formatJSON(jsonvalue.NewObject("", members))
	if err := s.config.Spec.Operations[method.descriptor.OperationID].ValidateBody([]byte(body)); err != nil {
		return input, service.InputError{Err: err}
	}
	input.Query = query.Input{Body: jsonvalue.FromJSON("", body), OmitsUnknownSelections: true}
	input.Bytes = len(body)
	return input, nil
}

// responseBody writes a cached body as it is.
type responseBody struct{ *responsecache.Response }

// WriteTo reports no count: frameWriter has it.
func (b responseBody) WriteTo(w io.Writer) (int64, error) { return 0, b.WriteBody(w) }

// shortenVersion turns "TrueNAS-SCALE-24.04.2" into "24.04.2".
func shortenVersion(response *responsecache.Response) *jsonvalue.Value {
	var body strings.Builder
	_ = response.WriteBody(&body) // a Builder never fails
	version := jsonvalue.FromJSON("", body.String()).Text()
	return jsonvalue.NewString("", strings.TrimPrefix(strings.TrimPrefix(version, "TrueNAS-"), "SCALE-"))
}
