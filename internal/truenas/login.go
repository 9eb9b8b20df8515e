package truenas

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
)

// Login connects, and reports whether that needed a login. REST has none: it verifies the key at each call.
func (c *Client) Login(ctx context.Context) (isLoggedIn bool, _ error) {
	current, err := c.primary.connect(ctx)
	if err != nil {
		return false, err.redact(c.config.Key)
	}
	_, isLoggedIn = current.(*socket)
	return isLoggedIn, nil
}

func (s *socket) login(ctx context.Context) *Error {
	config := s.client.config
	if s.client.loginLimiter.Wait(ctx) != nil {
		return NewTransportError(context.DeadlineExceeded)
	}
	method, param := "auth.login_with_api_key", any(s.key)
	if config.User != "" {
		method, param = "auth.login_ex", map[string]any{
			"mechanism": "API_KEY_PLAIN", "username": config.User, "api_key": param,
			"login_options": map[string]bool{"user_info": false},
		}
	}
	response, err := s.callControlMethod(ctx, method, param)
	if err != nil {
		return err
	}
	if response.Error != nil {
		return parseLoginError(method, response.Error, config.User)
	}
	var result struct {
		Type string `json:"response_type"`
	}
	_ = json.Unmarshal(response.Result, &result, decoderOptions) // auth.login_with_api_key returns a boolean
	switch {
	case string(response.Result) == "true", result.Type == "SUCCESS":
		return nil
	case result.Type == "REDIRECT":
		return newError(KeyRefused, "TrueNAS is a standby controller", "set --truenas.url to the active one")
	case result.Type != "":
		return newInvalidKeyError(fmt.Sprintf("%s returned %q for --truenas.user=%q", method, result.Type, config.User))
	default:
		return newInvalidKeyError(method + " returned false")
	}
}

// fetchRoles returns the sorted roles of the login, or nil if the NAS does not report them in a known form.
func (s *socket) fetchRoles(ctx context.Context) ([]string, *Error) {
	response, err := s.callControlMethod(ctx, "auth.me")
	if err != nil {
		return nil, err
	}
	var user struct {
		Privilege struct {
			Roles struct {
				Names []string `json:"$set"`
			} `json:"roles"`
		} `json:"privilege"`
	}
	_ = json.Unmarshal(response.Result, &user, decoderOptions)
	slices.Sort(user.Privilege.Roles.Names)
	return user.Privilege.Roles.Names, nil
}

func parseLoginError(method string, cause *rpcError, user string) *Error {
	if cause.Data.Errno == EBUSY {
		return newError(KeyRefused, "TrueNAS is limiting logins", "clients at this address log in over 20 times a minute")
	}
	err := newInvalidKeyError(fmt.Sprintf("%s failed with %q", method, cause.reason()))
	if user == "" {
		err.Message = "TrueNAS refused the facade's login method"
		err.Detail = fmt.Sprintf("%s failed with %q; set --truenas.user to the key's user, which selects auth.login_ex", method, cause.reason())
	}
	return err
}
