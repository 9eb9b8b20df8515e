package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
	"github.com/truenas-facade/truenas-facade/internal/listener"
	"github.com/truenas-facade/truenas-facade/internal/server"
)

// These workloads hold connections and WebSockets open.

const (
	// excessConnectionCount is how far a client exceeds the connection limit, so that evictions never end.
	excessConnectionCount = 64
	reconnectionDelay     = 100 * time.Millisecond

	maxBodyBytes = 64 << 10 // of a request, and of a WebSocket message
	// The limits of one client, as docs/jsonrpc.md states them. Two clients reach the instance's.
	maxClientSockets, maxClientAnonymousSockets, maxClientCalls = 256, 224, 512
)

func holdSilentConnections(c *loadClient) {
	c.holdConnections(listener.MaxConnections+excessConnectionCount, "")
}

func holdIdleConnections(c *loadClient) {
	c.holdConnections(listener.MaxConnections+excessConnectionCount, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
}

func holdIncompleteBodies(c *loadClient) {
	c.holdConnections(listener.MaxConnections+excessConnectionCount, c.formatIncompleteRequest(0, 10_000))
}

// holdLargeHeaders leaves the flood its connections. The facade keeps each parsed header while it waits for the body.
func holdLargeHeaders(c *loadClient) {
	const otherHeaderBytes = 1 << 10
	text := c.formatIncompleteRequest(listener.MaxHeaderBytes-otherHeaderBytes, maxBodyBytes)
	c.holdConnections(listener.MaxConnections-floodConnectionCount, text)
}

// formatIncompleteRequest returns a listing request without the last byte of its body.
func (c *loadClient) formatIncompleteRequest(cookieBytes, bodyBytes int) string {
	const format = "POST %s/%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n" +
		"Cookie: a=%s\r\nContent-Length: %d\r\n\r\n%s"
	cookie, body := strings.Repeat("x", cookieBytes), strings.Repeat(" ", bodyBytes-1)
	return fmt.Sprintf(format, server.BasePath, listdirPath, c.target.tokens[c.index], cookie, bodyBytes, body)
}

// holdConnections sends text on each connection, and replaces those that the facade closes before the deadline.
func (c *loadClient) holdConnections(count int, text string) {
	ctx, cancel := c.withDeadline()
	defer cancel()
	runConcurrently(make([]struct{}, scaleInput(count)), func(int, struct{}) {
		for ; ctx.Err() == nil; time.Sleep(reconnectionDelay) {
			c.outcomes.add(c.holdConnection(ctx, text))
		}
	})
}

func (c *loadClient) holdConnection(ctx context.Context, text string) (outcome string) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.target.address)
	if err != nil {
		return "not connected"
	}
	defer conn.Close()
	check(conn.SetDeadline(c.deadline))
	if _, err := io.WriteString(conn, text); err == nil {
		discardBody(conn)
	}
	if time.Now().Before(c.deadline) {
		return "closed"
	}
	return "held"
}

// holdSockets opens all the WebSockets that one client may have. The duration counts from the last one.
func holdSockets(c *loadClient) {
	duration := time.Until(c.deadline)
	sockets := make([]socket, scaleInput(maxClientSockets))
	for index := range sockets {
		sockets[index] = c.target.logIn(c.index, c.index)
		sockets[index].subscribeToDatasets()
		c.outcomes.add("subscribed")
	}
	anonymousSockets := make([]socket, scaleInput(maxClientAnonymousSockets))
	for index := range anonymousSockets {
		anonymousSockets[index] = must(c.target.dialSocket(context.Background(), c.index))
		c.outcomes.add("not logged in")
	}
	ctx, cancel := context.WithTimeout(context.Background(), duration)
	defer cancel()
	var tasks taskGroup
	for index, s := range sockets {
		tasks.start(func() {
			// Each call has the full list built under another key, and its response is never read.
			for callIndex := index; callIndex < scaleInput(maxClientCalls); callIndex += len(sockets) {
				params := fmt.Sprintf(`[[],{"limit":%d}]`, mediumTree.datasetCount+c.index*maxClientCalls+callIndex)
				_ = s.Write(ctx, websocket.MessageText, formatCall(fakenas.DatasetQuery, params)) // it fails past the duration
			}
			s.sendIncompleteMessage(ctx)
		})
	}
	for _, s := range anonymousSockets {
		tasks.start(func() { s.sendIncompleteMessage(ctx) })
	}
	tasks.wait()
	<-ctx.Done()
}

// sendIncompleteMessage sends the first frame of a message of the largest size. It fails only once ctx has ended.
func (s socket) sendIncompleteMessage(ctx context.Context) {
	if writer, err := s.Writer(ctx, websocket.MessageText); err == nil {
		_, _ = io.WriteString(writer, strings.Repeat(" ", maxBodyBytes-1))
	}
}
