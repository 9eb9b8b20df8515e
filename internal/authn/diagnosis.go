package authn

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// What this file returns is for the operator. It names entries and patterns, so no client may get it.

// maxListedValues bounds the claim values in an explanation.
const maxListedValues = 10

// IssuerStatus is the result of fetching one issuer's keys.
type IssuerStatus struct {
	URL         string
	KeyCount    int
	DroppedKeys []string // each with its cause
	Err         error    // not nil if no token of the issuer can be verified
}

// ProbeIssuers fetches the keys of each unexpired entry's issuer. The results are in file order.
func (f *File) ProbeIssuers(ctx context.Context) []IssuerStatus {
	var configs []issuerConfig
	for _, entry := range f.index.Load().oidcEntries {
		if !entry.isExpired() && !slices.Contains(configs, entry.rule.issuer) {
			configs = append(configs, entry.rule.issuer)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	statuses := make([]IssuerStatus, len(configs))
	var group sync.WaitGroup
	for i, config := range configs {
		group.Go(func() { statuses[i] = probeIssuer(ctx, config) })
	}
	group.Wait()
	return statuses
}

func probeIssuer(ctx context.Context, config issuerConfig) IssuerStatus {
	status := IssuerStatus{URL: config.url}
	if config.discoveryURL != "" {
		status.URL += " at " + config.discoveryURL
	}
	set, err := config.fetchKeys(ctx)
	if err != nil {
		status.Err = err
		return status
	}
	status.KeyCount, status.DroppedKeys = len(set.keys), set.dropped
	if len(set.keys) == 0 {
		status.Err = errNoUsableKey
	}
	return status
}

// EntryMatch is what one entry makes of a token.
type EntryMatch struct {
	Entry  string
	Scopes []*policy.Scope // one for a static token, and one for each matching claim value
	Cause  string          // why Scopes is empty
}

// ExplainToken returns a result for each entry that accepts token as valid, or else why none does.
// It disregards the anonymous entry.
func (f *File) ExplainToken(ctx context.Context, token string) ([]EntryMatch, error) {
	index := f.index.Load()
	if entry := index.byHash[sha256.Sum256([]byte(token))]; entry != nil {
		if entry.isExpired() {
			return nil, fmt.Errorf("its entry %s expired at %s", entry.client.Entry, entry.expires.Format(time.RFC3339))
		}
		return []EntryMatch{{Entry: entry.client.Entry, Scopes: []*policy.Scope{entry.client.Scope}}}, nil
	}
	if !isJWT(token) {
		return nil, errors.New("no entry has its hash, and it is not a JWT; " +
			"if it is a provider's opaque access token, send the ID token")
	}
	_, results, err := index.evaluateJWT(ctx, token)
	if err != nil {
		return nil, err
	}
	var matches []EntryMatch
	for _, result := range results {
		match := EntryMatch{Entry: result.entry.rule.name, Scopes: result.scopes, Cause: explainResult(result)}
		matches = append(matches, match)
	}
	return matches, nil
}

// explainResult adds to the client's error what the token has, and the pattern.
func explainResult(result entryResult) string {
	if result.claimError == nil {
		return ""
	}
	rule := result.entry.rule
	values, err := readClaimValues(result.claims, rule.claim)
	if err != nil {
		return fmt.Sprintf("%v; its claims are %q", err, slices.Sorted(maps.Keys(result.claims)))
	}
	if i := slices.IndexFunc(values, rule.pattern.greedy.MatchString); i >= 0 {
		return fmt.Sprintf("the value %q has the form %q, but gives an ambiguous or invalid name",
			values[i], rule.pattern.text)
	}
	return fmt.Sprintf("no value of the claim %q matches %q; it has %d, starting with %q",
		rule.claim, rule.pattern.text, len(values), values[:min(len(values), maxListedValues)])
}

// escapeText escapes the control characters of an issuer's text, which may reach a terminal.
func escapeText(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
