package api_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/truenas-facade/truenas-facade/api"
)

func ExampleClient_Pools() {
	client, err := api.NewClient(baseURL) // such as "http://localhost:8080/truenas/api/v2.0"
	if err != nil {
		log.Fatal(err)
	}
	pools, err := client.Pools(context.Background(), nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, pool := range pools {
		if pool.Free == nil { // while the pool is offline, and on CORE
			fmt.Println(pool.Name, pool.Status)
			continue
		}
		fmt.Println(pool.Name, pool.Status, *pool.Free>>30, "GiB free")
	}
	// Output:
	// tank ONLINE 9840 GiB free
	// fast DEGRADED 464 GiB free
	// old backup OFFLINE
}

func ExampleClient_Datasets() {
	client, err := api.NewClient(baseURL)
	if err != nil {
		log.Fatal(err)
	}
	largest, err := client.Datasets(context.Background(), &api.ListDatasetsParams{
		Pool: new("tank"), Encrypted: new(true), Sort: &api.Sort{"-used.parsed"}, Limit: new(2),
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, dataset := range largest {
		fmt.Println(dataset.Name, *dataset.Used.Parsed>>30, "GiB, locked:", dataset.Locked)
	}
	// Output:
	// tank/private 96 GiB, locked: false
	// tank/private/vault 65 GiB, locked: true
}

func ExampleClient_Directory() {
	client, err := api.NewClient(baseURL)
	if err != nil {
		log.Fatal(err)
	}
	entries, err := client.Directory(context.Background(), api.ListdirRequest{
		Path:         "/mnt/tank/media/photos",
		QueryFilters: api.QueryFilters{{"type", "=", "DIRECTORY"}},
		QueryOptions: api.QueryOptions{OrderBy: []string{"-name"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, entry := range entries {
		fmt.Println(entry.Path)
	}
	// Output:
	// /mnt/tank/media/photos/2026
	// /mnt/tank/media/photos/2025
}

func ExampleClient_Datasets_oneLevel() {
	client, err := api.NewClient(baseURL)
	if err != nil {
		log.Fatal(err)
	}
	children, err := client.Datasets(context.Background(), &api.ListDatasetsParams{
		Parent: new("fast"), Type: new(api.DatasetTypeFILESYSTEM), Fields: &api.Fields{"child_count"},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, dataset := range children {
		fmt.Println(dataset.Name, *dataset.ChildCount)
	}
	// Output:
	// fast/scratch 0
	// fast/vms 2
}

// The item routes need --allow.routes.
func ExampleClient_Dataset() {
	client, err := api.NewClient(baseURL)
	if err != nil {
		log.Fatal(err)
	}
	pool, err := client.Pool(context.Background(), 2, nil)
	if err != nil {
		log.Fatal(err)
	}
	dataset, err := client.Dataset(context.Background(), pool.Name+"/vms/router", nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dataset.Name, dataset.Type == api.DatasetTypeVOLUME)
	// Output: fast/vms/router true
}

// The route filesystem/resolve needs --allow.routes.
func ExampleClient_Resolve() {
	client, err := api.NewClient(baseURL)
	if err != nil {
		log.Fatal(err)
	}
	resolved, err := client.Resolve(context.Background(), "/mnt/tank/media/photos/2026/")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(resolved.Path)
	if resolved.Dataset != nil && resolved.Readonly != nil {
		fmt.Println(*resolved.Dataset, "read-only:", *resolved.Readonly)
	}
	// Output:
	// /mnt/tank/media/photos/2026
	// tank/media/photos read-only: false
}

// The route metrics needs --allow.routes.
func ExampleClient_Metrics() {
	client, err := api.NewClient(baseURL)
	if err != nil {
		log.Fatal(err)
	}
	text, err := client.Metrics(context.Background(), &api.GetMetricsParams{Name: new("tank/private/vault")})
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "truenas_dataset_locked") {
			fmt.Print(line)
		}
	}
	// Output: truenas_dataset_locked{dataset="tank/private/vault",pool="tank",type="FILESYSTEM"} 1
}

// The system routes need --allow.routes.
func ExampleClient_SystemInfo() {
	client, err := api.NewClient(baseURL)
	if err != nil {
		log.Fatal(err)
	}
	if err := client.CheckConnection(context.Background()); err != nil {
		log.Fatal(err)
	}
	version, err := client.SystemVersion(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	info, err := client.SystemInfo(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(version, "with", info.Cores, "cores")
	// Output: TrueNAS-27.0.1 with 8 cores
}

func ExampleClient_Alerts() {
	client, err := api.NewClient(baseURL)
	if err != nil {
		log.Fatal(err)
	}
	alerts, err := client.Alerts(context.Background(), &api.ListAlertsParams{Level: new(api.AlertLevelNOTICE), Dismissed: new(false)})
	if err != nil {
		log.Fatal(err)
	}
	for _, alert := range alerts {
		fmt.Println(alert.Klass, *alert.Formatted)
	}
	// Output: ZpoolCapacityNotice Space usage for pool 'fast' is 77%.
}

func ExampleClient_ReplicationTasks() {
	client, err := api.NewClient(baseURL)
	if err != nil {
		log.Fatal(err)
	}
	tasks, err := client.ReplicationTasks(context.Background(), nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, task := range tasks {
		if task.State.State == api.ReplicationStatusERROR {
			fmt.Println(task.Name, "failed")
		}
	}
	// Output: apps offsite failed
}

func ExampleStatusError() {
	client, err := api.NewClient(baseURL, api.WithToken("tnf_EXAMPLE"))
	if err != nil {
		log.Fatal(err)
	}
	_, err = client.Directory(context.Background(), api.ListdirRequest{Path: "/mnt/tank/missing"})
	if statusError, ok := errors.AsType[*api.StatusError](err); ok {
		fmt.Println(statusError.Status, statusError.Body.Errno, statusError.Body.Message)
	}
	// Output: 422 2 Directory /mnt/tank/missing does not exist
}
