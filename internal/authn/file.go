// Package authn maps a credential to a client and its scope. The clients file lists the credentials:
// hashes of static tokens, and OIDC issuers.
package authn

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// maxFileBytes holds over 60,000 clients that have datasets, paths and expires.
const maxFileBytes = 16 << 20

// The errors of Authenticate. Their text is safe to send to a client.
var (
	// ErrUnauthenticated is a 401.
	ErrUnauthenticated = errors.New("a valid token is required")
	// ErrInvalidToken is ErrUnauthenticated for a token that was presented and rejected.
	ErrInvalidToken = fmt.Errorf("%w; the given token is unknown, expired or invalid", ErrUnauthenticated)
	// ErrNoMatchingClaim is a 403. It is always wrapped in an error that names each claim and the cause.
	ErrNoMatchingClaim = errors.New("the token is valid, but grants no scope")
	// ErrIssuerUnavailable is a 503.
	ErrIssuerUnavailable = errors.New("the signing keys of the token's issuer are unavailable")
)

// Client is an authenticated client, or the anonymous one. It is immutable.
type Client struct {
	// Name is a static token's name or an OIDC subject, which can be any text. It is empty for the anonymous client.
	Name string
	// Subject is the sub claim of an OIDC token, and otherwise empty.
	Subject string
	// Entry is the name of the static token's entry, or the comma-separated names of the OIDC entries
	// that grant a scope. It is empty for the anonymous client.
	Entry string
	// ShareKey is the fair-share identity. Unlike Name, it differs between a static token and a subject,
	// and between issuers. It is empty for the anonymous client.
	ShareKey string
	Scope    *policy.Scope
	// ValidUntil is when the token must be authenticated again, if the file does not change before. It is zero for never.
	ValidUntil time.Time
}

// File is the current state of a clients file.
type File struct {
	path           string
	instance       *policy.Scope
	log            *zap.Logger
	initialDigest  uint64
	index          atomic.Pointer[clientIndex]
	reloadOK       atomic.Bool
	reloadRequests chan struct{}
	matches        *matchQueue
}

// Open reads the file at path, and fails on any error in it. It contacts no issuer.
func Open(path string, instance *policy.Scope, log *zap.Logger) (*File, error) {
	f := &File{path: path, instance: instance, log: log, reloadRequests: make(chan struct{}, 1), matches: newMatchQueue()}
	content, err := readFilePrefix(path)
	if err != nil {
		return nil, err
	}
	entries, entryErrors, err := parseFile(content, instance, filepath.Dir(path))
	if err := errors.Join(append(entryErrors, err)...); err != nil {
		return nil, err
	}
	f.initialDigest = maphash.Bytes(digestSeed, content)
	f.setEntries(entries)
	f.reloadOK.Store(true)
	return f, nil
}

// Authenticate returns the client of token. An empty, unknown, expired or invalid token gets the
// anonymous client. If the file has none, an empty token gets ErrUnauthenticated and the others get
// ErrInvalidToken. ErrNoMatchingClaim comes with a client whose scope is empty, so that the access log
// can name it. A static token or a cached JWT costs one hash and one lookup.
func (f *File) Authenticate(ctx context.Context, token string) (*Client, error) {
	index := f.index.Load()
	// The duration of a lookup can reveal only hashes, from which no token can be derived.
	var stackBuffer [256]byte // []byte(token) allocates above 32 bytes
	hash := tokenHash(sha256.Sum256(append(stackBuffer[:0], token...)))
	if entry := index.byHash[hash]; entry != nil && !entry.isExpired() {
		return entry.client, nil
	}
	if len(index.oidcEntries) > 0 && isJWT(token) {
		client, err := index.authenticateJWT(ctx, token, hash)
		if !errors.Is(err, ErrUnauthenticated) {
			return client, err
		}
	}
	switch {
	case index.anonymous != nil:
		return index.anonymous, nil
	case token == "":
		return nil, ErrUnauthenticated
	default:
		return nil, ErrInvalidToken
	}
}

// Changed returns a channel that is closed when the entries are next replaced. To keep a session
// current, call Changed, then Authenticate, and repeat both when the channel is closed or at the
// client's ValidUntil.
func (f *File) Changed() <-chan struct{} { return f.index.Load().replaced }

// MatchedScopes yields each scope that a token newly gets from an entry with placeholders, for one receiver.
func (f *File) MatchedScopes() <-chan MatchedScope { return f.matches.pending }

// ReloadOK reports whether the file is readable and every entry in it is in effect.
func (f *File) ReloadOK() bool { return f.reloadOK.Load() }

// ListClients returns a client for each unexpired entry, in file order. That of an OIDC entry
// describes the entry and grants nothing: its scope is what precedes the placeholders.
func (f *File) ListClients() (clients []*Client) {
	for _, entry := range f.index.Load().entries {
		switch {
		case entry.isExpired():
		case entry.rule != nil:
			clients = append(clients, &Client{Name: entry.rule.name, Entry: entry.rule.name, Scope: entry.rule.literalScope})
		default:
			clients = append(clients, entry.client)
		}
	}
	return clients
}

// readFilePrefix reads at most maxFileBytes+1 bytes, so that parseFile can detect an oversized file.
func readFilePrefix(path string) ([]byte, error) {
	var content bytes.Buffer
	err := copyFilePrefix(&content, path)
	return content.Bytes(), err
}

func copyFilePrefix(destination io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(destination, io.LimitReader(file, maxFileBytes+1))
	return err
}

type tokenHash [sha256.Size]byte

// parsedEntry is a valid entry of the file: a static token, an OIDC rule, or the anonymous entry.
type parsedEntry struct {
	client  *Client   // nil for an OIDC rule
	hash    tokenHash // zero except for a static token
	rule    *oidcRule
	expires time.Time // zero for never
	source  string    // from sourceLines.extractNode; empty for a static token
}

func (e *parsedEntry) isStaticToken() bool { return e.client != nil && e.client.Name != "" }

func (e *parsedEntry) isExpired() bool { return !e.expires.IsZero() && !time.Now().Before(e.expires) }

// clientIndex is one state of the file. A reload replaces it, and with it the cache of verified tokens.
type clientIndex struct {
	entries     []*parsedEntry
	anonymous   *Client // may be nil
	byHash      map[tokenHash]*parsedEntry
	oidcEntries []*parsedEntry
	issuers     map[issuerConfig]*issuer
	tokenCache  *tokenCache
	matches     *matchQueue
	log         *zap.Logger
	replaced    chan struct{} // closed once the next index is in effect
}

// setEntries replaces the index. An issuer that stays configured keeps its keys and its rate limit.
func (f *File) setEntries(entries []*parsedEntry) {
	previous := f.index.Load()
	index := &clientIndex{
		entries: entries, byHash: map[tokenHash]*parsedEntry{}, issuers: map[issuerConfig]*issuer{},
		tokenCache: newTokenCache(), matches: f.matches, log: f.log, replaced: make(chan struct{}),
	}
	for _, entry := range entries {
		switch {
		case entry.rule != nil:
			index.oidcEntries = append(index.oidcEntries, entry)
			if config := entry.rule.issuer; previous != nil && previous.issuers[config] != nil {
				index.issuers[config] = previous.issuers[config]
			} else {
				index.issuers[config] = newIssuer(config, f.log)
			}
		case entry.isStaticToken():
			index.byHash[entry.hash] = entry
		default:
			index.anonymous = entry.client
		}
	}
	f.index.Store(index)
	if previous != nil {
		close(previous.replaced)
	}
}
