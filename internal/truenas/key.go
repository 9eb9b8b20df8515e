package truenas

import (
	"errors"
	"os"
	"strings"
	"sync/atomic"
)

// Key is the TrueNAS API key. Printing a Key does not show it.
type Key struct {
	file   string
	secret atomic.Pointer[string]
	// previous is the secret before the last rotation. Calls in flight may still use it.
	previous atomic.Pointer[string]
}

// NewKey returns a fixed key.
func NewKey(text string) (*Key, error) {
	key := &Key{}
	return key, key.set(text)
}

// KeyFromFile returns a key that is read again for each new connection, so that it can be rotated.
func KeyFromFile(file string) (*Key, error) {
	key := &Key{file: file}
	return key, key.reload()
}

func (k *Key) set(text string) error {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if text == "" {
		return errors.New("the key is empty")
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }) {
		return errors.New("the key holds a space, a quote or a character that is not ASCII; give the key alone, as UTF-8")
	}
	if previous := k.secret.Swap(&text); previous != nil && *previous != text {
		k.previous.Store(previous)
	}
	return nil
}

func (k *Key) reload() error {
	if k.file == "" {
		return nil
	}
	text, err := os.ReadFile(k.file)
	if err != nil {
		return errors.Unwrap(err) // without the file's name, which may be a key given by mistake
	}
	return k.set(string(text))
}

func (k *Key) value() string { return *k.secret.Load() }

// Redact removes the key from text that is about to be logged.
func (k *Key) Redact(text string) string {
	text = strings.ReplaceAll(text, k.value(), "[key]")
	if previous := k.previous.Load(); previous != nil {
		text = strings.ReplaceAll(text, *previous, "[key]")
	}
	return text
}
