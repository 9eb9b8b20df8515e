package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func newGrantInstance(t *testing.T, grant Grant) *Scope {
	instance, err := NewInstanceScope(grant, []string{"pool"}, []string{"pool"})
	require.NoError(t, err)
	return instance
}

func TestGrantTrimsOnlyWhatNoNameContains(t *testing.T) {
	instance := newGrantInstance(t, Grant{})
	for text, expected := range map[string]string{
		"tank/media ": "tank/media ", "tank/media /": "tank/media ", "tank/media \r\n": "tank/media ", "tank/ media": "tank/ media",
		"tank/media/ ": "tank/media/ ", " tank/media": "tank/media", "tank/media/\r\n": "tank/media",
	} {
		directory := strings.Replace(text, "tank", "/mnt/tank", 1)
		for _, grant := range []Grant{{Datasets: []string{text}}, {Paths: []string{directory}}} {
			narrowed, err := instance.Narrow(grant)
			require.NoError(t, err, "%q", grant)
			require.Equal(t, subtrees{expected}, narrowed.datasets, "%q", grant)
			for _, scope := range []*Scope{narrowed, newGrantInstance(t, grant)} {
				require.Equal(t, []string{"/mnt/" + expected}, scope.PathRoots(), "%q", grant)
			}
		}
	}
}

func TestOnlyDirectoryNameMayEndInOtherWhiteSpace(t *testing.T) {
	for _, suffix := range []string{"\t", "\u00a0", "\u3000"} {
		scope := newGrantInstance(t, Grant{Datasets: []string{"tank/a" + suffix}, Paths: []string{"/mnt/tank/a" + suffix}})
		require.Equal(t, subtrees{"tank/a"}, scope.datasets)
		require.Equal(t, []string{"/mnt/tank/a" + suffix}, scope.PathRoots())
	}
}

func TestNameOutsideInstanceByTrailingSpaceGrantsNothing(t *testing.T) {
	instance := newGrantInstance(t, Grant{Datasets: []string{"tank/media"}})
	for _, grant := range []Grant{{Datasets: []string{"tank/media "}}, {Paths: []string{"/mnt/tank/media "}}} {
		scope, err := instance.Narrow(grant)
		require.NoError(t, err)
		require.Equal(t, `routes ["pool"], but no dataset or path within the --allow flags`, scope.Describe())
	}
	_, err := newGrantInstance(t, Grant{Datasets: []string{"tank/media "}}).Narrow(Grant{Datasets: []string{"tank/media"}})
	require.ErrorContains(t, err, "outside --allow.datasets")
}

func TestRoutesAndPropertiesAreTrimmed(t *testing.T) {
	scope := newGrantInstance(t, Grant{Routes: []string{" /Pool/ "}, UserProperties: []string{" Comments \n"}})
	require.Equal(t, `routes ["pool"], all datasets, paths ["/mnt"], user properties ["comments"]`, scope.Describe())
}

func TestItemThatIsValidOnlyWithoutItsWhiteSpaceStillOpens(t *testing.T) {
	scope := narrow(t, newInstance(t, Grant{}), Grant{Datasets: []string{"tank/a// ", "tank/b\t "}, Paths: []string{"/mnt/tank/c\n "}})
	datasets, paths := scope.DeclaredRoots()
	require.Equal(t, []string{"tank/a", "tank/b", "/mnt/tank/c"}, append(datasets, paths...))
}
