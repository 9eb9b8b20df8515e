package e2e

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/listener"
	"github.com/truenas-facade/truenas-facade/internal/server"
)

// In these tests client A creates the load over raw connections, and client B must be unaffected.

// rawClient sends each request on a new connection, and does not wait for the response.
type rawClient struct {
	t               *testing.T
	target          *facade
	sourceIP, token string
}

// startWithTwoTokens returns clients that share an address, as they do behind an ingress.
func startWithTwoTokens(t *testing.T, nas *fakenas.NAS, options ...option) (a rawClient, b *facade) {
	clients := "version: 1\nclients:\n"
	for _, name := range []string{"a", "b"} {
		clients += fmt.Sprintf("  - name: %s\n    token_sha256: %x\n", name, sha256.Sum256([]byte(name)))
	}
	f := startFacade(t, nas, append(options, cacheAll, withMetrics, clientsFile(writeFile(t, clients)))...)
	return rawClient{t, f, "127.0.0.1", "a"}, f.as("b")
}

// startWithTwoAddresses returns clients that have no token.
func startWithTwoAddresses(t *testing.T, nas *fakenas.NAS) (a rawClient, b *facade) {
	f := startFacade(t, nas, cacheAll, withMetrics)
	return rawClient{t, f, "127.0.0.2", ""}, f
}

type rawConn struct {
	*net.TCPConn
	t      *testing.T
	reader *bufio.Reader
}

func (c rawClient) sendText(text string) *rawConn {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(c.sourceIP)}}
	conn, err := dialer.Dial("tcp", strings.TrimPrefix(c.target.url, "http://"))
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(c.t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	_, err = io.WriteString(conn, text)
	require.NoError(c.t, err)
	return &rawConn{conn.(*net.TCPConn), c.t, bufio.NewReader(conn)}
}

func (c rawClient) formatHeader(method, path string, bodyBytes int) string {
	return fmt.Sprintf("%s %s/%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n",
		method, server.BasePath, path, c.token, bodyBytes)
}

func (c rawClient) sendRequest(method, path, body string) *rawConn {
	return c.sendText(c.formatHeader(method, path, len(body)) + body)
}

// sendListings requests the first count directories of addLoadDirectories.
func (c rawClient) sendListings(count int) (conns []*rawConn) {
	for index := range count {
		conns = append(conns, c.sendRequest("POST", listdirPath, pathBody(fmt.Sprint("/mnt/tank/d", index))))
	}
	return conns
}

// readResponse may be called from any goroutine. A failed read gives status 0, with the error as the body.
func (c *rawConn) readResponse() response {
	received, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return response{t: c.t, body: err.Error()}
	}
	defer received.Body.Close()
	body, err := io.ReadAll(received.Body)
	if err != nil {
		return response{t: c.t, body: err.Error()}
	}
	return response{t: c.t, status: received.StatusCode, header: received.Header, body: string(body)}
}

// readStatusLine leaves the rest of the response unread. A failed read gives an incomplete line.
func (c *rawConn) readStatusLine() string {
	statusLine, _ := c.reader.ReadString('\n')
	return statusLine
}

// collectResponses delivers the responses in the order of their arrival.
func collectResponses(conns []*rawConn) <-chan response {
	responses := make(chan response, len(conns))
	for _, conn := range conns {
		go func() { responses <- conn.readResponse() }()
	}
	return responses
}

func closeConns(conns []*rawConn) {
	for _, conn := range conns {
		_ = conn.Close()
	}
}

// addLoadDirectories creates /mnt/tank/d0 and so on, each with one entry of entryType.
func addLoadDirectories(nas *fakenas.NAS, count int, entryType fakenas.FileType) {
	nas.Change(func(s *fakenas.State) {
		for index := range count {
			s.Fixture.Files = append(s.Fixture.Files, fakenas.File{Path: fmt.Sprintf("/mnt/tank/d%d/entry", index), Type: entryType})
		}
	})
}

