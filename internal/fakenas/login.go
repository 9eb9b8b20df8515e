package fakenas

import (
	"encoding/json/v2"
	"slices"
	"time"
)

// Before login, each method allows rateLimitCalls calls per rateLimitPeriod, successful ones included.
const (
	rateLimitCalls  = 20
	rateLimitPeriod = time.Minute
)

// checkRateLimit counts a call of a method that needs no login. A real NAS also sleeps before it rejects one.
func (s *session) checkRateLimit(method string) *callError {
	if s.rights.Load() != nil {
		return nil
	}
	n := s.nas
	n.mu.Lock()
	defer n.mu.Unlock()
	recent := slices.DeleteFunc(n.rateLimitLog[method], func(at time.Time) bool { return time.Since(at) > rateLimitPeriod })
	if n.rateLimitLog[method] = recent; len(recent) >= rateLimitCalls {
		n.callLog.RateLimitedCount++
		return errRateLimited
	}
	n.rateLimitLog[method] = append(recent, time.Now())
	return nil
}

type credentials struct {
	Mechanism string `json:"mechanism"`
	User      string `json:"username"`
	Key       string `json:"api_key"`
	Options   object `json:"login_options"`
}

func (s *session) handleLogin(request rpcRequest, release Release) result {
	s.nas.mu.Lock()
	s.nas.callLog.Logins = append(s.nas.callLog.Logins, request.Method)
	if request.Method == LoginWithAPIKey && release.KeyLoginRemoved {
		s.nas.callLog.RemovedLoginCount++
	}
	s.nas.mu.Unlock()
	if err := s.checkRateLimit(request.Method); err != nil {
		return result{err: err}
	}
	if request.Method == LoginWithAPIKey {
		c := credentials{User: User}
		if len(request.Params) != 1 || json.Unmarshal(request.Params[0], &c.Key) != nil {
			return result{err: newValidationError("api_key", "Input should be a valid string")}
		}
		return result{body: marshal(s.authenticate(c) == "SUCCESS")}
	}
	var c credentials
	if len(request.Params) != 1 || json.Unmarshal(request.Params[0], &c) != nil || c.Mechanism != "API_KEY_PLAIN" {
		return result{err: newValidationError("login_data", "The simulator supports only API_KEY_PLAIN")}
	}
	if c.User == "" {
		return result{err: newValidationError("login_data.API_KEY_PLAIN.username", "Field required")}
	}
	response := object{"response_type": s.authenticate(c)}
	if response["response_type"] == "SUCCESS" {
		response["user_info"], response["authenticator"] = nil, "LEVEL_1"
		if sessionRights := s.rights.Load(); sessionRights != nil && c.Options["user_info"] != false {
			response["user_info"] = sessionRights.renderUser()
		}
		if release.isAtLeast(v26) {
			response["reconnect_token"] = nil
		}
	}
	return result{body: marshal(response)}
}

// authenticate returns auth.login_ex's response_type.
func (s *session) authenticate(c credentials) string {
	n := s.nas
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case !slices.Contains(n.state.listKeys(), c.Key) || c.User != User:
		return "AUTH_ERR"
	case !s.secure: // TrueNAS revokes a key that a remote client sends without TLS. Here every client counts as remote.
		n.state.revokeKey(c.Key)
		return "EXPIRED"
	}
	s.rights.Store(new(n.state.currentRights()))
	s.expired.Store(false)
	return "SUCCESS"
}

// ExpireLogins ends every session's 30 days: its socket stays open, and calls that need a role fail.
func (n *NAS) ExpireLogins() {
	for _, s := range n.listSessions() {
		s.expired.Store(true)
	}
}
