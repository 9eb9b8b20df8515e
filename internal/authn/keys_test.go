package authn

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json/v2"
	"maps"
	"math/big"
	"net/http"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

// createNegativeSerialCertificate patches the DER, because crypto/x509 refuses to create one.
func createNegativeSerialCertificate(t *testing.T, key *rsa.PrivateKey) []byte {
	template := &x509.Certificate{SerialNumber: big.NewInt(0x7abcdef1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	certificate = bytes.Replace(certificate, []byte{0x7a, 0xbc, 0xde, 0xf1}, []byte{0x8a, 0xbc, 0xde, 0xf1}, 1)
	_, err = x509.ParseCertificate(certificate)
	require.ErrorContains(t, err, "negative serial number")
	return certificate
}

func TestKeyIsUsedOnlyAsItsMembersAllow(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	issuer, modulus := oidc.StartIssuer(t), key.N.Bytes()
	type members = map[string]any
	for name, test := range map[string]struct {
		members   members
		algorithm jose.SignatureAlgorithm
		logged    string // empty if the token is valid
	}{
		"no restriction":         {nil, jose.PS256, ""},
		"all restrictions":       {members{"alg": "RS256", "use": "sig", "key_ops": []string{"verify"}}, jose.RS256, ""},
		"negative serial number": {members{"x5c": [][]byte{createNegativeSerialCertificate(t, key)}}, jose.RS256, ""},
		"malformed thumbprint":   {members{"x5t": "=="}, jose.RS256, ""},
		"padded modulus":         {members{"n": base64.URLEncoding.EncodeToString(modulus)}, jose.RS256, ""},
		"standard base64":        {members{"n": base64.StdEncoding.EncodeToString(modulus)}, jose.RS256, ""},
		"other alg":              {members{"alg": "RS256"}, jose.PS256, "the token's alg is PS256, and its key allows only [RS256]"},
		"encryption alg":         {members{"alg": "RSA-OAEP"}, jose.RS256, `key 1 (kid "main"): alg 'RSA-OAEP'`},
		"alg of another type":    {members{"alg": "ES256"}, jose.RS256, `key 1 (kid "main"): alg 'ES256'`},
		"encryption use":         {members{"use": "enc"}, jose.RS256, `key 1 (kid "main"): use is 'enc'`},
		"unknown use":            {members{"use": "\x1b[2J"}, jose.RS256, `use is '\x1b[2J'`},
		"other key_ops":          {members{"key_ops": []string{"encrypt"}}, jose.RS256, "key_ops lacks verify"},
		"empty key_ops":          {members{"key_ops": []string{}}, jose.RS256, "key_ops lacks verify"},
		"key_ops is no list":     {members{"key_ops": "encrypt"}, jose.RS256, "/key_ops"},
		"private key":            {members{"d": key.D.Bytes()}, jose.RS256, "secret key"},
		"short key":              {members{"n": modulus[:64]}, jose.RS256, "512 bits"},
		"no modulus":             {members{"n": nil}, jose.RS256, "missing n/e"},
	} {
		t.Run(name, func(t *testing.T) {
			published := members{"kid": "main", "kty": "RSA", "n": base64.RawURLEncoding.EncodeToString(modulus), "e": "AQAB"}
			maps.Copy(published, test.members)
			issuer.PublishKeys(published)
			f := openFileForIssuer(t, issuer.URL, issuer.CAFile)
			for _, keyID := range []string{"main", ""} {
				signingKey := jose.SigningKey{Algorithm: test.algorithm, Key: jose.JSONWebKey{Key: key, KeyID: keyID}}
				if token := issuer.SignWithKey(signingKey, nil, redTeam); test.logged == "" {
					f.requirePaths(token, "/mnt/tank/teams/red")
				} else {
					f.requireError(token, ErrInvalidToken)
					require.Contains(t, f.formatLogs(), test.logged)
				}
			}
		})
	}
}

func TestEd25519KeyVerifies(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	issuer := oidc.StartIssuer(t)
	issuer.PublishKeys(issuer.PublicKey(), jose.JSONWebKey{Key: public})
	token := issuer.SignWithKey(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil, redTeam)
	openFileForIssuer(t, issuer.URL, issuer.CAFile).requirePaths(token, "/mnt/tank/teams/red")
}

func TestLogoutTokenIsNoCredential(t *testing.T) {
	f := openFile(t, "clients:\n"+teamsEntry)
	issuer := mockIssuer(f, issuerURL)
	for _, mediaType := range []string{"logout+jwt", "Logout+JWT", "application/logout+jwt", "secevent+jwt"} {
		f.requireError(issuer.SignTypedToken(mediaType, redTeam), ErrInvalidToken)
	}
	f.requireError(issuer.SignToken(oidc.Claims{"groups": "team-red", "events": oidc.Claims{logoutEvent: oidc.Claims{}}}), ErrInvalidToken)
	for _, mediaType := range []string{"JWT", "at+jwt"} {
		f.requireClient(issuer.SignTypedToken(mediaType, oidc.Claims{"groups": "team-red", "events": []string{"conference"}}))
	}
}

func TestDiscoveryURLNamesDocumentOrItsBase(t *testing.T) {
	for discoveryURL, expected := range map[string]string{
		"":                               "https://id" + discoveryPath,
		"https://id/o/app":               "https://id/o/app" + discoveryPath,
		"https://id/o/app/":              "https://id/o/app" + discoveryPath,
		"https://id/o/?appid=1":          "https://id/o" + discoveryPath + "?appid=1",
		"https://id/o" + discoveryPath:   "https://id/o" + discoveryPath,
		"https://id/.well-known/oauth?a": "https://id/.well-known/oauth?a",
	} {
		require.Equal(t, expected, issuerConfig{url: "https://id", discoveryURL: discoveryURL}.buildDocumentURL())
	}
}

func TestEntryAcceptsOnlyKeysOfItsOwnDiscoveryURL(t *testing.T) {
	const sharedURL = "https://shared.invalid"
	first, second := oidc.StartIssuer(t), oidc.StartIssuer(t)
	content := "clients:\n"
	for root, issuer := range map[string]*oidc.Issuer{"tank/teams": first, "fast": second} {
		issuer.SetHandler(discoveryPath, func(w http.ResponseWriter, _ *http.Request) {
			_ = json.MarshalWrite(w, map[string]string{"issuer": sharedURL, "jwks_uri": issuer.URL + "/keys"})
		})
		keys := sharedURL + ", discovery_url: " + issuer.URL + ", ca_file: " + issuer.CAFile
		content += strings.NewReplacer(issuerURL, keys, "tank/teams", root).Replace(teamsEntry)
	}
	f := openFile(t, content)
	claims := oidc.Claims{"iss": sharedURL, "groups": "team-red"}
	f.requirePaths(first.SignToken(claims), "/mnt/tank/teams/red")
	f.requirePaths(second.SignToken(claims), "/mnt/fast/red")
	f.requireError(first.SignToken(redTeam), ErrInvalidToken) // its iss is the discovery URL
}

func TestNoAddressFromTokenIsContacted(t *testing.T) {
	issuer, other := oidc.StartIssuer(t), oidc.StartIssuer(t)
	f := openFileForIssuer(t, issuer.URL, issuer.CAFile)
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	other.PublishKeys(jose.JSONWebKey{Key: public})
	options := (&jose.SignerOptions{EmbedJWK: true}).WithHeader("jku", other.URL+"/keys").WithHeader("x5u", other.URL)
	f.requireError(issuer.SignWithKey(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, options, redTeam), ErrInvalidToken)
	f.requireError(other.SignToken(redTeam), ErrInvalidToken)
	f.requireError(issuer.SignToken(oidc.Claims{
		"_claim_names": oidc.Claims{"groups": "a"}, "_claim_sources": oidc.Claims{"a": oidc.Claims{"endpoint": other.URL}},
	}), ErrNoMatchingClaim)
	require.Zero(t, other.RequestCount.Load())
}
