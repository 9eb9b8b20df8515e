package truenas

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"regexp"
	"strconv"
)

// message is a JSON-RPC response if it has an ID, and a notification otherwise.
type message struct {
	ID     int64          `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"` // nil if the result is streamed from a spool
	Error  *rpcError      `json:"error"`

	resultReader io.Reader // nil if the result was over the limit
	resultBytes  int
}

// rpcError omits data.trace, which contains the NAS's local variables.
type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    struct {
		Errno  int    `json:"error"`
		Reason string `json:"reason"`
	} `json:"data"`
}

func (e *rpcError) reason() string { return cmp.Or(e.Data.Reason, e.Message) }

// These patterns match the two ends of a response as TrueNAS writes it. In valid JSON neither can
// match inside a string or a nested value: the prefix starts at the outermost opening brace, and
// the suffix ends at the outermost closing brace.
var (
	resultPrefixPattern = regexp.MustCompile(`^\{ ?"jsonrpc": ?"2\.0", ?"result": ?`)
	idSuffixPattern     = regexp.MustCompile(`, ?"id": ?([1-9]\d{0,17}) ?\}\s*$`)
)

// parseMessage does not parse a large result, which is left to its call. A discarded message
// without an id is returned empty.
func parseMessage(content *spool) (*message, error) {
	var m message
	prefix, suffix := resultPrefixPattern.Find(content.head), idSuffixPattern.FindSubmatch(content.tail)
	isLargeResult := content.size > len(content.head) && prefix != nil && suffix != nil
	if isLargeResult || content.isDiscarded && suffix != nil {
		m.ID, _ = strconv.ParseInt(string(suffix[1]), 10, 64)
		m.resultBytes = content.size - len(prefix) - len(suffix[0])
	}
	switch {
	case content.isDiscarded:
		return &m, nil
	case isLargeResult:
		content.head = content.head[len(prefix):]
		m.resultReader = io.LimitReader(content, int64(m.resultBytes))
		return &m, nil
	case json.UnmarshalRead(content, &m, decoderOptions) != nil: // its error would quote the NAS's text
		return nil, NewDecodeError(errors.New("a message is not JSON-RPC"))
	case m.ID == 0 && m.Method == "":
		return nil, NewDecodeError(errors.New("a message has neither an id nor a method"))
	}
	m.resultReader, m.resultBytes = bytes.NewReader(m.Result), len(m.Result)
	return &m, nil
}
