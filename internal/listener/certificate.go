package listener

import (
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
)

const certificateReloadInterval = time.Minute

// NewTLSConfig returns nil if certFile and keyFile are both empty. The config reloads the files at
// most once a minute, so a renewed certificate needs no restart.
func NewTLSConfig(certFile, keyFile string, log *zap.Logger) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("--listen.tls-cert and --listen.tls-key must be set together")
	}
	initial, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("--listen.tls-cert and --listen.tls-key: %w", err)
	}
	var mu sync.Mutex
	current, loadedAt := &initial, time.Now()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(loadedAt) > certificateReloadInterval {
			loadedAt = time.Now()
			if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
				current = &renewed
			} else {
				log.Warn("cannot reload --listen.tls-cert and --listen.tls-key; the previous certificate stays in use", zap.Error(err))
			}
		}
		return current, nil
	}}, nil
}
