package truenas

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"
)

var errFingerprintMismatch = errors.New("the certificate does not match --tls.fingerprint")

// Fingerprint is a certificate's SHA-256, as openssl prints it.
func Fingerprint(cert *x509.Certificate) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(cert.Raw)), " ", ":")
}

// NewTLSConfig returns the configuration that verifies the NAS's certificate. caFile and fingerprint
// are enforced whenever they are set, also with insecure.
func NewTLSConfig(caFile, fingerprint string, insecure bool) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		config.InsecureSkipVerify = insecure || fingerprint != "" // a pin replaces chain and host name verification
	} else {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--tls.ca-file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(bytes.TrimPrefix(pem, []byte("\ufeff"))) {
			return nil, errors.New("--tls.ca-file: it holds no PEM certificate")
		}
	}
	if fingerprint == "" {
		return config, nil
	}
	digits := fingerprint[strings.LastIndex(fingerprint, "=")+1:] // after openssl's "sha256 Fingerprint="
	pin, err := hex.DecodeString(strings.Join(strings.Fields(strings.ReplaceAll(digits, ":", " ")), ""))
	if err != nil || len(pin) != sha256.Size {
		return nil, errors.New("--tls.fingerprint: not a SHA-256 fingerprint of 64 hex digits (SHA-1 has 40)")
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if sha256.Sum256(state.PeerCertificates[0].Raw) != [sha256.Size]byte(pin) {
			return errFingerprintMismatch
		}
		return nil
	}
	return config, nil
}
