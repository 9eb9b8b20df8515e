package jsonrpc

import "time"

// The limits, as docs/jsonrpc.md states them. A client is a token, an OIDC subject, or else an address.
const (
	// An upgraded connection no longer counts toward the listener's limit. Sockets without a login have
	// their own limit, so that they cannot displace the others. With an incomplete message, a socket takes
	// about 100 kB, so the totals are part of the memory limit.
	maxSockets, maxClientSockets                   = 512, 256
	maxAnonymousSockets, maxClientAnonymousSockets = 448, 224

	// These count the calls that can wait for the NAS. 20 is TrueNAS's limit, which its clients observe.
	maxCalls, maxClientCalls, maxSocketCalls = 1024, 512, 20
	// A call holds several copies of its message, so it counts once more toward the first two for each of these.
	callUnitBytes = 2 << 10

	maxMessageBytes   = 64 << 10 // as on TrueNAS
	maxIDBytes        = 256
	maxUserAgentBytes = 256 // in the access log
	maxSubscriptions  = 100 // of one socket

	// maxUnreadEvents is the backlog at which further events close a socket. While all sockets together
	// hold over maxTotalUnreadEvents, any backlog does.
	maxUnreadEvents, maxTotalUnreadEvents = 5000, 50000

	loginTimeout = 30 * time.Second
	writeTimeout = 30 * time.Second // for one frame
)
