package check

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

var coreVersionPattern = regexp.MustCompile(`^TrueNAS-1\d\.`)

// printKeyAdvice prints the commands that create the narrowest key for the enabled routes.
func (c *checker) printKeyAdvice(ctx context.Context, isKeyAccepted bool) {
	methods := listMethods(c.config.Store.Instance)
	// The release decides, also where --truenas.api selects REST on 25.04.
	protocol, release, _ := c.detect(ctx)
	if protocol != truenas.JSONRPC && !release.PredatesAPIVersions { // a proxy may hide /api/versions
		protocol = c.config.Upstream.API
	}
	const heading = "\nTo create the narrowest key for these routes on %s, run in the NAS's shell:\n\n%s\n"
	if protocol == truenas.JSONRPC {
		roles := listRoles(methods, release)
		fmt.Fprintf(c.out, heading, formatRelease(release), formatRoleCommands(roles))
		fmt.Fprintln(c.out, "\nThen set --truenas.user=facade.")
		if slices.Contains(roles, truenas.ReadOnlyAdminRole) {
			fmt.Fprintln(c.out, "READONLY_ADMIN also reads users and shares. "+
				"After a leak, delete all keys of that user: a key can create more.")
		}
		return
	}
	if isKeyAccepted && c.isCORE(ctx) {
		fmt.Fprintln(c.out, "\nThis is TrueNAS CORE, where every key may do everything.")
		return
	}
	fmt.Fprintf(c.out, heading, "SCALE 22.02 to 24.10", formatAllowlistCommand(methods))
	if !isKeyAccepted {
		fmt.Fprintln(c.out, "\nOn CORE, keys have no allowlist: create one in the web UI.")
	}
}

// formatRelease names a release that has JSON-RPC.
func formatRelease(release truenas.Release) string {
	switch release.Major {
	case 0:
		return "25.04 and later"
	case 25:
		return "TrueNAS 25.04 and 25.10"
	default:
		return fmt.Sprint("TrueNAS ", release.Major)
	}
}

// isCORE is false after any error: only SCALE can forbid system.version.
func (c *checker) isCORE(ctx context.Context) bool {
	var version string
	_, err := c.call(ctx, resource.SystemVersion.Upstream.NewRequest(), func(in *jsontext.Decoder) error { return json.UnmarshalDecode(in, &version) })
	return err == nil && coreVersionPattern.MatchString(version)
}

func listMethods(scope *policy.Scope) (methods []*truenas.Method) {
	for _, upstream := range resource.ListUpstreams(scope) {
		methods = append(append(methods, upstream.Method), upstream.Auxiliary...)
	}
	return methods
}

func formatAllowlistCommand(methods []*truenas.Method) string {
	var entries []string
	for _, m := range methods {
		entries = append(entries, fmt.Sprintf(`  {"method": %q, "resource": %q}`, m.HTTPMethod, m.Path))
	}
	return `midclt call api_key.create '{"name": "facade", "allowlist": [` + "\n" + strings.Join(entries, ",\n") + `]}'`
}

// listRoles returns the narrowest roles for methods that release accepts in a new privilege.
func listRoles(methods []*truenas.Method, release truenas.Release) (roles []string) {
	for _, m := range methods {
		if role := release.SelectRole(m.Role); role != "" && !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	switch {
	case slices.Contains(roles, truenas.ReadOnlyAdminRole):
		return []string{truenas.ReadOnlyAdminRole}
	case len(roles) == 0: // TrueNAS creates no key for a user without a role
		return []string{release.SelectRole(resource.Pools.Upstream.Method.Role)}
	default:
		return roles
	}
}

func formatRoleCommands(roles []string) string {
	return `midclt call user.create '{"username": "facade", "full_name": "truenas-facade", "group_create": true,
  "random_password": true, "smb": false}'
midclt call privilege.create '{"name": "facade", "local_groups": ['"$(id -g facade)"'], "web_shell": false,
  "roles": ["` + strings.Join(roles, `", "`) + `"]}'
midclt call api_key.create '{"name": "facade", "username": "facade"}'`
}
