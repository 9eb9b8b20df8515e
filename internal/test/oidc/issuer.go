// Package oidc has an OIDC issuer for Go tests. The Node.js files beside it test the facade with
// a real provider, oauth2-proxy and kube-apiserver; .ci/oidc runs them.
package oidc

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json/v2"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
)

// Audience is the default aud claim.
const Audience = "kubeapps"

// Claims overrides a token's default claims. A nil value removes a claim.
type Claims = map[string]any

// Signer signs the tokens of one issuer URL, without a server.
type Signer struct {
	URL string
	t   testing.TB
	key atomic.Pointer[jose.JSONWebKey]
}

// NewSigner returns a signer with a new key.
func NewSigner(t testing.TB, issuerURL string) *Signer {
	s := &Signer{URL: issuerURL, t: t}
	s.RotateKey()
	return s
}

// RotateKey replaces the key and its ID.
func (s *Signer) RotateKey() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(s.t, err)
	s.key.Store(&jose.JSONWebKey{Key: key, KeyID: rand.Text()})
}

// PublicKey returns the current key as an issuer publishes it.
func (s *Signer) PublicKey() jose.JSONWebKey { return s.key.Load().Public() }

// SignToken returns a token for the subject alice and Audience that is valid for an hour.
func (s *Signer) SignToken(overrides Claims) string {
	return s.SignWithKey(jose.SigningKey{Algorithm: jose.ES256, Key: s.key.Load()}, nil, overrides)
}

// SignTypedToken is SignToken with a typ header.
func (s *Signer) SignTypedToken(mediaType string, overrides Claims) string {
	options := new(jose.SignerOptions).WithType(jose.ContentType(mediaType))
	return s.SignWithKey(jose.SigningKey{Algorithm: jose.ES256, Key: s.key.Load()}, options, overrides)
}

// SignWithKey is SignToken with another key.
func (s *Signer) SignWithKey(key jose.SigningKey, options *jose.SignerOptions, overrides Claims) string {
	claims := Claims{"iss": s.URL, "aud": Audience, "sub": "alice", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, overrides)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(key, options)
	require.NoError(s.t, err)
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	require.NoError(s.t, err)
	return token
}

// Issuer serves a signer's discovery document and keys over HTTPS on loopback.
type Issuer struct {
	*Signer
	CAFile       string
	RequestCount atomic.Int64
	override     atomic.Pointer[http.ServeMux]
}

// StartIssuer starts an issuer that stops with the test.
func StartIssuer(t testing.TB) *Issuer {
	issuer := &Issuer{CAFile: filepath.Join(t.TempDir(), "ca.pem")}
	issuer.SetHandler("/", nil)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		issuer.RequestCount.Add(1)
		issuer.override.Load().ServeHTTP(w, r)
	}))
	issuer.Signer = NewSigner(t, "https://"+server.Listener.Addr().String())
	server.StartTLS()
	t.Cleanup(server.Close)
	require.NoError(t, os.WriteFile(issuer.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return issuer
}

// SetHandler serves the http.ServeMux pattern with handler, in place of any earlier override. A nil
// handler restores the normal responses. The keys are at /keys.
func (i *Issuer) SetHandler(pattern string, handler http.HandlerFunc) {
	mux := http.NewServeMux()
	if handler != nil {
		mux.Handle(pattern, handler)
	}
	if handler == nil || pattern != "/" {
		mux.HandleFunc("/", i.serveDocument)
	}
	i.override.Store(mux)
}

// PublishKeys serves keys, which may be any JSON values, in place of the signer's key.
func (i *Issuer) PublishKeys(keys ...any) {
	i.SetHandler("/keys", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.MarshalWrite(w, map[string]any{"keys": keys})
	})
}

func (i *Issuer) serveDocument(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		_ = json.MarshalWrite(w, map[string]string{"issuer": i.URL, "jwks_uri": "https://" + r.Host + "/keys"})
	case "/keys":
		_ = json.MarshalWrite(w, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.PublicKey()}})
	default:
		http.NotFound(w, r)
	}
}
