// Package stub is an upstream client without a network, for unit tests on synctest's clock.
package stub

import (
	"context"
	"encoding/json/jsontext"
	"strings"
	"sync"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// Response is the outcome of one call.
type Response struct {
	JSON     string
	Err      error
	Duration time.Duration // of the call
}

// NAS implements resource.UpstreamClient.
type NAS struct {
	// Respond runs at the start of each call.
	Respond func(truenas.Request) Response
	// LoginDelay precedes each call, and is not part of its Timing.
	LoginDelay time.Duration

	mu         sync.Mutex
	callCounts map[string]int
	handlers   map[string]func(truenas.Event)
}

// NewNAS returns a NAS that calls respond for each request.
func NewNAS(respond func(truenas.Request) Response) *NAS {
	return &NAS{Respond: respond, callCounts: map[string]int{}, handlers: map[string]func(truenas.Event){}}
}

// Call waits for the response's Duration, and then decodes it.
func (n *NAS) Call(ctx context.Context, request truenas.Request, decode func(*jsontext.Decoder) error) (truenas.Timing, error) {
	time.Sleep(n.LoginDelay)
	n.mu.Lock()
	n.callCounts[request.Method.Name]++
	n.mu.Unlock()
	response := n.Respond(request)
	timing := truenas.Timing{StartedAt: time.Now(), Duration: response.Duration}
	select {
	case <-time.After(response.Duration):
	case <-ctx.Done():
		return timing, &truenas.Error{Kind: truenas.Timeout, Hung: true}
	}
	if response.Err != nil {
		return timing, response.Err
	}
	return timing, decode(jsontext.NewDecoder(strings.NewReader(response.JSON)))
}

// CountCalls returns how many calls of method have started.
func (n *NAS) CountCalls(method string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.callCounts[method]
}

// Subscribe registers the handler for Publish.
func (n *NAS) Subscribe(collection, _ string, handler func(truenas.Event)) {
	n.handlers[collection] = handler
}

// SubscribeIfExists is Subscribe.
func (n *NAS) SubscribeIfExists(collection, role string, handler func(truenas.Event)) {
	n.Subscribe(collection, role, handler)
}

// ConnectionEpoch is constant, since there is no connection to lose.
func (n *NAS) ConnectionEpoch() uint64 { return 0 }

// Publish delivers an event.
func (n *NAS) Publish(collection string, event truenas.Event) { n.handlers[collection](event) }
