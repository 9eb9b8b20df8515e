package truenas

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"sync"

	"go.uber.org/zap"
)

// EventType is the kind of change that an Event reports.
type EventType string

// The event types.
const (
	Added   EventType = "added"
	Changed EventType = "changed"
	Removed EventType = "removed"
	// Gap means that events may have been missed: the connection was lost or replaced, or an
	// event was unusable.
	Gap EventType = "gap"
)

// Event is a change in a collection.
type Event struct {
	Type   EventType
	ID     string         // the content of a string id, or the digits of a number
	Fields jsontext.Value // nil if the event has none
}

type subscription struct {
	collection, role string
	handler          func(Event)
	isOptional       bool
	isRefused        bool // on the last connection that subscribed
}

// notification is an event with its collection, which is empty if it concerns all collections.
type notification struct {
	collection string
	event      Event
}

// dispatcher delivers the events of one socket at a time. Handlers run under mu, which orders them.
type dispatcher struct {
	mu            sync.Mutex
	subscriptions []*subscription
	source        *socket // nil while there is no primary JSON-RPC connection
}

// Subscribe registers handler for the events of collection, which needs role. It must be called
// before the first Call. handler receives events in order and must not block. REST has no events.
func (c *Client) Subscribe(collection, role string, handler func(Event)) {
	c.events.add(&subscription{collection: collection, role: role, handler: handler})
}

// SubscribeIfExists is Subscribe for a collection that only some releases have. TrueNAS refuses an
// unknown collection as it does a missing role, so a rejected subscription is not retried, and handler is not called.
func (c *Client) SubscribeIfExists(collection, role string, handler func(Event)) {
	c.events.add(&subscription{collection: collection, role: role, handler: handler, isOptional: true})
}

func (d *dispatcher) add(s *subscription) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.subscriptions = append(d.subscriptions, s)
}

// subscribeAll subscribes on next, and makes it the source of events.
func (c *Client) subscribeAll(next *socket, followsREST bool) *Error {
	ctx, cancel := context.WithTimeout(c.ctx, connectTimeout)
	defer cancel()
	d := &c.events
	d.mu.Lock()
	subscriptions := d.subscriptions
	d.mu.Unlock()
	isRefused := map[string]bool{}
	for _, s := range subscriptions {
		if _, isDuplicate := isRefused[s.collection]; !isDuplicate {
			response, err := next.callControlMethod(ctx, "core.subscribe", s.collection)
			if err != nil {
				return err
			}
			isRefused[s.collection] = response.Error != nil
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if next.ctx.Err() != nil { // closeSocket ran before next became the source
		return next.closeError()
	}
	for _, s := range subscriptions {
		wasRefused := s.isRefused
		s.isRefused = isRefused[s.collection]
		if !s.isRefused || s.isOptional {
			continue
		}
		c.recordMissingRole()
		if !wasRefused {
			c.config.Log.Info("the key may not subscribe to events, so changes appear only when the cache expires",
				zap.String("event", s.collection), zap.String("detail", next.release.formatRoleAdvice(s.role)))
		}
	}
	// If the previous source was closed earlier, closeSocket has delivered its Gap, and no call was made since.
	if d.source != nil || followsREST {
		d.deliver(newGap(""))
	}
	d.source = next
	c.updateHealth(nil)
	return nil
}

// closeSocket updates Health before it cancels s.ctx, so that err cannot overwrite the status of
// the next connection. It holds events.mu, so s cannot become the source while it is being closed.
func (c *Client) closeSocket(s *socket, err *Error) {
	d := &c.events
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.source != s || c.ctx.Err() != nil {
		s.cancel(err)
		return
	}
	d.source = nil
	if err != errNotSent {
		c.updateHealth(err)
	}
	s.cancel(err) // before the Gap, so that a reload does not use s
	d.deliver(newGap(""))
}

func (d *dispatcher) publish(from *socket, m *message) {
	if m.Method == "notify_unsubscribed" {
		from.retire() // its replacement subscribes again
	}
	n := parseNotification(m)
	d.mu.Lock()
	defer d.mu.Unlock()
	if from == d.source {
		d.deliver(n)
	}
}

// deliver needs mu.
func (d *dispatcher) deliver(n notification) {
	for _, s := range d.subscriptions {
		isAbsent := s.isOptional && s.isRefused
		if !isAbsent && (n.collection == "" || n.collection == s.collection) {
			s.handler(n.event)
		}
	}
}

func newGap(collection string) notification { return notification{collection, Event{Type: Gap}} }

// parseNotification returns a Gap for a notification that was over the size limit or has an unknown form.
func parseNotification(m *message) notification {
	var params struct {
		Type       EventType      `json:"msg"`
		Collection string         `json:"collection"`
		ID         jsontext.Value `json:"id"`
		Fields     jsontext.Value `json:"fields"`
	}
	err := json.Unmarshal(m.Params, &params, decoderOptions)
	if err != nil || m.Method != "collection_update" || params.Collection == "" ||
		!slices.Contains([]EventType{Added, Changed, Removed}, params.Type) {
		return newGap(params.Collection)
	}
	event := Event{Type: params.Type, Fields: params.Fields}
	if params.ID.Kind() == '0' {
		event.ID = string(params.ID)
	} else {
		_ = json.Unmarshal(params.ID, &event.ID, decoderOptions) // an event may have no id
	}
	return notification{params.Collection, event}
}
