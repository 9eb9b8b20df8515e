package jsonrpc

import (
	"regexp"

	"github.com/truenas-facade/truenas-facade/internal/accesslog"
)

// loggedMethod has the form of a method's name. No API key, token or JWT has it.
var loggedMethod = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}(\.[a-z][a-z0-9_]{0,39}){1,5}$`)

// peer is what the access log keeps of the upgrade request.
type peer struct{ address, userAgent string }

// recordCall logs no parameter but the path or id, in which the recorder hides credentials.
func (s *session) recordCall(c *call, writtenBytes int) {
	record := accesslog.Record{
		StartedAt: c.startedAt, Address: s.peer.address, Client: s.getIdentity().client, UserAgent: s.peer.userAgent,
		Method: "CALL", URI: "-", Protocol: "JSON-RPC/2.0",
		Status: c.status, Bytes: writtenBytes, IsHit: c.isHit, Err: c.err,
	}
	if loggedMethod.MatchString(c.method) {
		record.URI = c.method
	}
	if method, ok := dataMethods[c.method]; ok {
		record.Route = method.descriptor.Route
		if len(method.params) > 0 && method.params[0].bodyKey == "" {
			record.Target = c.getParam(0).Text()
		}
	}
	s.server.config.Recorder.Write(&record)
}
