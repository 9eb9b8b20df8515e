package check

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
	"github.com/truenas-facade/truenas-facade/internal/mirror"
	"github.com/truenas-facade/truenas-facade/internal/query"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// checkUpstreams calls each method that an enabled route needs.
func (c *checker) checkUpstreams(ctx context.Context) {
	for _, upstream := range resource.ListUpstreams(c.config.Store.Instance) {
		if !upstream.IsListing {
			text, err := c.loadFixed(ctx, upstream)
			c.printResult(upstream.Method.Name, text, err)
			continue
		}
		// The default request lists /mnt, which the store would refuse if it is outside the scope.
		var entries *jsonvalue.Value
		duration, err := c.call(ctx, upstream.NewRequest(), func(in *jsontext.Decoder) (err error) {
			entries, _, err = jsonvalue.Decode(in, c.config.Store.Spec.Operations[upstream.OperationID].Response)
			return err
		})
		directory := upstream.Params[0]
		c.printResult(upstream.Method.Name, fmt.Sprintf("%d entries of %s in %s", len(entries.Parts()), directory, duration), err)
		for _, method := range upstream.Auxiliary {
			duration, err := c.call(ctx, truenas.Request{Method: method, Params: []any{directory}}, (*jsontext.Decoder).SkipValue)
			c.printResult(method.Name, fmt.Sprintf("%s in %s", directory, duration), err)
		}
	}
}

// loadFixed loads upstream as a request without a query would, and counts the records that the
// instance's scope sees.
func (c *checker) loadFixed(ctx context.Context, upstream *resource.Upstream) (string, error) {
	index := slices.IndexFunc(resource.Registry, func(d *resource.Descriptor) bool { return d.Upstream == upstream })
	plan, err := resource.Registry[index].Prepare(&resource.Request{
		Scope: c.config.Store.Instance, Query: &query.Query{}, Schema: c.config.Store.Spec.Operations[upstream.OperationID].Record(),
	})
	if err != nil {
		return "", err
	}
	start := time.Now()
	view, err := c.store.Load(ctx, plan, "", mirror.Freshness{})
	if err != nil {
		return "", err
	}
	if _, bytes := view.Memory(); view.IsTooLarge() {
		return "", fmt.Errorf("the response takes %s, so each request for it would call TrueNAS; raise --cache.size to at least %s",
			humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(2*bytes)))
	}
	duration, count, noun := time.Since(start).Round(time.Millisecond), view.NewTable().Len(), "records"
	if count == 1 {
		noun = "record"
	}
	return fmt.Sprintf("%d %s in %s", count, noun, duration), nil
}

func (c *checker) call(ctx context.Context, request truenas.Request, decode func(*jsontext.Decoder) error) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Upstream.Timeout)
	defer cancel()
	timing, err := c.nas.Call(ctx, request, decode)
	if errors.Is(err, jsonvalue.ErrUnexpectedKind) {
		err = truenas.NewDecodeError(err)
	}
	return timing.Duration.Round(time.Millisecond), err
}
