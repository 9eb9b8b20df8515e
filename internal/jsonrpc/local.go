package jsonrpc

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

// localMethod is a method that needs nothing of the NAS. It runs in the read loop, so a call that
// follows a login sees it.
type localMethod struct {
	maxParamCount int
	isPublic      bool // it needs no login and no anonymous scope
	run           func(*session, *call) (result any, _ error)
}

var localMethods = map[string]localMethod{
	"auth.login":              {3, true, (*session).logInWithPassword},
	"auth.login_ex":           {1, true, (*session).logInWithMechanism},
	"auth.login_with_api_key": {1, true, (*session).logInWithKey},
	"auth.logout":             {0, false, (*session).logOut},
	"auth.me":                 {0, false, (*session).describeUser},
	"auth.mechanism_choices":  {0, true, (*session).listMechanisms},
	"core.ping":               {0, true, (*session).ping},
	"core.set_options":        {1, true, (*session).setOptions},
	"core.unsubscribe":        {1, false, (*session).unsubscribe},
}

// credentialMembers has the mechanisms of auth.login_ex, and the member that holds the token in each.
var credentialMembers = map[string]string{"API_KEY_PLAIN": "api_key", "PASSWORD_PLAIN": "password"}

func (s *session) listMechanisms(*call) (any, error) {
	return slices.Sorted(maps.Keys(credentialMembers)), nil
}

func (s *session) ping(*call) (any, error) { return "pong", nil }

// logIn reports whether credential is a valid token. As on TrueNAS, a failure leaves an earlier login in effect.
func (s *session) logIn(c *call, attribute string, credential *jsonvalue.Value) (bool, error) {
	if err := checkRequired(attribute, credential, jsonvalue.String); err != nil {
		return false, err
	}
	next, err := s.server.authenticate(s.ctx, credential.Text())
	if next == nil {
		c.status = http.StatusUnauthorized
		return false, err
	}
	s.changeIdentity(next)
	return true, nil
}

func (s *session) logInWithKey(c *call) (any, error) { return s.logIn(c, "api_key", c.getParam(0)) }

// logInWithPassword ignores the user name and the one-time password.
func (s *session) logInWithPassword(c *call) (any, error) {
	return s.logIn(c, "password", c.getParam(1))
}

type object = map[string]any

func (s *session) logInWithMechanism(c *call) (any, error) {
	data := c.getParam(0)
	if err := checkRequired("login_data", data, jsonvalue.Object); err != nil {
		return nil, err
	}
	mechanism := data.Get("mechanism").Text()
	member, isOffered := credentialMembers[mechanism]
	if !isOffered {
		return nil, newParamError("login_data.mechanism",
			"Input should be API_KEY_PLAIN or PASSWORD_PLAIN; SCRAM is not offered")
	}
	prefix := "login_data." + mechanism + "."
	if err := checkRequired(prefix+"username", data.Get("username"), jsonvalue.String); err != nil {
		return nil, err
	}
	if isLoggedIn, err := s.logIn(c, prefix+member, data.Get(member)); !isLoggedIn {
		return object{"response_type": "AUTH_ERR"}, err
	}
	result := object{"response_type": "SUCCESS", "user_info": nil, "authenticator": "LEVEL_1", "reconnect_token": nil}
	if data.Get("login_options").Get("user_info").Text() != "false" {
		result["user_info"] = newUserInfo(s.getIdentity())
	}
	return result, nil
}

func (s *session) logOut(*call) (any, error) {
	s.changeIdentity(s.server.getAnonymousIdentity(s.ctx))
	return true, nil
}

func (s *session) describeUser(*call) (any, error) { return newUserInfo(s.getIdentity()), nil }

// nobodyID is the user and group ID of every client.
const nobodyID = 65534

// newUserInfo describes a client in the form of a TrueNAS user. All of it derives from the clients file.
func newUserInfo(user *identity) object {
	roles, allowlist := []string{}, []object{}
	for _, name := range slices.Sorted(maps.Keys(dataMethods)) {
		descriptor := dataMethods[name].descriptor
		if user.getScope(descriptor.Route) == nil {
			continue
		}
		allowlist = append(allowlist, object{"method": "CALL", "resource": name})
		if collections[name] != nil {
			allowlist = append(allowlist, object{"method": "SUBSCRIBE", "resource": name})
		}
		if role := descriptor.Upstream.Method.Role; role != "" && !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	return object{
		"pw_name": cmp.Or(user.getName(), "anonymous"), "pw_gecos": "", "pw_dir": "/", "pw_shell": "/usr/sbin/nologin",
		"pw_uid": nobodyID, "pw_gid": nobodyID, "grouplist": nil, "sid": nil, "source": "LOCAL", "local": true,
		"attributes": object{}, "account_attributes": []string{"LOCAL", "API_KEY"},
		"two_factor_config": object{"provisioning_uri": nil, "secret_configured": false, "interval": 30, "otp_digits": 6},
		"privilege": object{
			"roles": object{"$set": roles}, "allowlist": allowlist, "web_shell": false, "webui_access": false,
		},
	}
}

// newDefaultOptions returns the options of core.set_options. None has an effect: there are no jobs,
// private methods or Python exceptions.
func newDefaultOptions() map[string]bool {
	return map[string]bool{"legacy_jobs": true, "private_methods": false, "py_exceptions": false}
}

func (s *session) setOptions(c *call) (any, error) {
	given := c.getParam(0)
	if err := checkRequired("options", given, jsonvalue.Object); err != nil {
		return nil, err
	}
	options := maps.Clone(s.options)
	for name := range options {
		value := given.Get(name)
		if err := checkOptional("options."+name, value, jsonvalue.Bool); err != nil {
			return nil, err
		}
		if value.Kind() == jsonvalue.Bool {
			options[name] = value.Text() == "true"
		}
	}
	s.options = options
	return options, nil
}