// fifoReleases have one release of each protocol on which a FIFO makes a listing hang.
var fifoReleases = []string{"24.10", "25.10"}

// requireUnaffected sends the liveness probe and a request for each default route, on new connections.
func requireUnaffected(b *facade) {
	b.t.Helper()
	b = b.with("Connection", "close")
	b.client.CloseIdleConnections()
	b.get("/healthz").requireOK()
	require.NotEmpty(b.t, b.get("pool?extra.is_upgraded=true").names())
	require.NotEmpty(b.t, b.get("pool/dataset?select=name&limit=7").names())
	require.Contains(b.t, b.listdir("/mnt/tank/media").names(), "photos")
}

func waitForRequestCount(f *facade, route string, status, expected int) {
	f.t.Helper()
	line := fmt.Sprintf("truenas_facade_requests_total{route=%q,status=\"%d\"} %d\n", route, status, expected)
	waitUntil(f.t, "the metrics have "+line, func() bool { return strings.Contains(f.scraper().get("/metrics").body, line) })
}

// maxListingsPerClient is how many listings of one client are at the NAS at once.
const maxListingsPerClient = 6

func isLoadListing(call fakenas.Call) bool {
	return call.Method == fakenas.Listdir && strings.HasPrefix(call.Path, "/mnt/tank/d")
}

func countLoadListings(nas *fakenas.NAS) (count int) {
	for _, call := range nas.CallLog().Calls {
		if isLoadListing(call) {
			count++
		}
	}
	return count
}

func waitForLoadListings(t *testing.T, nas *fakenas.NAS, expected int) {
	t.Helper()
	waitUntil(t, fmt.Sprint("the NAS has received ", expected, " listings"), func() bool { return countLoadListings(nas) >= expected })
}

func TestConnectionsAtTheLimitDoNotBlockOtherClients(t *testing.T) {
	const maxConnections = listener.MaxConnections
	for name, formatText := range map[string]func(rawClient) string{
		"silent":          func(rawClient) string { return "" },
		"idle":            func(rawClient) string { return "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n" },
		"incomplete body": func(a rawClient) string { return a.formatHeader("POST", listdirPath, 10_000) },
	} {
		t.Run(name, func(t *testing.T) {
			a, b := startWithTwoTokens(t, startNAS(t, "26", fakenas.Sample()))
			for range maxConnections {
				a.sendText(formatText(a))
			}
			requireUnaffected(b) // connections are accepted in order, so all of A's precede B's
			b.waitForLog("closed a connection at the limit")
		})
	}
}

func TestHungListingsDoNotBlockOtherClients(t *testing.T) {
	forReleases(t, fifoReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		addLoadDirectories(nas, 20, fakenas.FIFO)
		a, b := startWithTwoTokens(t, nas)
		responses := collectResponses(a.sendListings(20))
		waitForLoadListings(t, nas, maxListingsPerClient)
		requireUnaffected(b)
		require.Empty(t, responses)
		require.Equal(t, maxListingsPerClient, countLoadListings(nas))
	})
}

func TestHungListingIsNotResentAndDoesNotDropTheCache(t *testing.T) {
	forReleases(t, fifoReleases, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		// These exceed the 10 calls that one JSON-RPC connection runs, so the facade must replace it.
		const hungCount = 2 * maxListingsPerClient
		addLoadDirectories(nas, hungCount, fakenas.FIFO)
		a, b := startWithTwoTokens(t, nas, func(s *app.Settings) { s.Timeout = 3 * time.Second })
		b.waitForStatus("pool/dataset", 200)
		for _, count := range []int{maxListingsPerClient, hungCount, hungCount} {
			for _, conn := range a.sendListings(count) {
				conn.readResponse().requireError(504, "TrueNAS")
			}
			require.Equal(t, count, countLoadListings(nas))
		}
		requireUnaffected(b)
		b.get("/readyz").requireOK()
		require.Equal(t, 1, countDatasetCalls(nas))
	})
}

