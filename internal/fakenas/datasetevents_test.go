package fakenas

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDatasetEventFieldsEqualQueryElement(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"25.04", "27"} {
		nas := startNAS(t, name, Sample())
		client := nas.logIn()
		client.requireResult(subscribe, DatasetQuery)
		requireEvent := func(change, id string) {
			events := client.drainEvents()
			require.Len(t, events, 1)
			require.Equal(t, []any{change, id}, []any{events[0].Change, events[0].ID})
			element := client.requireResult(DatasetQuery, [][]string{{"id", "=", id}}, object{"get": true})
			require.Equal(t, element, decode[any](t, events[0].Fields))
		}
		nas.CreateDataset(Dataset{Name: "tank/apps/a/b"})
		requireEvent("added", "tank/apps/a/b")
		nas.UpdateDataset("tank/apps", func(d *Dataset) { d.UserProperties["managedby"] = "other" })
		requireEvent("changed", "tank/apps")

		apps := client.requireResult(DatasetQuery, [][]string{{"id", "=", "tank/apps"}}, object{"get": true}).(object)
		require.Contains(t, string(marshal(apps)), `"rawvalue":"other"`)
		require.Equal(t, []string{"tank/apps/nextcloud", "tank/apps/gitea", "tank/apps/staging", "tank/apps/a"}, listNames(t, marshal(apps["children"])))
	}
}

func TestDestroyDatasetRemovesDescendantsFirst(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", Fixture{Datasets: []Dataset{{Name: "p"}, {Name: "p/a"}, {Name: "p/a/b"}, {Name: "p/a/b/c"}, {Name: "p/ab"}}})
	client := nas.logIn()
	client.requireResult(subscribe, DatasetQuery)
	nas.DestroyDataset("p/a")
	require.Equal(t, []event{
		{"removed", DatasetQuery, "p/a/b/c", nil}, {"removed", DatasetQuery, "p/a/b", nil}, {"removed", DatasetQuery, "p/a", nil},
	}, client.drainEvents())
	require.Equal(t, []string{"p", "p/ab"}, listNames(t, marshal(client.requireResult(DatasetQuery))))
	nas.Change(func(s *State) { require.Equal(t, []Dataset{{Name: "p"}, {Name: "p/ab"}}, s.Fixture.Datasets) })
}

func TestEventCanBeSentDuringCall(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "26", Fixture{Datasets: []Dataset{{Name: "p"}}})
	client := nas.logIn()
	client.requireResult(subscribe, DatasetQuery)
	nas.Change(func(s *State) { s.OnCall = func(Call) { nas.CreateDataset(Dataset{Name: "p/new"}) } })
	require.Equal(t, []string{"p"}, listNames(t, marshal(client.requireResult(DatasetQuery))))
	require.Len(t, client.drainEvents(), 1)
}

func BenchmarkDatasetOperationsAt20000(b *testing.B) {
	nas := New(Releases[len(Releases)-1], Generate(20000, 10, 1), true)
	for i := 0; b.Loop(); i++ {
		name := fmt.Sprint("tank/new", i)
		nas.CreateDataset(Dataset{Name: name})
		nas.UpdateDataset(name, func(d *Dataset) { d.Quota = gib })
		nas.DestroyDataset(name)
	}
}
