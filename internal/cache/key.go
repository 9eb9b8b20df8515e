package cache

import "hash/fnv"

// Key identifies an entry. FNV is not collision resistant, so a hit also compares the text.
type Key struct {
	// Tag is a label for DeleteFunc. It must be the same for equal texts.
	Tag string

	digest digest
	text   string
}

type digest [16]byte

// NewKey returns the key for a text.
func NewKey(text string) Key {
	key := Key{text: text}
	hash := fnv.New128a()
	_, _ = hash.Write([]byte(text)) // a hash never fails
	hash.Sum(key.digest[:0])
	return key
}