func TestCostlyQueriesDoNotBlockOtherClients(t *testing.T) {
	t.Parallel()
	fixture := fakenas.Sample()
	for index := range 2000 {
		fixture.Files = append(fixture.Files, fakenas.File{Path: fmt.Sprintf("/mnt/tank/d0/%0250d", index), Type: fakenas.Regular})
	}
	nas := startNAS(t, "26", fixture)
	a, b := startWithTwoTokens(t, nas)
	// The listing is blocked until A's requests have been sent, so that they compete for the build slots at once.
	releaseListing := blockCalls(t, nas, isLoadListing)
	const requestCount = 26
	var conns []*rawConn
	for index := range requestCount {
		body := fmt.Sprintf(`{"path":"/mnt/tank/d0","query-filters":[["name","~","(?:.*){330}z"]],"query-options":{"limit":%d}}`, 1+index)
		conns = append(conns, a.sendRequest("POST", listdirPath, body))
	}
	responses := collectResponses(conns)
	waitForLoadListings(t, nas, 1)
	releaseListing()
	b.listdir("/mnt/tank/d0").requireOK()
	requireUnaffected(b)
	require.Less(t, len(responses), requestCount/2, "B's responses precede most of A's")

	closeConns(conns)
	waitUntil(t, "A's requests are cancelled", func() bool { return strings.Contains(b.accessLog.String(), `HTTP/1.1" 499 `) })
}

// startWithSlowReaders has A begin readerCount responses of 29 MB and read none of them. They have
// up to three different bodies, which exceed its share of the memory.
// The result checks that B still gets a response of 2.9 MB.
func startWithSlowReaders(t *testing.T, readerCount int) (a rawClient, requireLargeResponse func()) {
	// A flat list repeats each subtree, so a chain of 10 datasets with 528 KB each takes 29 MB.
	fixture := fakenas.Generate(10, 1, 1)
	for index := range fixture.Datasets {
		fixture.Datasets[index].UserProperties = map[string]string{"managedby": strings.Repeat("x", 176_000)}
	}
	a, b := startWithTwoAddresses(t, startNAS(t, "26", fixture))
	for index := range readerCount {
		require.Contains(t, a.sendRequest("GET", fmt.Sprint("pool/dataset?limit=", 100+index%3), "").readStatusLine(), " 200 ")
	}
	return a, func() {
		b.get("/healthz").requireOK()
		require.Greater(t, len(b.get("pool/dataset?name="+url.QueryEscape(fixture.Datasets[4].Name)).requireOK().body), 2_900_000)
	}
}

func TestSlowReadersDoNotBlockOtherClients(t *testing.T) {
	t.Parallel()
	_, requireLargeResponse := startWithSlowReaders(t, 10)
	requireLargeResponse()
}

func TestSlowReadersPastTheMemoryShareGet503(t *testing.T) {
	t.Parallel()
	// Two bodies take most of A's share. Further responses are streamed until the rest is taken too.
	a, requireLargeResponse := startWithSlowReaders(t, 2)
	const readerCount = 80
	statusLines := make(chan string, readerCount)
	for range readerCount {
		conn := a.sendRequest("GET", "pool/dataset", "")
		go func() { statusLines <- conn.readStatusLine() }()
	}
	for index := 1; !strings.Contains(<-statusLines, " 503 "); index++ {
		require.Less(t, index, readerCount, "no slow reader got 503")
	}
	requireLargeResponse()
}

