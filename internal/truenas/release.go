package truenas

import (
	"regexp"
	"slices"
	"strconv"
)

// ReadOnlyAdminRole includes every role that a Method needs.
const ReadOnlyAdminRole = "READONLY_ADMIN"

// Release is what /api/versions tells of the NAS's release. The zero value is an unknown release.
type Release struct {
	// Major is 25 for 25.04 and 25.10, and then 26, 27 and so on. It is 0 without a list of API versions.
	Major int
	// PredatesAPIVersions is set for CORE 13 to 24.10.
	PredatesAPIVersions bool
}

// Release returns the release behind the most recent connection. Timing has that of a specific call.
func (c *Client) Release() Release {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.release
}

// ProvesRealpath reports whether the realpath of a filesystem.listdir entry is known to come from an
// open descriptor, as it does from 24.10 to 27.x. hasXattrs is whether the entry has the field xattrs,
// which alone tells 24.10 from the releases before it.
func (r Release) ProvesRealpath(hasXattrs bool) bool {
	return hasXattrs && (r.PredatesAPIVersions || 25 <= r.Major && r.Major <= 27)
}

// SelectRole returns the narrowest role that includes role and that privilege.create accepts. From 27,
// it accepts only administrator roles.
func (r Release) SelectRole(role string) string {
	if r.Major == 25 || r.Major == 26 {
		return role
	}
	return ReadOnlyAdminRole
}

func (r Release) formatRoleAdvice(missingRole string) string {
	role := r.SelectRole(missingRole)
	if role != missingRole {
		role += ", which includes " + missingRole
	}
	return "give the key's user the role " + role
}

var apiVersionPattern = regexp.MustCompile(`^v(\d{1,4})(\.\d+)+$`)

// parseRelease returns an unknown release if any of apiVersions has an unknown form.
func parseRelease(apiVersions []string) Release {
	var majors []int
	for _, version := range apiVersions {
		match := apiVersionPattern.FindStringSubmatch(version)
		if match == nil {
			return Release{}
		}
		major, _ := strconv.Atoi(match[1])
		majors = append(majors, major)
	}
	newest := slices.Max(majors)
	// Early builds of 28 called themselves 27, and list v26.0.0. The 27 that shipped is the renamed 26.
	if newest == 27 && slices.Contains(majors, 26) {
		return Release{Major: 28}
	}
	return Release{Major: newest}
}
