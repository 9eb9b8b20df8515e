package authn

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

const (
	discoveryPath    = "/.well-known/openid-configuration"
	maxDocumentBytes = 1 << 20
	maxRedirects     = 10
)

// issuerConfig identifies an issuer.
type issuerConfig struct {
	url    string // from normalizeIssuerURL
	caFile string // empty for the system's certificates
}

// normalizeIssuerURL drops a trailing slash, on which providers differ. A token's iss claim must
// still equal the issuer in the discovery document exactly.
func normalizeIssuerURL(text string) string { return strings.TrimSuffix(text, "/") }

func parseIssuerConfig(issuerURL, caFile, directory string) (issuerConfig, error) {
	parsed, err := url.Parse(issuerURL)
	if err != nil || !strings.HasPrefix(issuerURL, "https://") || parsed.Hostname() == "" || parsed.User != nil || strings.ContainsAny(issuerURL, "?#") {
		return issuerConfig{}, errors.New("issuer must be an https:// URL without credentials, query or fragment, as in the tokens' iss claim")
	}
	if caFile != "" && !filepath.IsAbs(caFile) {
		caFile = filepath.Join(directory, caFile)
	}
	config := issuerConfig{url: normalizeIssuerURL(strings.TrimSuffix(issuerURL, discoveryPath)), caFile: caFile}
	_, err = config.loadRootCAs()
	return config, err
}

// loadRootCAs returns nil for the system's certificates.
func (c issuerConfig) loadRootCAs() (*x509.CertPool, error) {
	if c.caFile == "" {
		return nil, nil
	}
	content, err := readFilePrefix(c.caFile)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bytes.TrimPrefix(content, []byte("\ufeff"))) {
		return nil, fmt.Errorf("ca_file %q has no PEM certificate", c.caFile)
	}
	return roots, nil
}

// fetchKeys reads caFile and the discovery document each time, so that both can change without a restart.
func (c issuerConfig) fetchKeys(ctx context.Context) (*keySet, error) {
	roots, err := c.loadRootCAs()
	if err != nil {
		return nil, err
	}
	client := &http.Client{CheckRedirect: checkRedirect, Transport: httpsTransport{&http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, TLSHandshakeTimeout: fetchTimeout,
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxDocumentBytes,
	}}}
	var discovery struct {
		Issuer  string `json:"issuer"`
		JWKSURI string `json:"jwks_uri"`
	}
	if err := getJSON(ctx, client, c.url+discoveryPath, &discovery); err != nil {
		return nil, fmt.Errorf("discovery document: %w", err)
	}
	if normalizeIssuerURL(discovery.Issuer) != c.url {
		return nil, fmt.Errorf("the discovery document names issuer %.200q, and the clients file %q", discovery.Issuer, c.url)
	}
	var document struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if err := getJSON(ctx, client, discovery.JWKSURI, &document); err != nil {
		return nil, fmt.Errorf("jwks_uri %.200q: %w", discovery.JWKSURI, err)
	}
	if document.Keys == nil {
		return nil, fmt.Errorf("jwks_uri %.200q: the response has no keys member", discovery.JWKSURI)
	}
	keys := &keySet{issuerURL: discovery.Issuer}
	for _, text := range document.Keys {
		// RFC 7517 says to ignore keys of an unknown type.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys.keys = append(keys.keys, key)
		}
	}
	return keys, nil
}

func getJSON(ctx context.Context, client *http.Client, documentURL string, target any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, documentURL, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return json.UnmarshalRead(http.MaxBytesReader(nil, response.Body, maxDocumentBytes), target)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("status %d: it must be readable without credentials; on Kubernetes, bind the ClusterRole "+
			"system:service-account-issuer-discovery to the group system:unauthenticated", response.StatusCode)
	default:
		return fmt.Errorf("status %d", response.StatusCode)
	}
}

// checkRedirect keeps a fetch on the host that the clients file or the discovery document names.
func checkRedirect(request *http.Request, via []*http.Request) error {
	if !strings.EqualFold(request.URL.Host, via[0].URL.Host) {
		return errors.New("a redirect to another host is not followed")
	}
	if len(via) >= maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	return nil
}

// httpsTransport rejects every other scheme, in jwks_uri and in redirects too.
type httpsTransport struct{ next http.RoundTripper }

func (t httpsTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" {
		return nil, errors.New("the URL must start with https://")
	}
	return t.next.RoundTrip(request)
}
