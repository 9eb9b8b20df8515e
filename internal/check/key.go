package check

import (
	"cmp"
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

// readOnlyAdminRole includes every other role that a route needs.
const readOnlyAdminRole = "READONLY_ADMIN"

var coreVersionPattern = regexp.MustCompile(`^TrueNAS-1\d\.`)

// printKeyAdvice prints the commands that create the narrowest key for the enabled routes.
func (c *checker) printKeyAdvice(ctx context.Context, isKeyAccepted bool) {
	methods := listMethods(c.config.Store.Instance)
	// The release decides, also where --truenas.api selects REST on 25.04.
	protocol, _, err := c.detect(ctx)
	if err != nil {
		protocol = c.config.Upstream.API
	}
	const heading = "\nTo create the narrowest key for these routes on %s, run in the NAS's shell:\n\n%s\n"
	if protocol == truenas.JSONRPC {
		fmt.Fprintf(c.out, heading, "25.04 and later", formatRoleCommands(methods))
		fmt.Fprintln(c.out, "\nThen set --truenas.user=facade.")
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

func formatRoleCommands(methods []*truenas.Method) string {
	var roles []string
	for _, m := range methods {
		if m.Role != "" && !slices.Contains(roles, m.Role) {
			roles = append(roles, m.Role)
		}
	}
	if slices.Contains(roles, readOnlyAdminRole) {
		roles = []string{readOnlyAdminRole}
	}
	// TrueNAS creates no key for a user without a role.
	roleList := cmp.Or(strings.Join(roles, `", "`), resource.Pools.Upstream.Method.Role)
	return `midclt call user.create '{"username": "facade", "full_name": "truenas-facade", "group_create": true,
  "random_password": true, "smb": false}'
midclt call privilege.create '{"name": "facade", "local_groups": ['"$(id -g facade)"'], "web_shell": false,
  "roles": ["` + roleList + `"]}'
midclt call api_key.create '{"name": "facade", "username": "facade"}'`
}
