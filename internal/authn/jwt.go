package authn

import (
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
	maxTokenBytes   = 32 << 10 // the limit of all request headers
	maxSubjectBytes = 512      // OIDC allows 255, and a ServiceAccount's subject has up to 339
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
	case err != nil || parsed.UnsafeClaimsWithoutVerification(&token.Claims) != nil:
		return nil, fmt.Errorf("the token is not a JWT that is signed with one of %v", signatureAlgorithms)
	case token.Subject == "" || len(token.Subject) > maxSubjectBytes:
		return nil, fmt.Errorf("the sub claim must have 1 to %d bytes", maxSubjectBytes)
	case !time.Now().Before(token.Expiry.Time()):
		return nil, errors.New("the exp claim is missing or in the past")
	}
	token.header = parsed.Headers[0]
	return token, nil
}

// authenticateJWT returns ErrUnauthenticated for an invalid token.
func (index *clientIndex) authenticateJWT(ctx context.Context, text string, hash tokenHash) (*Client, error) {
	result, cached := index.tokenCache.getResult(hash)
	if !cached {
		var err error
		if result, err = index.verifyJWT(ctx, text); errors.Is(err, ErrIssuerUnavailable) {
			return nil, err
		} else if err != nil {
			index.log.Debug("rejected a JWT", zap.Error(err))
			return nil, ErrUnauthenticated
		}
		index.tokenCache.addResult(hash, result)
	}
	if result.scopeCount == 0 {
		return result.client, ErrNoMatchingClaim
	}
	return result.client, nil
}

// verifyJWT applies every unexpired entry that has the token's issuer and one of its audiences.
func (index *clientIndex) verifyJWT(ctx context.Context, text string) (result verifiedToken, err error) {
	token, err := parseJWT(text)
	if err != nil {
		return result, err
	}
	type verifierKey struct {
		issuer   issuerConfig
		audience string
	}
	claimsByVerifier := map[verifierKey]map[string]any{}
	deadlines := []time.Time{token.Expiry.Time(), time.Now().Add(tokenCacheTTL)}
	var scopes []*policy.Scope
	for _, entry := range index.oidcEntries {
		rule := entry.rule
		if rule.issuer.url != normalizeIssuerURL(token.Issuer) || !token.Audience.Contains(rule.audience) || entry.isExpired() {
			continue
		}
		key := verifierKey{rule.issuer, rule.audience}
		if claimsByVerifier[key] == nil {
			if claimsByVerifier[key], err = index.issuers[rule.issuer].verifyToken(ctx, token, rule.audience); err != nil {
				return result, err
			}
		}
		scopes = append(scopes, rule.matchClaims(claimsByVerifier[key])...)
		if !entry.expires.IsZero() {
			deadlines = append(deadlines, entry.expires)
		}
	}
	if len(claimsByVerifier) == 0 {
		return result, fmt.Errorf("no unexpired entry has issuer %.200q and audience %.200q", token.Issuer, strings.Join(token.Audience, ","))
	}
	result = verifiedToken{expires: slices.MinFunc(deadlines, time.Time.Compare), scopeCount: len(scopes)}
	if len(scopes) == 0 {
		index.log.Debug("no claim of a valid JWT matches a pattern", zap.String("issuer", token.Issuer), zap.String("subject", token.Subject))
	}
	result.client = &Client{Name: token.Subject, ShareKey: fmt.Sprintf("oidc %q %s", token.Issuer, token.Subject), Scope: policy.Union(scopes...)}
	return result, nil
}
