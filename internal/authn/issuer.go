package authn

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	// keyTTL is the age at which keys are fetched again, so that a withdrawn key stops working.
	keyTTL = 5 * time.Minute
	// maxKeyAge is how long keys stay in use while the issuer is down.
	maxKeyAge    = time.Hour
	fetchTimeout = 5 * time.Second
	// outageTTL is how long a failed fetch shows that the issuer is still down.
	outageTTL = time.Minute
	// After a burst of fetchBurst, an issuer gets one fetch per minFetchInterval.
	minFetchInterval = 5 * time.Second
	fetchBurst       = 3
)

var errNoUsableKey = errors.New(
	"it publishes no usable signing key; a provider that signs with HS256 needs an RSA or ECDSA key")

// issuer holds one issuer's signing keys. oidc.RemoteKeySet would fetch them for every invalid
// token, and would not drop a withdrawn key until then.
type issuer struct {
	fetchKeys func(context.Context) (*keySet, error)
	log       *zap.Logger
	state     atomic.Pointer[issuerState]
	fetches   singleflight.Group
	limiter   *rate.Limiter
}

// issuerState is immutable.
type issuerState struct {
	keys      *keySet
	fetchedAt time.Time // of keys; zero before the first successful fetch
	failedAt  time.Time // of the last fetch; zero if it succeeded
}

func newIssuer(config issuerConfig, log *zap.Logger) *issuer {
	i := &issuer{fetchKeys: config.fetchKeys, log: log.With(zap.String("issuer", config.url)), limiter: rate.NewLimiter(rate.Every(minFetchInterval), fetchBurst)}
	i.state.Store(&issuerState{})
	return i
}

// verifyToken returns the claims of a valid token.
func (i *issuer) verifyToken(ctx context.Context, token *unverifiedToken, audience string) (claims map[string]any, err error) {
	state := i.state.Load()
	age := time.Since(state.fetchedAt)
	if age < keyTTL || time.Since(state.failedAt) < outageTTL && age < maxKeyAge {
		if age >= keyTTL {
			i.startFetch() // the issuer is known to be down, so no request waits for it
		}
		if claims, err = state.keys.verifyToken(ctx, token, audience); err == nil {
			return claims, nil
		}
	}
	// The keys are missing or stale, or the token's key may be new.
	select {
	case <-i.startFetch():
	case <-ctx.Done():
		return nil, ErrIssuerUnavailable
	}
	latest := i.state.Load()
	if time.Since(latest.fetchedAt) >= maxKeyAge {
		return nil, ErrIssuerUnavailable
	}
	if err == nil || latest.keys != state.keys {
		claims, err = latest.keys.verifyToken(ctx, token, audience)
	}
	if !latest.failedAt.IsZero() && errors.Is(err, errUnknownKeyID) {
		return nil, ErrIssuerUnavailable
	}
	return claims, err
}

// startFetch joins the running fetch, or starts one if the rate limit allows. The fetch has its own
// context, because other requests may join it.
func (i *issuer) startFetch() <-chan singleflight.Result {
	return i.fetches.DoChan("", func() (any, error) {
		if i.limiter.Allow() {
			i.updateState()
		}
		return nil, nil
	})
}

func (i *issuer) updateState() {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	previous := i.state.Load()
	keys, err := i.fetchKeys(ctx)
	if err != nil {
		i.state.Store(&issuerState{keys: previous.keys, fetchedAt: previous.fetchedAt, failedAt: time.Now()})
		i.log.Error("cannot fetch the signing keys of an OIDC issuer", zap.Error(err))
		return
	}
	i.state.Store(&issuerState{keys: keys, fetchedAt: time.Now()})
	if previous.keys != nil && previous.failedAt.IsZero() &&
		len(previous.keys.keys) == len(keys.keys) && slices.Equal(previous.keys.dropped, keys.dropped) {
		return
	}
	droppedKeys := zap.Strings("dropped_keys", keys.dropped)
	if len(keys.keys) == 0 {
		i.log.Error("no token of an OIDC issuer can be verified", droppedKeys, zap.Error(errNoUsableKey))
		return
	}
	i.log.Info("fetched the signing keys of an OIDC issuer", zap.Int("key_count", len(keys.keys)), droppedKeys)
}
