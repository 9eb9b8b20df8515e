package cache

import (
	"context"
	"fmt"
	"runtime/debug"
)

// LoadFunc produces an entry. Its context ends only when the cache is closed.
type LoadFunc[V any] func(context.Context) (Entry[V], error)

// Load is a call of a LoadFunc that any number of requests share.
type Load[V any] struct {
	done  chan struct{}
	value V
	err   error
}

// Wait returns the load's result. If ctx ends first, it returns the cause, and the load continues.
func (l *Load[V]) Wait(ctx context.Context) (value V, _ error) {
	select {
	case <-l.done:
		return l.value, l.err
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// FindLoad returns the key's load in progress, or nil.
func (c *Cache[V]) FindLoad(key Key) *Load[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.loads[key]
}

// StartLoad runs load and stores its entry, unless the key has a load in progress, which it then
// returns. It calls onDone once it is finished with load, whether or not it has run it.
//
// A load can end between a request's Lookup and its StartLoad, so load should repeat the Lookup.
func (c *Cache[V]) StartLoad(key Key, load LoadFunc[V], onDone func()) *Load[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if running := c.loads[key]; running != nil {
		onDone()
		return running
	}
	l := &Load[V]{done: make(chan struct{}), err: c.ctx.Err()}
	if l.err != nil {
		onDone()
		close(l.done)
		return l
	}
	c.loads[key] = l
	c.workers.Go(func() {
		defer close(l.done)
		defer onDone()
		entry, err := CallRecovering(c.ctx, load)
		l.value, l.err = entry.Value, err
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.loads[key] != l {
			return
		}
		delete(c.loads, key)
		if err == nil {
			c.storeEntry(key, entry)
		}
	})
	return l
}

// CallRecovering turns a panic of load into an error. Outside a handler's goroutine, it would end the process.
func CallRecovering[T any](ctx context.Context, load func(context.Context) (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in a load: %v\n%s", cause, debug.Stack())
		}
	}()
	return load(ctx)
}
