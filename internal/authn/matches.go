package authn

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/truenas-facade/truenas-facade/internal/policy"
)

const (
	maxQueuedMatches   = 256
	maxReportedMatches = 16384
)

// MatchedScope is the scope that one claim value gets from an OIDC entry with placeholders.
type MatchedScope struct {
	Entry string // the entry's name
	Scope *policy.Scope
}

// matchQueue reports each MatchedScope once, as long as it is among the last maxReportedMatches.
type matchQueue struct {
	pending  chan MatchedScope
	reported *lru.Cache[[2]string, struct{}] // by entry name and scope ID
}

func newMatchQueue() *matchQueue {
	reported, _ := lru.New[[2]string, struct{}](maxReportedMatches) // it fails only for a size below 1
	return &matchQueue{pending: make(chan MatchedScope, maxQueuedMatches), reported: reported}
}

// addMatch never blocks. If the queue is full, the next token that matches the scope reports it.
func (q *matchQueue) addMatch(match MatchedScope) {
	key := [2]string{match.Entry, match.Scope.ID()}
	if isReported, _ := q.reported.ContainsOrAdd(key, struct{}{}); isReported {
		return
	}
	select {
	case q.pending <- match:
	default:
		q.reported.Remove(key)
	}
}
