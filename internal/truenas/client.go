// Package truenas calls methods and subscribes to events on a NAS, over REST or JSON-RPC. It alone
// holds the API key, and it knows no resource.
package truenas

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-resty/resty/v2"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// maxConcurrentCalls is the number of calls that TrueNAS runs at once on one JSON-RPC connection.
const maxConcurrentCalls = 10

// Config configures a Client.
type Config struct {
	URL              *url.URL
	Key              *Key
	User             string // selects auth.login_ex
	API              Protocol
	TLS              *tls.Config
	Timeout          time.Duration
	MaxResponseBytes int
	Log              *zap.Logger
	// ProbeRequests are cheap, non-isolated requests that need authentication. The first that the key
	// may make decides Health after a timeout, and verifies the key over REST.
	ProbeRequests []Request

	PingInterval      time.Duration // between WebSocket pings; 5s if zero
	AuthRetryInterval time.Duration // the least time between logins after a refused key or a missing role; 15s if zero
	KeyCheckInterval  time.Duration // between verifications of the key; 10m if zero

	// OnKeyRefused runs when TrueNAS starts to refuse the key. It may be nil.
	OnKeyRefused func()
	// OnCall runs after each call, with the result of MetricLabel as kind, which is empty on
	// success. It may be nil.
	OnCall func(method string, kind ErrorKind, duration time.Duration)

	dialContext func(ctx context.Context, network, address string) (net.Conn, error) // set by tests
}

// Client is safe for concurrent use.
type Client struct {
	config       Config
	http         *resty.Client
	loginLimiter *rate.Limiter
	primary      *connector // carries events and all methods that are not isolated
	isolated     *connector
	bulk         *connector // isolated calls with Request.IsBulk
	events       dispatcher
	keyFile      keyFileState

	ctx            context.Context // cancelled by Close
	cancel         context.CancelCauseFunc
	workers        sync.WaitGroup
	keyLoopOnce    sync.Once
	probeRequests  chan struct{} // wakes runHealthProbeLoop
	reloadRequests chan struct{} // wakes runKeyLoop

	lastRoles        atomic.Pointer[[]string]  // of the last login
	roleMissingSince atomic.Pointer[time.Time] // nil if nothing was forbidden since the roles last changed
	isConnectionLost atomic.Bool
	connectionEpoch  atomic.Uint64

	mu           sync.Mutex
	release      Release
	health       *Error    // nil while the NAS accepts the key
	keyRefusedAt time.Time // when OnKeyRefused ran; zero once the NAS accepts the key again
}

// New returns a client, which must be closed. It connects on the first call.
func New(config Config) *Client {
	config.PingInterval = cmp.Or(config.PingInterval, 5*time.Second)
	config.AuthRetryInterval = cmp.Or(config.AuthRetryInterval, 15*time.Second)
	config.KeyCheckInterval = cmp.Or(config.KeyCheckInterval, 10*time.Minute)
	// No proxy from the environment, no cookies and no redirects: the key goes to the NAS alone.
	httpClient := &http.Client{
		Transport: &http.Transport{
			DialContext: config.dialContext, TLSClientConfig: config.TLS, TLSHandshakeTimeout: config.Timeout,
			MaxIdleConnsPerHost: 2 * maxConcurrentCalls, IdleConnTimeout: 50 * time.Second,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	c := &Client{
		config: config,
		http: resty.NewWithClient(httpClient).SetBaseURL(config.URL.String()).SetLogger(zap.NewNop().Sugar()).
			SetAllowGetMethodPayload(true).SetDoNotParseResponse(true).SetHeader("User-Agent", "truenas-facade"),
		loginLimiter:   rate.NewLimiter(rate.Every(5*time.Second), 6), // at most 18 a minute; TrueNAS allows 20
		keyFile:        keyFileState{lock: semaphore.NewWeighted(1)},
		reloadRequests: make(chan struct{}, 1),
		probeRequests:  make(chan struct{}, 1),
		health:         errNoResponseYet,
	}
	c.primary = &connector{client: c}
	c.isolated = &connector{client: c, slots: semaphore.NewWeighted(maxConcurrentCalls)}
	c.bulk = &connector{client: c, slots: semaphore.NewWeighted(maxConcurrentCalls)}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.workers.Go(c.runHealthProbeLoop)
	return c
}

// Close ends all calls and connections, and waits for the client's goroutines.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel(errClosed)
	c.mu.Unlock()
	c.workers.Wait()
	c.http.GetClient().CloseIdleConnections()
}

func (c *Client) listConnectors() []*connector { return []*connector{c.primary, c.isolated, c.bulk} }

// notify sends on a channel with a capacity of one, unless a notification is pending.
func notify(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// startWorker runs work in a goroutine that Close waits for. It returns false after Close.
func (c *Client) startWorker(work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.workers.Go(work)
	return true
}

// sleep returns true after duration, or false as soon as the client is closed.
func (c *Client) sleep(duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-c.ctx.Done():
		return false
	}
}
