package authn

import (
	"bytes"
	"cmp"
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
)

const (
	discoveryPath    = "/.well-known/openid-configuration"
	maxDocumentBytes = 1 << 20
	maxRedirects     = 10
)

// issuerConfig identifies an issuer.
type issuerConfig struct {
	url          string // from normalizeIssuerURL
	discoveryURL string // empty if the discovery document is below url
	caFile       string // empty for the system's certificates
}

// normalizeIssuerURL drops a trailing slash, on which providers differ. A token's iss claim must
// still equal the issuer in the discovery document exactly.
func normalizeIssuerURL(text string) string { return strings.TrimSuffix(text, "/") }

// parseIssuerConfig takes an empty discoveryURL and caFile for keys that were not given.
func parseIssuerConfig(issuerURL, discoveryURL, caFile, directory string) (issuerConfig, error) {
	if !isHTTPSURL(issuerURL) || strings.Contains(issuerURL, "?") {
		return issuerConfig{}, errors.New("issuer must be an https:// URL without credentials, query or fragment, as in the tokens' iss claim")
	}
	if discoveryURL != "" && !isHTTPSURL(discoveryURL) {
		return issuerConfig{}, errors.New("discovery_url must be an https:// URL without credentials or fragment")
	}
	if caFile != "" && !filepath.IsAbs(caFile) {
		caFile = filepath.Join(directory, caFile)
	}
	config := issuerConfig{
		url: normalizeIssuerURL(strings.TrimSuffix(issuerURL, discoveryPath)), discoveryURL: discoveryURL, caFile: caFile,
	}
	_, err := config.loadRootCAs()
	return config, err
}

func isHTTPSURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && strings.HasPrefix(text, "https://") && parsed.Hostname() != "" && parsed.User == nil &&
		!strings.Contains(text, "#")
}

// buildDocumentURL appends discoveryPath, unless discovery_url already names a well-known document.
func (c issuerConfig) buildDocumentURL() string {
	base, query, hasQuery := strings.Cut(cmp.Or(c.discoveryURL, c.url), "?")
	if c.discoveryURL == "" || !strings.Contains(base, "/.well-known/") {
		base = strings.TrimSuffix(base, "/") + discoveryPath
	}
	if hasQuery {
		return base + "?" + query
	}
	return base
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
	if err := getJSON(ctx, client, c.buildDocumentURL(), &discovery); err != nil {
		return nil, fmt.Errorf("discovery document: %w", err)
	}
	if normalizeIssuerURL(discovery.Issuer) != c.url {
		return nil, fmt.Errorf("the discovery document names issuer %.200q, and the clients file %q; "+
			"set issuer to the tokens' iss claim, and discovery_url to where the document is", discovery.Issuer, c.url)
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
	return parseKeySet(discovery.Issuer, document.Keys), nil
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
	case http.StatusNotFound:
		return fmt.Errorf("status 404 for %.200q; check the entry's issuer and discovery_url", documentURL)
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
