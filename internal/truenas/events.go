package truenas

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"sync"
)

// EventType is the kind of change that an Event reports.
type EventType string

// The event types.
const (
	Added   EventType = "added"
	Changed EventType = "changed"
	Removed EventType = "removed"
	// Gap means that events may have been missed: the connection was lost, an event was unusable,
	// or the subscription was granted late.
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
	// queues holds the events of the sockets that take part in subscribeAll, until it returns.
	queues map[*socket][]notification
}

// Subscribe registers handler for the events of collection, which needs role. It must be called
// before the first Call. handler receives events in order and must not block. REST has no events.
func (c *Client) Subscribe(collection, role string, handler func(Event)) {
	c.events.mu.Lock()
	defer c.events.mu.Unlock()
	c.events.subscriptions = append(c.events.subscriptions, &subscription{collection: collection, role: role, handler: handler})
}

func (d *dispatcher) hasRefusedSubscription() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source != nil && slices.ContainsFunc(d.subscriptions, func(s *subscription) bool { return s.isRefused })
}

func (d *dispatcher) publish(from *socket, m *message) {
	n, ok := parseNotification(m)
	if !ok {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if queue, isQueued := d.queues[from]; isQueued {
		d.queues[from] = append(queue, n)
	} else if from == d.source {
		d.deliver(n)
	}
}

// deliver needs mu.
func (d *dispatcher) deliver(notifications ...notification) {
	for _, n := range notifications {
		for _, s := range d.subscriptions {
			if n.collection == "" || n.collection == s.collection {
				s.handler(n.event)
			}
		}
	}
}

func newGap(collection string) notification { return notification{collection, Event{Type: Gap}} }

// parseNotification returns a Gap for an event that was over the size limit or is malformed.
func parseNotification(m *message) (_ notification, isEvent bool) {
	if m.Method != "" && m.Method != "collection_update" && m.Method != "notify_unsubscribed" {
		return notification{}, false
	}
	var params struct {
		Type       EventType      `json:"msg"`
		Collection string         `json:"collection"`
		ID         jsontext.Value `json:"id"`
		Fields     jsontext.Value `json:"fields"`
	}
	if json.Unmarshal(m.Params, &params, decoderOptions) != nil || !slices.Contains([]EventType{Added, Changed, Removed}, params.Type) {
		return newGap(params.Collection), true
	}
	event := Event{Type: params.Type, Fields: params.Fields}
	if params.ID.Kind() == '0' {
		event.ID = string(params.ID)
	} else {
		_ = json.Unmarshal(params.ID, &event.ID, decoderOptions) // an event may have no id
	}
	return notification{params.Collection, event}, true
}
