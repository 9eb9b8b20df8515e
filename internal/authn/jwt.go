package authn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/policy"
)

const (
	maxTokenBytes   = 128 << 10 // the limit of all request headers
	maxSubjectBytes = 512       // OIDC allows 255, and a ServiceAccount's subject has up to 339
	logoutEvent     = "http://schemas.openid.net/event/backchannel-logout"
	// tokenCacheTTL bounds how long a cached token outlives its signing key.
	tokenCacheTTL = 5 * time.Minute
)

// signatureAlgorithms has no HMAC: an issuer's keys are public.
var signatureAlgorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

func isJWT(token string) bool { return strings.Count(token, ".") == 2 }

// unverifiedToken is a JWT before its signature is checked. Its claims only select entries and keys.
type unverifiedToken struct {
	jwt.Claims
	Events any `json:"events"` // RFC 8417
	text   string
	header jose.Header
}

// parseJWT returns errors without any text of the token, because they are logged.
func parseJWT(text string) (*unverifiedToken, error) {
	if len(text) > maxTokenBytes {
		return nil, fmt.Errorf("the token is over %d bytes", maxTokenBytes)
	}
	token := &unverifiedToken{text: text}
	parsed, err := jwt.ParseSigned(text, signatureAlgorithms)
	switch {
	case err != nil || parsed.UnsafeClaimsWithoutVerification(token) != nil:
		return nil, fmt.Errorf("the token is not a JWT that is signed with one of %v", signatureAlgorithms)
	case isEventToken(parsed.Headers[0], token.Events):
		return nil, errors.New("the token is a logout token or another security event, which is no credential")
	case token.Subject == "" || len(token.Subject) > maxSubjectBytes:
		return nil, fmt.Errorf("the sub claim must have 1 to %d bytes", maxSubjectBytes)
	case token.Expiry == nil:
		return nil, errors.New("the exp claim is missing")
	case !time.Now().Before(token.Expiry.Time()):
		return nil, fmt.Errorf("the token expired at %s", token.Expiry.Time().UTC().Format(time.RFC3339))
	}
	token.header = parsed.Headers[0]
	return token, nil
}

// isEventToken recognizes the token by its typ (RFC 7515 allows any letter case, and the prefix application/),
// or by the event that OpenID Connect Back-Channel Logout requires, since typ is optional there.
func isEventToken(header jose.Header, events any) bool {
	mediaType, _ := header.ExtraHeaders[jose.HeaderType].(string)
	mediaType = strings.TrimPrefix(strings.ToLower(mediaType), "application/")
	eventsByName, _ := events.(map[string]any)
	_, hasLogoutEvent := eventsByName[logoutEvent]
	return mediaType == "logout+jwt" || mediaType == "secevent+jwt" || hasLogoutEvent
}

// authenticateJWT returns ErrInvalidToken for an invalid token.
func (index *clientIndex) authenticateJWT(ctx context.Context, text string, hash tokenHash) (*Client, error) {
	if result, isCached := index.tokenCache.getResult(hash); isCached {
		return result.client, result.claimError
	}
	token, results, err := index.evaluateJWT(ctx, text)
	if errors.Is(err, ErrIssuerUnavailable) {
		return nil, ErrIssuerUnavailable
	}
	if err != nil {
		index.log.Debug("rejected a JWT", zap.Error(err))
		return nil, ErrInvalidToken
	}
	verified := combineResults(token, results)
	index.tokenCache.addResult(hash, verified)
	index.reportMatches(results)
	if verified.claimError != nil {
		index.log.Debug("a valid JWT grants no scope",
			zap.String("issuer", token.Issuer), zap.String("subject", token.Subject), zap.Error(verified.claimError))
	}
	return verified.client, verified.claimError
}

// entryResult is what one OIDC entry makes of a token that it has verified.
type entryResult struct {
	entry      *parsedEntry
	claims     map[string]any
	scopes     []*policy.Scope
	claimError error // why scopes is empty
}

// evaluateJWT applies every unexpired entry that has the token's issuer and one of its audiences, and
// whose keys verify it. It fails if there is none.
func (index *clientIndex) evaluateJWT(ctx context.Context, text string) (*unverifiedToken, []entryResult, error) {
	token, err := parseJWT(text)
	if err != nil {
		return nil, nil, err
	}
	rejection := fmt.Errorf("no unexpired entry has issuer %.200q and audience %.200q",
		token.Issuer, strings.Join(token.Audience, ","))
	// Entries with one issuer URL have different keys if their discovery_url differs. Nil claims mean a rejection.
	claimsByIssuer := map[issuerConfig]map[string]any{}
	var results []entryResult
	var unavailableErr error
	for _, entry := range index.oidcEntries {
		rule := entry.rule
		if rule.issuer.url != normalizeIssuerURL(token.Issuer) || !token.Audience.Contains(rule.audience) || entry.isExpired() {
			continue
		}
		claims, isKnown := claimsByIssuer[rule.issuer]
		if !isKnown {
			claims, err = index.issuers[rule.issuer].verifyToken(ctx, token, rule.audience)
			if errors.Is(err, ErrIssuerUnavailable) {
				unavailableErr = err
			}
			claimsByIssuer[rule.issuer], rejection = claims, cmp.Or(err, rejection)
		}
		if claims != nil {
			scopes, claimError := rule.matchClaims(claims)
			results = append(results, entryResult{entry: entry, claims: claims, scopes: scopes, claimError: claimError})
		}
	}
	// A token that other keys have verified, and that has a scope, was not signed by the unavailable issuer.
	if unavailableErr != nil && !slices.ContainsFunc(results, func(r entryResult) bool { return len(r.scopes) > 0 }) {
		return nil, nil, unavailableErr
	}
	if len(results) == 0 {
		return nil, nil, rejection
	}
	return token, results, nil
}

// combineResults returns the client with the union of the results' scopes.
func combineResults(token *unverifiedToken, results []entryResult) verifiedToken {
	deadlines := []time.Time{token.Expiry.Time(), time.Now().Add(tokenCacheTTL)}
	var scopes []*policy.Scope
	var entryNames, causes []string
	for _, result := range results {
		scopes = append(scopes, result.scopes...)
		if result.claimError == nil {
			entryNames = append(entryNames, result.entry.rule.name)
		} else {
			causes = append(causes, result.claimError.Error())
		}
		if !result.entry.expires.IsZero() {
			deadlines = append(deadlines, result.entry.expires)
		}
	}
	verified := verifiedToken{scopeCount: len(scopes), client: &Client{
		Name:       token.Subject,
		Subject:    token.Subject,
		Entry:      strings.Join(sortDistinct(entryNames), ","),
		ShareKey:   fmt.Sprintf("oidc %q %s", token.Issuer, token.Subject),
		Scope:      policy.Union(scopes...),
		ValidUntil: slices.MinFunc(deadlines, time.Time.Compare),
	}}
	if len(scopes) == 0 {
		// Distinct causes do not reveal how many entries there are.
		verified.claimError = fmt.Errorf("%w: %s", ErrNoMatchingClaim, strings.Join(sortDistinct(causes), "; "))
	}
	return verified
}

// reportMatches skips an entry without placeholders, whose scope ListClients already has.
func (index *clientIndex) reportMatches(results []entryResult) {
	for _, result := range results {
		rule := result.entry.rule
		if !slices.ContainsFunc(slices.Concat(rule.grant.Datasets, rule.grant.Paths), placeholderSyntax.MatchString) {
			continue
		}
		for _, scope := range result.scopes {
			index.matches.addMatch(MatchedScope{Entry: rule.name, Scope: scope})
		}
	}
}

func sortDistinct(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
