package check

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

const dialTimeout = 10 * time.Second

func (c *checker) address() string {
	u := c.config.Upstream.URL
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func (c *checker) checkTCP(ctx context.Context) (string, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", c.address())
	if err != nil {
		return "", fmt.Errorf("%w; check --truenas.url and that the NAS is up", err)
	}
	defer conn.Close()
	return fmt.Sprintf("%s at %s", c.config.Upstream.URL, conn.RemoteAddr()), nil
}

func (c *checker) checkCertificate(ctx context.Context) (string, error) {
	if c.config.Upstream.URL.Scheme == "http" {
		return "none: this is plain HTTP", nil
	}
	// This handshake only reads the certificate. No request is sent over it.
	fingerprint, err := c.readFingerprint(ctx, &tls.Config{InsecureSkipVerify: true})
	if err != nil {
		return "", truenas.NewTransportError(err)
	}
	config := c.config.Upstream.TLS
	if _, err := c.readFingerprint(ctx, config); err != nil {
		// err is quoted because it contains the certificate's names.
		advice := "set"
		if config.RootCAs != nil { // a fingerprint does not override it
			advice = "correct --tls.ca-file, or replace it with"
		}
		return "", fmt.Errorf("%q; if the NAS shows the same fingerprint, %s --tls.fingerprint=%s", err.Error(), advice, fingerprint)
	}
	if config.InsecureSkipVerify && config.VerifyConnection == nil {
		return "not verified; in place of --tls.insecure, set --tls.fingerprint=" + fingerprint, nil
	}
	return "trusted; SHA-256 " + fingerprint, nil
}

func (c *checker) readFingerprint(ctx context.Context, config *tls.Config) (string, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config}
	conn, err := dialer.DialContext(ctx, "tcp", c.address())
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return truenas.Fingerprint(conn.(*tls.Conn).ConnectionState().PeerCertificates[0]), nil
}

func (c *checker) checkProtocol(ctx context.Context) (string, error) {
	if protocol := c.config.Upstream.API; protocol != truenas.Auto {
		return string(protocol) + ", set by --truenas.api", nil
	}
	protocol, _, err := c.detect(ctx)
	return string(protocol), err
}

// detect ignores --truenas.api.
func (c *checker) detect(ctx context.Context) (truenas.Protocol, truenas.Release, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return c.nas.Detect(ctx)
}

// login verifies the key. Over REST, which has no login, isLoggedIn is false.
func (c *checker) login(ctx context.Context) (isLoggedIn bool, err error) {
	if isLoggedIn, err = c.nas.Login(ctx); err != nil || isLoggedIn {
		return isLoggedIn, err
	}
	_, err = c.call(ctx, c.config.Upstream.ProbeRequests[0], (*jsontext.Decoder).SkipValue)
	if cause, ok := errors.AsType[*truenas.Error](err); ok && (cause.Kind == truenas.Forbidden || cause.Kind == truenas.MethodError) {
		return false, nil // the call was authenticated
	}
	return false, err
}
