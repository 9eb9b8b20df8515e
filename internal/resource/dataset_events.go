package resource

import (
	"bytes"
	"encoding/json/jsontext"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const (
	// reorderWindow is the time within which a dataset's added and removed events may be out of order:
	// removed passes through ZFS's event queue, while added is sent directly.
	reorderWindow   = 5 * time.Second
	maxRecentEvents = 4096

	// resourceCollection reports the changes that the web UI of TrueNAS 28 makes through zfs.resource.*.
	resourceCollection = "zfs.resource.list"
	// A change through pool.dataset.* sends an event there too, and then its own within accountingDelay.
	accountingDelay = time.Second
)

// datasetEvents turns events into patches of the tree. Locks, shell commands and space usage send no
// event, so the periodic reload stays.
type datasetEvents struct {
	store  *Store
	tree   *mirror.Mirror[*Data]
	schema *jsonvalue.Schema
	recent *lru.Cache[eventKey, time.Time]
}

type eventKey struct {
	eventType truenas.EventType
	name      string
}

func subscribeToDatasets(store *Store, upstream *Upstream) {
	recent, _ := lru.New[eventKey, time.Time](maxRecentEvents) // fails only for a size below 1
	e := &datasetEvents{store: store, tree: store.mirrors[upstream], schema: store.getSchema(upstream).Items, recent: recent}
	store.nas.Subscribe(datasetQuery.Name, datasetQuery.Role, e.handleEvent)
	store.nas.SubscribeIfExists(resourceCollection, datasetQuery.Role, e.handleResourceEvent)
}

// handleResourceEvent reloads the tree for a change that no pool.dataset.query event accounts for. Its
// own payload has another shape.
func (e *datasetEvents) handleResourceEvent(event truenas.Event) {
	e.store.listings.invalidate(event.ID)
	if event.Type == truenas.Gap {
		e.store.reloadMethod(datasetQuery)
		return
	}
	key, arrivedAt := eventKey{event.Type, event.ID}, time.Now()
	time.AfterFunc(accountingDelay, func() {
		if !e.hasArrivedSince(key, arrivedAt) {
			e.store.reloadMethod(datasetQuery)
		}
	})
}

// handleEvent runs in the socket's read loop, so it leaves decoding to the mirror's goroutine.
func (e *datasetEvents) handleEvent(event truenas.Event) {
	if strings.Contains(event.ID, "@") { // a snapshot
		return
	}
	e.store.listings.invalidate(event.ID)
	if event.Type == truenas.Gap || event.ID == "" {
		e.store.reloadMethod(datasetQuery)
		return
	}
	e.tree.Patch(e.newPatch(event), len(event.Fields))
	if event.Type != truenas.Removed {
		e.store.mirrors[snapshotCountUpstream].Patch(newSnapshotCountPatch(truenas.Event{Type: event.Type, ID: event.ID}), 0)
	}
	windowStart := time.Now().Add(-reorderWindow)
	isRemovedAfterAdded := event.Type == truenas.Removed && e.hasArrivedSince(eventKey{truenas.Added, event.ID}, windowStart)
	isAddedAfterRemoved := event.Type == truenas.Added && e.hasArrivedSince(eventKey{truenas.Removed, event.ID}, windowStart)
	if isRemovedAfterAdded || isAddedAfterRemoved {
		e.tree.Notify(mirror.Refresh)
	}
	e.recent.Add(eventKey{event.Type, event.ID}, time.Now())
}

func (e *datasetEvents) hasArrivedSince(key eventKey, since time.Time) bool {
	arrivedAt, ok := e.recent.Peek(key)
	return ok && !arrivedAt.Before(since)
}

func (e *datasetEvents) newPatch(event truenas.Event) mirror.Patch[*Data] {
	decodePayload := sync.OnceValue(func() *datasetNode { return e.decodePayload(event) })
	return func(tree *Data, version uint64) (*Data, mirror.Action) {
		switch {
		case event.Type == truenas.Removed:
			return removeDataset(tree, event.ID, version), mirror.NoAction
		case decodePayload() == nil:
			return tree, mirror.Reload
		case event.Type == truenas.Added:
			return addDataset(tree, decodePayload(), version)
		default:
			return updateDatasets(tree, decodePayload(), version)
		}
	}
}

// decodePayload returns the event's dataset with its subtree, or nil if the payload is unusable.
func (e *datasetEvents) decodePayload(event truenas.Event) *datasetNode {
	in := jsontext.NewDecoder(bytes.NewReader(event.Fields), jsonvalue.Lenient)
	record, size, err := jsonvalue.Decode(in, e.schema)
	if err != nil || record.Get("name").Text() != event.ID || record.Get("children").Kind() != jsonvalue.Array {
		return nil
	}
	nodes := buildNodes([]*jsonvalue.Value{record}, size)
	if len(nodes) != 1 {
		return nil
	}
	return nodes[0]
}