func TestOversizedListingFailsOnlyItsOwnRequest(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		nas.Change(func(s *fakenas.State) {
			s.Fixture.Files = append(s.Fixture.Files, fakenas.File{Path: "/mnt/tank/d0", Type: fakenas.Directory, GeneratedFileCount: 10_000})
		})
		a, b := startWithTwoTokens(t, nas, func(s *app.Settings) { s.MaxReply = "256KiB" })
		b.waitForStatus("pool/dataset", 200)

		// B's calls are in flight while the oversized response arrives.
		releaseCalls := blockCalls(t, nas, func(call fakenas.Call) bool {
			return isDatasetCall(call) || call.Method == fakenas.Listdir && !isLoadListing(call)
		})
		rawB := rawClient{t, b, a.sourceIP, "b"}
		inFlight := []*rawConn{rawB.sendRequest("GET", "pool/dataset?extra.snapshots_count=true", ""), rawB.sendRequest("POST", listdirPath, pathBody("/mnt/tank"))}
		waitUntil(t, "B's calls are at the NAS", func() bool { return countDatasetCalls(nas) == 2 && nas.CallLog().Count[fakenas.Listdir] == 1 })
		for range 2 {
			a.sendListings(1)[0].readResponse().requireError(422, "--truenas.max-reply")
		}
		releaseCalls()
		for _, conn := range inFlight {
			conn.readResponse().requireOK()
		}
		requireUnaffected(b)
		require.Equal(t, 1, countLoadListings(nas))
		require.Equal(t, 2, countDatasetCalls(nas))
	})
}

func TestBurstOfListingsQueuesAndDoesNotBlockOtherClients(t *testing.T) {
	forReleases(t, bothProtocols, func(t *testing.T, nas *fakenas.NAS, _ fakenas.Release) {
		const burstSize = 300
		addLoadDirectories(nas, burstSize, fakenas.Regular)
		a, b := startWithTwoAddresses(t, nas)
		releaseCalls := blockCalls(t, nas, isLoadListing)
		responses := collectResponses(a.sendListings(burstSize))
		waitForLoadListings(t, nas, maxListingsPerClient)
		requireUnaffected(b)
		require.Empty(t, responses)
		require.Equal(t, maxListingsPerClient, countLoadListings(nas))

		releaseCalls()
		for range burstSize {
			require.Equal(t, []string{"entry"}, (<-responses).names())
		}
	})
}

func TestClientPastItsShareOfTheQueueGets429(t *testing.T) {
	t.Parallel()
	const queueShare, excessCount = 768 + 256, 10 // admitted and waiting
	nas := startNAS(t, "26", fakenas.Sample())
	addLoadDirectories(nas, 1, fakenas.Regular)
	a, b := startWithTwoTokens(t, nas)
	releaseCalls := blockCalls(t, nas, isLoadListing)
	var conns []*rawConn
	for range queueShare + excessCount {
		conns = append(conns, a.sendListings(1)...)
	}
	responses := collectResponses(conns)
	for range excessCount {
		rejected := <-responses
		rejected.requireError(429, "share")
		require.Equal(t, "1", rejected.header.Get("Retry-After"))
	}
	requireUnaffected(b)

	releaseCalls()
	for range queueShare {
		(<-responses).requireOK()
	}
	waitForRequestCount(b, listdirPath, 429, excessCount)
	require.Equal(t, 1, countLoadListings(nas))
}

func TestListingsAreCancelledWhenAllTheirClientsHaveLeft(t *testing.T) {
	t.Parallel()
	const listingCount = 20
	nas := startNAS(t, "26", fakenas.Sample())
	addLoadDirectories(nas, listingCount, fakenas.Regular)
	a, b := startWithTwoTokens(t, nas)
	releaseCalls := blockCalls(t, nas, isLoadListing)
	remaining := a.sendListings(1)[0]
	waitForLoadListings(t, nas, 1)
	leaving := a.sendListings(listingCount)
	waitForLoadListings(t, nas, maxListingsPerClient)
	closeConns(leaving)
	waitForRequestCount(b, listdirPath, 499, listingCount)

	releaseCalls()
	require.Equal(t, []string{"entry"}, remaining.readResponse().names())
	// A client's queue is FIFO, so any listing that was not cancelled would precede this one.
	a.sendRequest("POST", listdirPath, pathBody("/mnt/tank")).readResponse().requireOK()
	require.Equal(t, maxListingsPerClient, countLoadListings(nas))
}
