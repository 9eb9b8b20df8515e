package authn

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

// minRSABits is the smallest key with which crypto/rsa verifies.
const minRSABits = 1024

var (
	errUnknownKeyID = errors.New("the issuer has no usable key with the token's kid")
	errSignature    = errors.New("the signature is invalid, or a standard claim is malformed")

	rsaAlgorithms     = []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512}
	algorithmsByCurve = map[string]jose.SignatureAlgorithm{"P-256": jose.ES256, "P-384": jose.ES384, "P-521": jose.ES512}

	// toBase64URL accepts the padding and the standard alphabet, which RFC 7518 forbids and some providers send.
	toBase64URL = strings.NewReplacer("=", "", "+", "-", "/", "_")
)

// keySet is what an issuer publishes.
type keySet struct {
	issuerURL string // the exact value of the iss claim
	keys      []jose.JSONWebKey
	dropped   []string // each unusable key, and the cause
}

// keyMembers is what verification needs of a JWK. It omits x5c, so that a certificate that crypto/x509
// rejects, such as one with a negative serial number, does not invalidate its key.
type keyMembers struct {
	KeyID      string   `json:"kid"`
	Type       string   `json:"kty"`
	Algorithm  string   `json:"alg,omitempty"`
	Use        string   `json:"use,omitempty"`
	Operations []string `json:"key_ops,omitempty"`
	Curve      string   `json:"crv,omitempty"`
	N          string   `json:"n,omitempty"`
	E          string   `json:"e,omitempty"`
	X          string   `json:"x,omitempty"`
	Y          string   `json:"y,omitempty"`
	D          string   `json:"d,omitempty"`
}

// parseKeySet drops the keys that it cannot use, as RFC 7517 says.
func parseKeySet(issuerURL string, documents []jsontext.Value) *keySet {
	set := &keySet{issuerURL: issuerURL}
	for i, document := range documents {
		var members keyMembers
		var key jose.JSONWebKey
		err := json.Unmarshal(document, &members)
		if err == nil {
			key, err = parseKey(members)
		}
		if err != nil {
			description := fmt.Sprintf("key %d (kid %.100q): %.200s", i+1, members.KeyID, escapeText(err.Error()))
			set.dropped = append(set.dropped, description)
			continue
		}
		set.keys = append(set.keys, key)
	}
	return set
}

func parseKey(members keyMembers) (key jose.JSONWebKey, err error) {
	switch {
	case members.Use != "" && members.Use != "sig":
		return key, fmt.Errorf("use is '%s', not sig", members.Use)
	case members.Operations != nil && !slices.Contains(members.Operations, "verify"):
		return key, errors.New("key_ops lacks verify")
	case members.Type == "oct" || members.D != "":
		return key, errors.New("it is a secret key, with which anyone could sign")
	}
	for _, number := range []*string{&members.N, &members.E, &members.X, &members.Y} {
		*number = toBase64URL.Replace(*number)
	}
	document, err := json.Marshal(members)
	if err != nil {
		return key, err
	}
	if err := key.UnmarshalJSON(document); err != nil {
		return key, fmt.Errorf("kty '%s': %w", members.Type, err)
	}
	if public, isRSA := key.Key.(*rsa.PublicKey); isRSA && public.N.BitLen() < minRSABits {
		return key, fmt.Errorf("it has %d bits, and the minimum is %d", public.N.BitLen(), minRSABits)
	}
	if len(listAlgorithms(key)) == 0 {
		return key, fmt.Errorf("alg '%s' is no supported signature algorithm for this key", members.Algorithm)
	}
	return key, nil
}

// listAlgorithms returns the algorithms that a key's type, curve and alg allow.
func listAlgorithms(key jose.JSONWebKey) (algorithms []jose.SignatureAlgorithm) {
	switch public := key.Key.(type) {
	case *rsa.PublicKey:
		algorithms = rsaAlgorithms
	case *ecdsa.PublicKey:
		algorithms = []jose.SignatureAlgorithm{algorithmsByCurve[public.Params().Name]}
	case ed25519.PublicKey:
		algorithms = []jose.SignatureAlgorithm{jose.EdDSA}
	}
	return slices.DeleteFunc(slices.Clone(algorithms), func(algorithm jose.SignatureAlgorithm) bool {
		return key.Algorithm != "" && key.Algorithm != string(algorithm)
	})
}

// verifyToken returns errors without any text of the token but its alg and iss, because they are logged.
func (s *keySet) verifyToken(ctx context.Context, token *unverifiedToken, audience string) (map[string]any, error) {
	candidates, err := s.selectKeys(token.header)
	if err != nil {
		return nil, err
	}
	if token.Issuer != s.issuerURL {
		return nil, fmt.Errorf("the iss claim is %q, and the discovery document has %q", token.Issuer, s.issuerURL)
	}
	// parseJWT has checked the algorithm against signatureAlgorithms.
	config := &oidc.Config{ClientID: audience, SupportedSigningAlgs: []string{token.header.Algorithm}}
	verified, err := oidc.NewVerifier(s.issuerURL, candidates, config).Verify(ctx, token.text)
	if err != nil && token.NotBefore.Time().After(time.Now()) {
		return nil, errors.New("the nbf claim is in the future; compare the clocks of the issuer and the facade")
	}
	var claims map[string]any
	if err != nil || verified.Claims(&claims) != nil {
		return nil, errSignature // err may quote the token
	}
	return claims, nil
}

// selectKeys returns the keys that have the header's kid, if it has one, and allow its alg.
func (s *keySet) selectKeys(header jose.Header) (*oidc.StaticKeySet, error) {
	var candidates oidc.StaticKeySet
	err := errUnknownKeyID
	for _, key := range s.keys {
		if header.KeyID != "" && key.KeyID != header.KeyID {
			continue
		}
		if algorithms := listAlgorithms(key); slices.Contains(algorithms, jose.SignatureAlgorithm(header.Algorithm)) {
			candidates.PublicKeys = append(candidates.PublicKeys, key.Key)
		} else {
			err = fmt.Errorf("the token's alg is %s, and its key allows only %v", header.Algorithm, algorithms)
		}
	}
	if len(candidates.PublicKeys) == 0 {
		return nil, err
	}
	return &candidates, nil
}
