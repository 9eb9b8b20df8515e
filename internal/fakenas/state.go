package fakenas

import (
	"slices"
	"time"
)

// The default API key, and its user.
const (
	Key  = "1-SimulatedKeySimulatedKeySimulatedKeySimulatedKeySimulatedKey0000"
	User = "facade"
)

// State is everything about a NAS that can be changed while it runs.
type State struct {
	Release Release
	Fixture Fixture
	Latency Latency

	// ClockOffset is how far the NAS's clock is ahead. It applies to later file changes and to the Date header.
	ClockOffset time.Duration
	// BusyDirectories get a new mtime and ctime before every stat and listdir call.
	BusyDirectories []string

	Fault          Fault
	FaultMethods   []string // the methods that Fault affects; empty means all. Starting and Mute ignore it.
	RemovedMethods []string // methods that do not exist over JSON-RPC, such as a login method
	// DelayPongs stops every WebSocket's reader while a call runs, as TrueNAS's event loop does while it
	// validates a result. Pings and further requests wait. Filesystem calls do not have this effect.
	DelayPongs bool

	// Key is the valid key. Empty means deleted. Sessions that are logged in outlive their key.
	Key string
	// OtherKeys are valid too, and belong to the same user.
	OtherKeys []string

	// The key's rights. REST reads them for each request; a JSON-RPC session keeps those of its login.
	Roles       []string // from 25.04; nil means READONLY_ADMIN
	Allowlist   []string // 22.12 to 24.10, such as "GET /pool" or "GET /pool/id/*"; nil allows everything
	FullAdmin   bool     // adds FULL_ADMIN to Roles
	Denied      []string // methods, and their events, that are forbidden on every release
	NoSubscribe bool     // forbids every subscription

	// OnCall runs after a call has computed its result and before it sends it. It may be nil.
	OnCall func(Call)
	// OnListdirStep runs inside a listdir call, and may change the filesystem. It may be nil.
	OnListdirStep func(Call, ListdirStep)
}

// Fault is a failure mode of calls.
type Fault string

// The faults.
const (
	Hang     Fault = "hangs"
	Truncate Fault = "truncates"
	HTML     Fault = "returns HTML"
	Endless  Fault = "sends an endless response"
	Crash    Fault = "raises an exception"
	Starting Fault = "returns 502"
	Mute     Fault = "stops responding" // JSON-RPC only: the socket stays open, and sends no response and no pong
)

func (s State) listKeys() []string {
	return slices.DeleteFunc(append([]string{s.Key}, s.OtherKeys...), func(key string) bool { return key == "" })
}

func (s *State) revokeKey(key string) {
	if s.Key == key {
		s.Key = ""
	}
	s.OtherKeys = slices.DeleteFunc(slices.Clone(s.OtherKeys), func(other string) bool { return other == key })
}

func (s State) selectFault(method string) Fault {
	if len(s.FaultMethods) > 0 && !slices.Contains(s.FaultMethods, method) {
		return ""
	}
	return s.Fault
}

// Change alters the state, and sends no event. change must not call a method of n.
// Files that it leaves as they are keep their inodes and timestamps.
func (n *NAS) Change(change func(*State)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.storage.mutate(func() {
		state := n.state
		for _, list := range []*[]string{
			&state.FaultMethods, &state.RemovedMethods, &state.Roles, &state.Allowlist, &state.Denied,
			&state.BusyDirectories, &state.OtherKeys,
		} {
			*list = slices.Clone(*list) // running calls may read the original
		}
		state.Fixture = n.storage.fixture.clone()
		change(&state)
		n.storage.files.setClockOffset(state.ClockOffset)
		n.storage.replaceFixture(state.Release, state.Fixture)
		state.Fixture = Fixture{}
		n.state = state
	})
}

// SetLatency changes only the latency. Unlike Change, it keeps the encoded results cached.
func (n *NAS) SetLatency(latency Latency) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.state.Latency = latency
}

func (n *NAS) currentState() State {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.state
}
