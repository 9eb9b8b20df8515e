package resource

import (
	"time"

	"github.com/truenas-facade/truenas-facade/internal/policy"
)

// A listing that hung keeps a thread on the NAS, and one that is too large costs it seconds. Neither is
// repeated for a delay that doubles with each consecutive failure.
const (
	firstTimeoutDelay  = 5 * time.Second
	firstTooLargeDelay = 30 * time.Second
	maxChangedDelay    = time.Minute // for a directory that has changed since the failure
	maxUnchangedDelay  = 5 * time.Minute
)

// backoff is a listing's last failure. Unlike a cached error, it outlasts events.
type backoff struct {
	err             error
	failedAt        time.Time
	delay           time.Duration
	connectionEpoch uint64
	directoryStat   policy.FileStat // from before the failure
}

// backoffError is a timeout that is returned again until retryAt.
type backoffError struct {
	error
	retryAt time.Time
}

func (e *backoffError) Unwrap() error { return e.error }

// RetryAfter is the time until the next attempt.
func (e *backoffError) RetryAfter() time.Duration { return time.Until(e.retryAt) }

func (b backoff) newError(delay time.Duration) error {
	if !hasHung(b.err) { // a client has no reason to retry a listing that is too large
		return b.err
	}
	return &backoffError{b.err, b.failedAt.Add(delay)}
}

// findBackoff ignores a failure from before the current connection, since the NAS may have restarted.
func (l *listing) findBackoff() (_ backoff, ok bool) {
	b, ok := l.backoffs.Get(l.key)
	if !ok || b.connectionEpoch != l.store.nas.ConnectionEpoch() {
		return backoff{}, false
	}
	return b, true
}

// checkBackoff returns the last failure while its delay lasts. A nil directoryStat counts as a change.
func (l *listing) checkBackoff(directoryStat *policy.FileStat) error {
	b, ok := l.findBackoff()
	if !ok {
		return nil
	}
	delay := b.delay
	if directoryStat == nil || *directoryStat != b.directoryStat {
		delay = min(delay, maxChangedDelay)
	}
	if time.Since(b.failedAt) >= delay {
		return nil
	}
	return b.newError(delay)
}

// startBackoff records a failure, and returns it as the client's error.
func (l *listing) startBackoff(err error, firstDelay time.Duration, directoryStat policy.FileStat) error {
	previous, _ := l.findBackoff()
	b := backoff{
		err: err, failedAt: time.Now(), delay: min(max(firstDelay, 2*previous.delay), maxUnchangedDelay),
		connectionEpoch: l.store.nas.ConnectionEpoch(), directoryStat: directoryStat,
	}
	l.backoffs.Add(l.key, b)
	return b.newError(min(b.delay, maxChangedDelay))
}
