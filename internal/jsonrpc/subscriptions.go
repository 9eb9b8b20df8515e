package jsonrpc

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"uuid"

	"github.com/coder/websocket"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// jobsCollection never has an event, since no method here is a job. TrueNAS lets any user subscribe to
// it, and its Python client fails every call if that is denied.
const jobsCollection = "core.get_jobs"

var errTooManySubscriptions = newCallError(http.StatusTooManyRequests, truenas.EBUSY,
	fmt.Sprintf("too many subscriptions on this socket: limit=%d", maxSubscriptions))

var errSubscriptionEnded = newCallError(http.StatusServiceUnavailable, truenas.EBUSY,
	"the client's scope has changed; subscribe and query again")

// subscribe returns once every later change will be sent.
func (s *session) subscribe(c *call) (id string, _ error) {
	if err := c.checkParamCount(1); err != nil {
		return "", err
	}
	if err := checkRequired("event", c.getParam(0), jsonvalue.String); err != nil {
		return "", err
	}
	id = uuid.NewV4().String()
	joined, err := s.addSubscription(id, strings.Clone(c.getParam(0).Text()))
	if joined == nil {
		return id, err
	}
	err = joined.waitForBaseline(s.ctx)
	if !s.hasSubscription(id) {
		return "", errSubscriptionEnded
	}
	if err != nil {
		s.removeSubscription(id)
		return "", err
	}
	return id, nil
}

func (s *session) unsubscribe(c *call) (any, error) {
	if err := checkRequired("id_", c.getParam(0), jsonvalue.String); err != nil {
		return nil, err
	}
	s.removeSubscription(c.getParam(0).Text())
	return nil, nil
}

// addSubscription returns the feed of the collection, which is nil for jobsCollection. As on TrueNAS,
// a socket gets an event once, however many of its subscriptions match.
func (s *session) addSubscription(id, name string) (*feed, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name != jobsCollection && !s.maySubscribe(name) {
		return nil, errNotAuthorized
	}
	if len(s.subscriptions) >= maxSubscriptions {
		return nil, errTooManySubscriptions
	}
	s.subscriptions[id] = name
	if name != jobsCollection && s.feeds[name] == nil {
		s.feeds[name] = s.server.feeds.join(s, name)
	}
	return s.feeds[name], nil
}

func (s *session) hasSubscription(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.subscriptions[id] != ""
}

// maySubscribe requires mu.
func (s *session) maySubscribe(name string) bool {
	return collections[name] != nil && s.identity.getScope(collections[name].descriptor.Route) != nil
}

func (s *session) removeSubscription(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := s.subscriptions[id]
	delete(s.subscriptions, id)
	if s.feeds[name] != nil && !slices.Contains(slices.Collect(maps.Values(s.subscriptions)), name) {
		s.leaveFeed(name)
	}
}

// leaveFeed requires mu.
func (s *session) leaveFeed(name string) {
	s.server.feeds.leave(s, s.feeds[name])
	delete(s.feeds, name)
}

// rescopeSubscriptions ends each subscription whose scope has changed. To continue it in another feed
// would lose the changes between the two feeds' results. It requires mu.
func (s *session) rescopeSubscriptions() {
	for name, joined := range maps.Clone(s.feeds) {
		if s.identity.hasScope(joined.collection.descriptor.Route, joined.scope) {
			continue
		}
		s.leaveFeed(name)
		maps.DeleteFunc(s.subscriptions, func(_, subscribed string) bool { return subscribed == name })
		s.endedCollections[name] = errNotAuthorized
		if s.maySubscribe(name) {
			s.endedCollections[name] = errSubscriptionEnded
		}
		signal(s.events.hasBatches)
	}
}

// enqueueEvents does not block, so a slow client delays no other subscriber.
func (s *session) enqueueEvents(b *batch) {
	if !s.events.push(b) {
		s.close(websocket.StatusTryAgainLater, fmt.Sprintf("too many unread events: limit=%d", maxUnreadEvents))
	}
}

// sendEvents sends the socket's notifications until it closes.
func (s *session) sendEvents() {
	for {
		select {
		case <-s.events.hasBatches:
		case <-s.ctx.Done():
			return
		}
		s.sendEndNotifications()
		for b := s.events.pop(); b != nil; b = s.events.pop() {
			for _, e := range b.events {
				s.sendEvent(b.feed, e)
			}
			b.release()
		}
	}
}

// sendEvent drops e if the socket has left its feed, which it does when its scope changes.
func (s *session) sendEvent(source *feed, e event) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.mu.Lock()
	isSubscribed := s.feeds[source.name] == source
	s.mu.Unlock()
	if !isSubscribed || s.ctx.Err() != nil {
		return
	}
	members := []*jsonvalue.Value{
		jsonvalue.NewString("msg", e.change), jsonvalue.NewString("collection", source.name), e.id.WithName("id"),
	}
	if e.fields != nil {
		members = append(members, e.fields.WithName("fields"))
	}
	s.writeMessage(newNotification("collection_update", jsonvalue.NewObject("", members)))
}

func (s *session) sendEndNotifications() {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.mu.Lock()
	causes := maps.Clone(s.endedCollections)
	clear(s.endedCollections)
	s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(causes)) {
		params := encodeJSON(object{"collection": name, "error": causes[name].Data})
		s.writeMessage(newNotification("notify_unsubscribed", params))
	}
}

func newNotification(method string, params *jsonvalue.Value) message {
	return message{prefix: `{"jsonrpc":"2.0","method":"` + method + `","params":`, body: params, suffix: "}"}
}
