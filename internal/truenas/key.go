package truenas

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
)

// minRedactedBytes keeps a stray character in the key file from being replaced throughout the log.
const minRedactedBytes = 6

// Key is the TrueNAS API key. Printing a Key does not show it.
type Key struct {
	file string

	mu sync.RWMutex
	// These are pointers, so that fmt prints addresses.
	current *string
	known   []*string // every key that has been read, accepted or not, longest first
}

// NewKey returns a fixed key.
func NewKey(text string) (*Key, error) {
	key := &Key{}
	secret, err := key.parse(text)
	key.set(secret)
	return key, err
}

// KeyFromFile returns a key that can be rotated: a Client watches the file.
func KeyFromFile(file string) (*Key, error) {
	key := &Key{file: file}
	secret, err := key.readFile()
	key.set(secret)
	return key, err
}

// readFile returns the key in the file, without making it the current one.
func (k *Key) readFile() (string, error) {
	text, err := os.ReadFile(k.file)
	if err != nil {
		return "", errors.Unwrap(err) // without the file's name, which may be a key given by mistake
	}
	return k.parse(string(text))
}

// parse returns the key in text, and registers it for Redact.
func (k *Key) parse(text string) (string, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if text == "" {
		return "", errors.New("the key is empty")
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }) {
		return "", errors.New("the key holds a space, a quote or a character that is not ASCII; give the key alone, as UTF-8")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	isKnown := slices.ContainsFunc(k.known, func(known *string) bool { return *known == text })
	if !isKnown && len(text) >= minRedactedBytes {
		k.known = append(k.known, &text)
		// A truncated key that is replaced first would leave the rest of the whole key in the log.
		slices.SortFunc(k.known, func(a, b *string) int { return len(*b) - len(*a) })
	}
	return text, nil
}

func (k *Key) set(secret string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = &secret
}

func (k *Key) value() string {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return *k.current
}

// Redact removes the current key, and every key that the file has held, from text that is about to be logged.
func (k *Key) Redact(text string) string {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for _, secret := range k.known {
		text = strings.ReplaceAll(text, *secret, "[key]")
	}
	return text
}
