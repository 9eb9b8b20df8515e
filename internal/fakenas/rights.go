package fakenas

import (
	"regexp"
	"slices"
	"strings"
)

// rights is what a key may do at one moment.
type rights struct {
	roles, allowlist, denied []string
	noSubscribe              bool
}

func (s State) currentRights() rights {
	roles := s.Roles
	if roles == nil {
		roles = []string{"READONLY_ADMIN"}
	}
	if s.FullAdmin {
		roles = slices.Concat(roles, []string{"FULL_ADMIN"})
	}
	if s.Release.ResourceEvents && (rights{roles: roles}).hasRole("DATASET_READ") {
		roles = slices.Concat(roles, []string{"ZFS_RESOURCE_READ"})
	}
	return rights{roles, s.Allowlist, s.Denied, s.NoSubscribe}
}

// hasRole reports whether the key has role, or a role that includes it.
func (r rights) hasRole(role string) bool {
	if role == "" || slices.Contains(r.roles, role) || slices.Contains(r.roles, "FULL_ADMIN") {
		return true
	}
	service, isRead := strings.CutSuffix(role, "_READ")
	return isRead && (slices.Contains(r.roles, "READONLY_ADMIN") || slices.Contains(r.roles, service+"_WRITE"))
}

func (r rights) allowsMethod(method string) bool {
	return r.hasRole(findRole(method)) && !slices.Contains(r.denied, method)
}

// allowsREST takes route as an allowlist has it: "GET /pool", or a template such as "GET /pool/id/{id}".
func (r rights) allowsREST(release Release, method, route string) bool {
	switch {
	case slices.Contains(r.denied, method):
		return false
	case release.RESTFullAdmin:
		return r.hasRole("FULL_ADMIN")
	case !release.Allowlists || r.allowlist == nil:
		return true
	}
	return slices.ContainsFunc(r.allowlist, func(glob string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") + "$").MatchString(route)
	})
}
