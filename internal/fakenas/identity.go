package fakenas

import (
	"maps"
	"slices"
)

// noSubscribeRole stands for State.NoSubscribe, because a real key's rights differ only by its roles.
const noSubscribeRole = "SIMULATED_NO_SUBSCRIBE"

// listRoles returns the key's roles with the simulated ones that they include, but not those of denied methods.
func (r rights) listRoles() []string {
	roles := slices.Clone(r.roles)
	for _, spec := range methodSpecs {
		if spec.role != "" && r.hasRole(spec.role) {
			roles = append(roles, spec.role)
		}
	}
	if r.hasRole("POOL_READ") {
		roles = append(roles, "POOL_SCRUB_READ")
	}
	if r.noSubscribe {
		roles = append(roles, noSubscribeRole)
	}
	for _, method := range r.denied {
		roles = slices.DeleteFunc(roles, func(role string) bool { return role == findRole(method) })
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

// renderUser returns the result of auth.me. Its allowlist has only the simulated methods.
func (r rights) renderUser() object {
	var allowlist []object
	for _, method := range slices.Sorted(maps.Keys(methodSpecs)) {
		if findRole(method) != "" && r.allowsMethod(method) {
			allowlist = append(allowlist, object{"method": "CALL", "resource": method})
		}
	}
	return object{
		"pw_name": User, "pw_gecos": "", "pw_dir": "/", "pw_shell": "/bin/sh", "pw_uid": 3000, "pw_gid": 3000,
		"grouplist": nil, "sid": nil, "source": "LOCAL", "local": true, "attributes": object{},
		"account_attributes": []string{"LOCAL", "API_KEY"},
		"two_factor_config":  object{"provisioning_uri": nil, "secret_configured": false, "interval": 30, "otp_digits": 6},
		"privilege": object{
			"roles": object{"$set": r.listRoles()}, "allowlist": allowlist,
			"web_shell": false, "webui_access": r.hasRole("READONLY_ADMIN"),
		},
	}
}

// handleLogout leaves the socket open.
func (s *session) handleLogout() result {
	if s.rights.Swap(nil) == nil {
		return result{err: errNotAuthenticated}
	}
	return result{body: marshal(true)}
}

func (s *session) handleAuthMe() result {
	sessionRights, err := s.authorize(AuthMe)
	if err != nil {
		return result{err: err}
	}
	return result{body: marshal(sessionRights.renderUser())}
}
