package fakenas

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"time"
	"uuid"

	"github.com/coder/websocket"
)

// event is the params of a collection_update notification.
type event struct {
	Change     string         `json:"msg"`
	Collection string         `json:"collection"`
	ID         any            `json:"id"`
	Fields     jsontext.Value `json:"fields,omitzero"`
}

// deliveryTimeout bounds the wait for a subscriber to read an event.
const deliveryTimeout = 10 * time.Second

func (s *session) handleSubscribe(request rpcRequest) {
	var collection string
	if len(request.Params) != 1 || json.Unmarshal(request.Params[0], &collection) != nil {
		s.sendResult(request.ID, result{err: newValidationError("event", "Input should be a valid string")}, "")
		return
	}
	s.nas.mu.Lock()
	s.nas.callLog.Subscriptions = append(s.nas.callLog.Subscriptions, collection)
	s.nas.mu.Unlock()
	rights, err := s.authorize(collection)
	// No role but FULL_ADMIN covers a collection that does not exist. Such a subscription then receives nothing.
	exists := findRole(collection) != "" && (collection != ResourceList || s.nas.currentState().Release.ResourceEvents)
	if err == nil && (rights.noSubscribe || !exists && !rights.hasRole("FULL_ADMIN")) {
		err = errNotAuthorized
	}
	id := uuid.New().String()
	if err == nil {
		s.subscriptions.Store(collection, id)
	}
	s.sendResult(request.ID, result{body: marshal(id), err: err}, "")
	if err == nil && s.nas.consumeClose(collection) {
		s.close()
	}
}

// handleUnsubscribe ignores an unknown id.
func (s *session) handleUnsubscribe(request rpcRequest) result {
	var id string
	if len(request.Params) != 1 || json.Unmarshal(request.Params[0], &id) != nil {
		return result{err: newValidationError("id_", "Input should be a valid string")}
	}
	for collection := range s.subscriptions.Range {
		s.subscriptions.CompareAndDelete(collection, id)
	}
	return result{body: marshal(nil)}
}

func (n *NAS) listSubscribers(collection string) []*session {
	return slices.DeleteFunc(n.listSessions(), func(s *session) bool {
		_, subscribed := s.subscriptions.Load(collection)
		return !subscribed || s.stallCount != n.stallCount.Load()
	})
}

// SubscriberCount is the number of open sessions that receive the events of collection.
func (n *NAS) SubscriberCount(collection string) int { return len(n.listSubscribers(collection)) }

// Notify sends an event without fields, and changes nothing. change is added, changed or removed.
// Like every method that sends events, it returns when the subscribers have read them.
func (n *NAS) Notify(collection, change string, id any) {
	n.NotifyWithFields(collection, change, id, nil)
}

// NotifyWithFields is Notify with a payload.
func (n *NAS) NotifyWithFields(collection, change string, id any, fields jsontext.Value) {
	n.mutateAndPublish(func(*storage) []event { return []event{{change, collection, id, fields}} })
}

// DelayEvents runs operations, and withholds every event that n produces meanwhile. The payloads are built
// at once. deliver sends the events to the subscribers of that later moment; without it, they are lost.
func (n *NAS) DelayEvents(operations func()) (deliver func()) {
	var events []event
	n.eventMu.Lock()
	n.delayedEvents = &events
	n.eventMu.Unlock()
	operations()
	n.eventMu.Lock()
	n.delayedEvents = nil
	n.eventMu.Unlock()
	return func() { n.mutateAndPublish(func(*storage) []event { return events }) }
}

// mutateAndPublish runs mutation under the storage lock, and sends the events that it returns.
func (n *NAS) mutateAndPublish(mutation func(*storage) []event) {
	ctx, cancel := context.WithTimeout(context.Background(), deliveryTimeout)
	defer cancel()
	for s := range n.writeEvents(mutation) {
		_ = s.conn.Ping(ctx) // the subscriber reads the ping after the events
	}
}

func (n *NAS) writeEvents(mutation func(*storage) []event) (recipients map[*session]bool) {
	n.eventMu.Lock()
	defer n.eventMu.Unlock()
	var events []event
	n.storage.mutate(func() { events = mutation(n.storage) })
	if n.delayedEvents != nil {
		*n.delayedEvents = append(*n.delayedEvents, events...)
		return nil
	}
	recipients = map[*session]bool{}
	for _, e := range events {
		for _, s := range n.listSubscribers(e.Collection) {
			message := marshal(object{"jsonrpc": "2.0", "method": "collection_update", "params": e})
			if s.conn.Write(s.ctx, websocket.MessageText, message) == nil {
				recipients[s] = true
			}
		}
	}
	return recipients
}
