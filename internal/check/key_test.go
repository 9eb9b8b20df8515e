package check

import (
	"encoding/json/jsontext"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

func listRouteMethods(t *testing.T, routes ...string) []*truenas.Method {
	scope, err := resource.NewInstanceScope(policy.Grant{Routes: routes})
	require.NoError(t, err)
	return listMethods(scope)
}

func TestRoleCommandsNameOnlyTheRolesOfTheRoutes(t *testing.T) {
	for routes, expected := range map[string]string{
		"pool pool/id":                  `["POOL_READ"]`,
		"filesystem/listdir alert/list": `["FILESYSTEM_ATTRS_READ", "ALERT_LIST_READ"]`,
		"pool/dataset system/info":      `["READONLY_ADMIN"]`,
		"core/ping":                     `["POOL_READ"]`,
	} {
		methods := listRouteMethods(t, strings.Fields(routes)...)
		for _, major := range []int{25, 26} {
			require.Contains(t, formatRoleCommands(listRoles(methods, truenas.Release{Major: major})), `"roles": `+expected)
		}
		for _, major := range []int{0, 27, 28, 35} {
			require.Equal(t, []string{"READONLY_ADMIN"}, listRoles(methods, truenas.Release{Major: major}))
		}
	}
}

func TestCommandsPassValidJSONThroughAShell(t *testing.T) {
	methods := listRouteMethods(t, resource.ListRoutes(false)...)
	const stubs = `id() { echo 3000; }; midclt() { printf '%s\0' "$3"; }; `
	roles := []string{"POOL_READ", "DATASET_READ"}
	output, err := exec.Command("sh", "-c", stubs+formatRoleCommands(roles)+"\n"+formatAllowlistCommand(methods)).Output()
	require.NoError(t, err)
	arguments := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
	require.Len(t, arguments, 4)
	for _, argument := range arguments {
		require.True(t, jsontext.Value(argument).IsValid(), argument)
	}
	require.Contains(t, arguments[1], `"local_groups": [3000]`)
}

func TestManualAgreesWithTheRegistry(t *testing.T) {
	page, err := os.ReadFile("../../docs/connecting.md")
	require.NoError(t, err)
	defaults := listRouteMethods(t, resource.ListRoutes(true)...)
	require.Contains(t, string(page), formatRoleCommands(listRoles(defaults, truenas.Release{Major: 27})))
	require.Contains(t, string(page), formatRoleCommands(listRoles(defaults, truenas.Release{Major: 25})))
	require.Contains(t, string(page), formatAllowlistCommand(defaults))
	for _, d := range resource.Registry {
		row := regexp.MustCompile("(?m)^\\|[^|]*`" + d.Route + "`.*").FindString(string(page))
		for _, method := range listRouteMethods(t, d.Route) {
			require.Contains(t, row, "`"+method.HTTPMethod+" "+method.Path+"`", d.Route)
			require.Contains(t, row, method.Role, d.Route)
		}
	}
}
