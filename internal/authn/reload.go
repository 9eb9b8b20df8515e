package authn

import (
	"context"
	"errors"
	"hash/maphash"
	"path/filepath"
	"time"

	"go.uber.org/zap"
)

const (
	pollInterval = 250 * time.Millisecond
	// unreadableTimeout is how long the entries outlive a file that cannot be read.
	unreadableTimeout = 10 * time.Second
	// retryInterval is how often an unchanged file with errors is parsed again: a ca_file may have appeared.
	retryInterval   = 10 * time.Second
	maxLoggedErrors = 20
)

var errUnstableContent = errors.New("its content differs on every read")

// digestSeed is for the digests by which a poll compares content without holding it in memory.
var digestSeed = maphash.MakeSeed()

// Watch applies changes to the file until ctx ends. It reads by path, so it follows any way of
// replacing the file.
func (f *File) Watch(ctx context.Context) {
	w := f.newWatcher()
	for {
		select {
		case <-time.After(pollInterval):
			w.pollFile()
		case <-f.reloadRequests:
			w.reloadFile()
		case <-ctx.Done():
			return
		}
	}
}

// Reload makes Watch read and apply the file now, changed or not. It does not block.
func (f *File) Reload() {
	select {
	case f.reloadRequests <- struct{}{}:
	default: // a reload is already pending
	}
}

// watcher is the state of Watch.
type watcher struct {
	*File
	lastDigest, appliedDigest uint64
	appliedAt                 time.Time
	appliedErrors             string
	unconfirmedSince          time.Time // zero if the last two reads were equal
	readFailed                bool      // a read has failed or timed out since appliedAt
	isReloadRequested         bool
	revoked                   bool // unreadableTimeout has passed since unconfirmedSince
}

func (f *File) newWatcher() *watcher {
	return &watcher{File: f, lastDigest: f.initialDigest, appliedDigest: f.initialDigest}
}

// reloadFile does not wait for pollInterval between its two reads: whoever requests a reload has
// finished writing.
func (w *watcher) reloadFile() {
	w.isReloadRequested = true
	w.pollFile()
	w.pollFile()
}

// pollFile applies the content only when two reads are equal, so that it skips a partly written file.
func (w *watcher) pollFile() {
	changed := w.isReloadRequested || w.readFailed || w.lastDigest != w.appliedDigest
	needsContent := changed || w.appliedErrors != "" && time.Since(w.appliedAt) >= retryInterval
	content, digest, err := w.readFile(needsContent)
	switch {
	case err != nil:
		if !w.readFailed {
			w.readFailed = true
			w.reloadOK.Store(false)
			w.log.Error("cannot read the clients file; all its entries stop working after the timeout", zap.Duration("timeout", unreadableTimeout), zap.Error(err))
		}
		w.revokeAfterTimeout(err)
	case digest != w.lastDigest:
		w.lastDigest = digest
		w.revokeAfterTimeout(errUnstableContent)
	default:
		if needsContent {
			w.applyContent(content, changed)
		}
		w.unconfirmedSince = time.Time{}
		w.readFailed, w.revoked, w.isReloadRequested = false, false, false
	}
}

// readFile returns the file's digest, and its content only if needsContent is true.
func (w *watcher) readFile(needsContent bool) (content []byte, digest uint64, err error) {
	if needsContent {
		content, err = readFilePrefix(w.path)
		return content, maphash.Bytes(digestSeed, content), err
	}
	var hash maphash.Hash
	hash.SetSeed(digestSeed)
	err = copyFilePrefix(&hash, w.path)
	return nil, hash.Sum64(), err
}

func (w *watcher) revokeAfterTimeout(cause error) {
	if w.unconfirmedSince.IsZero() {
		w.unconfirmedSince = time.Now()
	}
	if !w.revoked && time.Since(w.unconfirmedSince) >= unreadableTimeout {
		w.revoked, w.readFailed = true, true
		w.setEntries(nil)
		w.reloadOK.Store(false)
		w.log.Error("the clients file is still unreadable; it grants nothing until it can be read", zap.Error(cause))
	}
}

func (w *watcher) applyContent(content []byte, changed bool) {
	entries, entryErrors, fileError := parseFile(content, w.instance, filepath.Dir(w.path))
	errorText := ""
	if err := errors.Join(append(entryErrors, fileError)...); err != nil {
		errorText = err.Error()
	}
	w.appliedDigest, w.appliedAt = w.lastDigest, time.Now()
	if !changed && errorText == w.appliedErrors {
		return
	}
	w.appliedErrors = errorText
	previous := w.index.Load().entries
	if fileError != nil {
		entries = filterRemainingEntries(previous, content)
	}
	w.setEntries(entries)
	w.reloadOK.Store(errorText == "")

	entryCount := zap.Int("entry_count", len(entries))
	if fileError != nil {
		w.log.Error("cannot parse the clients file; entries that are still in it keep their previous scope, and no other change applies",
			entryCount, zap.Int("revoked_count", len(previous)-len(entries)), zap.Error(fileError))
		return
	}
	for _, err := range entryErrors[:min(len(entryErrors), maxLoggedErrors)] {
		w.log.Error("a part of the clients file is invalid and grants nothing", zap.Error(err))
	}
	w.log.Info("applied the changed clients file", entryCount, zap.Int("error_count", len(entryErrors)))
}
