package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	unreadDirectory      = "/mnt/tank/unread"
	floodConnectionCount = 16
)

var largeDirectories = []string{"/mnt/tank/d0", "/mnt/tank/d1", "/mnt/tank/d2", "/mnt/tank/d3", "/mnt/tank/d4", "/mnt/tank/d5"}

// workload is what one client does in a memory or fairness scenario.
type workload func(*loadClient)

type loadClient struct {
	target   *benchmarkTarget
	index    int
	deadline time.Time
	outcomes *outcomeCounts
}

// withDeadline returns a context that cancels the requests in progress at the deadline.
func (c *loadClient) withDeadline() (context.Context, context.CancelFunc) {
	return context.WithDeadline(context.Background(), c.deadline)
}

func sendLargeListings(c *loadClient) {
	runConcurrently(largeDirectories, func(_ int, directory string) {
		c.send(context.Background(), newListing(directory, `"limit":10`), discardBody)
	})
}

// holdUnreadListings waits for each response's header, however long it takes, and then reads nothing.
func holdUnreadListings(c *loadClient) {
	runConcurrently(make([]struct{}, 3), func(index int, _ struct{}) {
		c.send(context.Background(), newListing(unreadDirectory, newAliasSelection(index)), func(io.Reader) {
			time.Sleep(max(time.Until(c.deadline), selectByMode(0, 3*time.Second, 10*time.Second)))
		})
	})
}

// readSlowly reads 40 kB/s on each connection, until the deadline.
func readSlowly(c *loadClient) {
	ctx, cancel := c.withDeadline()
	defer cancel()
	runConcurrently(make([]struct{}, 95), func(index int, _ struct{}) {
		r := request{path: datasetList.path, body: `{"query-options":{"limit":2000,` + newAliasSelection(index) + `}}`}
		c.send(ctx, r, func(body io.Reader) {
			for err := error(nil); err == nil && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
				_, err = io.CopyN(io.Discard, body, 4000)
			}
		})
	})
}

// sendDistinctQueries requests pages of 1 to 500 datasets, none twice. It continues past the deadline
// until it has sent enough of them to overflow the largest cache that a scenario sets.
func sendDistinctQueries(c *loadClient) {
	minQueryCount := selectByMode[int64](20, 600, 600)
	var queryCount atomic.Int64
	runConcurrently(make([]struct{}, floodConnectionCount), func(int, struct{}) {
		for number := queryCount.Add(1); number <= minQueryCount || time.Now().Before(c.deadline); number = queryCount.Add(1) {
			path := fmt.Sprintf("pool/dataset?extra.retrieve_children=false&used.parsed__gt=%d&limit=%d", 2*number+int64(c.index), 1+number*97%500)
			c.send(context.Background(), request{path: path}, discardBody)
		}
	})
}

// newAliasSelection selects name under 64 aliases of 200 bytes. Each index gives another response.
func newAliasSelection(index int) (queryOption string) {
	pairs := make([]string, 64)
	for aliasIndex := range pairs {
		pairs[aliasIndex] = fmt.Sprintf(`["name","a%0199d"]`, index*len(pairs)+aliasIndex)
	}
	return `"select":[` + strings.Join(pairs, ",") + `]`
}

func discardBody(body io.Reader) { _, _ = io.Copy(io.Discard, body) }

// send counts the response's status, and passes the body of a success to readBody.
func (c *loadClient) send(ctx context.Context, r request, readBody func(io.Reader)) {
	r.clientIndex = c.index
	httpResponse, err := httpClient.Do(c.target.newHTTPRequest(ctx, r))
	if err != nil {
		if ctx.Err() == nil {
			c.outcomes.add("reset")
		} else {
			c.outcomes.add("still queued")
		}
		return
	}
	defer httpResponse.Body.Close()
	c.outcomes.add(strconv.Itoa(httpResponse.StatusCode))
	switch httpResponse.StatusCode {
	case http.StatusOK:
		readBody(httpResponse.Body)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		time.Sleep(100 * time.Millisecond)
	default:
		// A query timeout is a result of the load. Any other error means that the workload is wrong.
		if body, err := io.ReadAll(httpResponse.Body); err == nil && !strings.Contains(string(body), "query timeout") {
			panic(fmt.Errorf("%s returned %d for %v: %s", c.target.name, httpResponse.StatusCode, r, body))
		}
	}
}

// outcomeCounts is safe for concurrent use.
type outcomeCounts struct {
	mutex  sync.Mutex
	counts map[string]int
}

func (o *outcomeCounts) add(outcome string) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.counts == nil {
		o.counts = map[string]int{}
	}
	o.counts[outcome]++
}

func (o *outcomeCounts) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	var texts []string
	for _, outcome := range slices.Sorted(maps.Keys(o.counts)) {
		texts = append(texts, formatCount(o.counts[outcome])+" × "+outcome)
	}
	return strings.Join(texts, ", ")
}
