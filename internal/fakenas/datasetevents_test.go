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

func subscribeToDatasets(nas *testNAS, collections ...string) *rpcClient {
	client := nas.logIn()
	for _, collection := range collections {
		client.requireResult(subscribe, collection)
	}
	return client
}

func (c *rpcClient) drainEventSummaries() (summaries []string) {
	for _, e := range c.drainEvents() {
		summaries = append(summaries, fmt.Sprint(e.Collection, " ", e.Change, " ", e.ID))
	}
	return summaries
}

func TestDelayedEventHasPayloadOfItsOperation(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", Fixture{Datasets: []Dataset{{Name: "p"}, {Name: "p/old"}}})
	client := subscribeToDatasets(nas, DatasetQuery)
	deliverChanged := nas.DelayEvents(func() { nas.UpdateDataset("p", func(d *Dataset) { d.Quota = gib }) })
	deliverRemoved := nas.DelayEvents(func() { nas.DestroyDataset("p/old") })
	nas.CreateDataset(Dataset{Name: "p/old"})
	nas.CreateDataset(Dataset{Name: "p/new"})
	deliverRemoved()
	require.Equal(t, []string{
		"pool.dataset.query added p/old", "pool.dataset.query added p/new", "pool.dataset.query removed p/old",
	}, client.drainEventSummaries())
	deliverChanged()
	require.Equal(t, []string{"p/old"}, listNames(t, marshal(decode[object](t, client.drainEvents()[0].Fields)["children"])))
}

func TestHiddenParentHasVisibleChild(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "27", Fixture{Datasets: []Dataset{{Name: "p"}, {Name: "p/a", Hidden: true}, {Name: "p/a/b"}}})
	client := subscribeToDatasets(nas, DatasetQuery)
	datasets := client.requireResult(DatasetQuery).([]any)
	require.Equal(t, []string{"p", "p/a/b"}, listNames(t, marshal(datasets)))
	require.Equal(t, []string{"p/a/b"}, listNames(t, marshal(datasets[0].(object)["children"])))
	nas.DestroyDataset("p/a")
	require.Equal(t, []string{"pool.dataset.query removed p/a/b"}, client.drainEventSummaries())
}

func TestDatasetsCanBeDestroyedWhileResultIsHeld(t *testing.T) {
	t.Parallel()
	fixture, names := Fixture{Datasets: []Dataset{{Name: "p"}}}, []string{}
	for i := range 90 {
		names = append(names, fmt.Sprint("p/", i))
		fixture.Datasets = append(fixture.Datasets, Dataset{Name: names[i]})
		fixture.Files = append(fixture.Files, File{Path: "/mnt/" + names[i] + "/file", Type: Regular})
	}
	nas := startNAS(t, "27", fixture)
	client := subscribeToDatasets(nas, DatasetQuery)
	nas.Change(func(s *State) { s.OnCall = func(Call) { nas.DestroyDatasets(names) } })
	require.Len(t, client.requireResult(DatasetQuery), 91)
	require.Len(t, client.drainEvents(), 90)
	nas.Change(func(s *State) {
		require.Equal(t, []Dataset{{Name: "p"}}, s.Fixture.Datasets)
		require.Empty(t, s.Fixture.Files)
	})
}

func TestResourceEventPrecedesDatasetEventOn28(t *testing.T) {
	t.Parallel()
	nas := startNAS(t, "28", Sample())
	client := subscribeToDatasets(nas, DatasetQuery, ResourceList)
	nas.CreateDataset(Dataset{Name: "tank/a/b"})
	nas.UpdateDataset("tank/a", func(d *Dataset) { d.Quota = gib })
	nas.DestroyDataset("tank/a/b")
	require.Equal(t, []string{
		"zfs.resource.list added tank/a", "zfs.resource.list added tank/a/b", "pool.dataset.query added tank/a/b",
		"zfs.resource.list changed tank/a", "pool.dataset.query changed tank/a",
		"zfs.resource.list removed tank/a/b", "pool.dataset.query removed tank/a/b",
	}, client.drainEventSummaries())
}

func TestResourceOperationsSendOnlyResourceEvents(t *testing.T) {
	t.Parallel()
	for name, expected := range map[string][]string{"27": nil, "28": {
		"zfs.resource.list added tank/media/photos/new", "zfs.resource.list changed tank/media/photos/new",
		"zfs.resource.list removed tank/media/photos", "zfs.resource.list added tank/share/pictures",
	}} {
		nas := startNAS(t, name, Sample())
		nas.Change(func(s *State) { s.FullAdmin = true })
		client := subscribeToDatasets(nas, DatasetQuery, ResourceList)
		nas.CreateResource(Dataset{Name: "tank/media/photos/new"})
		nas.SetResource("tank/media/photos/new", func(d *Dataset) { d.ReadOnly = true })
		nas.RenameDataset("tank/media/photos", "tank/share/pictures")
		require.Equal(t, expected, client.drainEventSummaries())
		renamed := client.requireResult(DatasetQuery, [][]string{{"id", "=", "tank/share/pictures/new"}}, object{"get": true})
		require.Equal(t, true, renamed.(object)["readonly"].(object)["parsed"])
		entries := client.requireResult(Listdir, sharePath+"/pictures")
		require.ElementsMatch(t, []string{"new", "2025", "2026"}, listNames(t, marshal(entries)))
		client.requireError("does not exist", Listdir, "/mnt/tank/media/photos")
	}
}

func TestResourceChangeHasOnlyPropertiesThatWereSet(t *testing.T) {
	t.Parallel()
	require.JSONEq(t,
		`{"properties":{"quota":{"raw":"5","source":null,"value":5}},
		"user_properties":null,"inherited":[],"descendants_affected":false}`,
		string(marshal(renderResourceChange(Dataset{Name: "p"}, Dataset{Name: "p", Quota: 5}))))
	require.Equal(t, true, renderResourceChange(Dataset{Name: "p"}, Dataset{Name: "p", ReadOnly: true})["descendants_affected"])
}

func BenchmarkDestroy4500Of5000Datasets(b *testing.B) {
	fixture, names := Fixture{Datasets: []Dataset{{Name: "p"}}}, []string{}
	for i := range 5000 {
		names = append(names, fmt.Sprint("p/", i))
		fixture.Datasets = append(fixture.Datasets, Dataset{Name: names[i]})
	}
	for b.Loop() {
		New(FutureRelease, fixture, true).DestroyDatasets(names[:4500])
	}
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
