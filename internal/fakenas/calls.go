package fakenas

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

// Call is an authorized call of a method other than a login or a subscription.
type Call struct {
	Method  string
	Path    string
	Filters [][]any
	Options Options
	Header  http.Header // nil over JSON-RPC
}

// Options are a call's query options.
type Options struct {
	Select []string       `json:"select"`
	Extra  map[string]any `json:"extra"`
	Limit  int            `json:"limit"`
	Offset int            `json:"offset"`
	Count  bool           `json:"count"`
	Get    bool           `json:"get"`
}

// CallLog records what the NAS has received.
type CallLog struct {
	Calls             []Call         // the latest 10,000
	Count             map[string]int // by method
	Logins            []string       // the method of each attempt
	Subscriptions     []string       // the collection of each attempt
	RemovedLoginCount int            // calls of LoginWithAPIKey that made the NAS log a warning
	RateLimitedCount  int            // calls rejected with EBUSY
	MostInFlight      int
}

const maxLoggedCalls = 10000

// CallLog returns a copy of the log.
func (n *NAS) CallLog() CallLog {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.callLog
	l.Calls, l.Count = slices.Clone(l.Calls), maps.Clone(l.Count)
	l.Logins, l.Subscriptions = slices.Clone(l.Logins), slices.Clone(l.Subscriptions)
	return l
}

// setParams decodes the positional parameters of c.Method.
func (c *Call) setParams(params []jsontext.Value) *callError {
	names, targets := []string{"filters", "options"}, []any{&c.Filters, &c.Options}
	switch c.Method {
	case Listdir:
		names, targets = []string{"path", "filters", "options"}, []any{&c.Path, &c.Filters, &c.Options}
	case Stat:
		names, targets = []string{"path"}, []any{&c.Path}
	case SystemInfo, SystemVersion, Ping, AlertList:
		names, targets = nil, nil
	}
	if len(params) > len(targets) {
		return newValidationError("", fmt.Sprintf("Too many arguments (expected %d, found %d)", len(targets), len(params)))
	}
	if isFilesystemMethod(c.Method) && len(params) == 0 {
		return newValidationError("path", "Field required")
	}
	if isFilesystemMethod(c.Method) && params[0].Kind() != '"' {
		return newValidationError("path", "Not a string")
	}
	for i, param := range params {
		if err := json.Unmarshal(param, targets[i], json.RejectUnknownMembers(true)); err != nil {
			return newParamError(names[i], err)
		}
	}
	if slices.ContainsFunc(c.Filters, func(filter []any) bool { return len(filter) != 3 }) {
		return newValidationError("filters", "The simulator supports only [field, operator, value]")
	}
	return nil
}

// newParamError has pydantic's message for the errors that the transcripts show.
func newParamError(name string, err error) *callError {
	semanticError, isSemantic := errors.AsType[*json.SemanticError](err)
	switch {
	case isSemantic && errors.Is(err, json.ErrUnknownName):
		return newValidationError(name+"."+semanticError.JSONPointer.LastToken(), "Extra inputs are not permitted")
	case isSemantic && name == "filters":
		return newValidationError(name, "Input should be a valid list")
	default:
		return newValidationError(name, err.Error())
	}
}

// execute computes the result of c, and returns it after c's latency. A hung call returns errHang when ctx ends.
func (n *NAS) execute(ctx context.Context, c Call, state State, rights rights, encoding encoding) result {
	start := time.Now()
	defer n.beginCall(c, state)()
	if len(state.BusyDirectories) > 0 && isFilesystemMethod(c.Method) {
		n.storage.touchDirectories(state.BusyDirectories)
	}
	r := n.storage.loadResult(c, rights, encoding, func(step ListdirStep) {
		time.Sleep(state.Latency.computeStepDuration())
		if state.OnListdirStep != nil {
			state.OnListdirStep(c, step)
		}
	})
	if state.OnCall != nil {
		state.OnCall(c)
	}
	fault := state.selectFault(c.Method)
	if fault == Crash {
		r = result{err: newException("division by zero")}
	}
	var done <-chan time.Time
	if fault != Hang && r.err != errHang {
		done = time.After(state.Latency.computeDuration(c.Method, r.work) - time.Since(start))
	}
	select {
	case <-done:
		return r
	case <-ctx.Done():
		return result{err: errHang}
	}
}

// beginCall logs c and counts it as in flight until endCall.
func (n *NAS) beginCall(c Call, state State) (endCall func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := &n.callLog
	l.Calls = append(l.Calls[max(0, len(l.Calls)+1-maxLoggedCalls):], c)
	l.Count[c.Method]++
	n.inFlight++
	l.MostInFlight = max(l.MostInFlight, n.inFlight)
	blocksEventLoop := state.DelayPongs && !isFilesystemMethod(c.Method)
	if blocksEventLoop {
		n.eventLoop.block()
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.inFlight--
		if blocksEventLoop {
			n.eventLoop.unblock()
		}
	}
}
