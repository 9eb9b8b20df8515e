package fakenas

// The simulated methods. PoolQuery, DatasetQuery, AlertList and ReplicationQuery also name event collections.
const (
	PoolQuery        = "pool.query"
	DatasetQuery     = "pool.dataset.query"
	Listdir          = "filesystem.listdir"
	Stat             = "filesystem.stat"
	SystemInfo       = "system.info"
	SystemVersion    = "system.version"
	Ping             = "core.ping"
	AlertList        = "alert.list"
	ReplicationQuery = "replication.query"

	// ResourceList is simulated only as an event collection, on a release with ResourceEvents.
	ResourceList = "zfs.resource.list"

	LoginWithAPIKey = "auth.login_with_api_key"
	LoginEx         = "auth.login_ex"
	AuthMe          = "auth.me"
	logout          = "auth.logout"
	unsubscribe     = "core.unsubscribe"
	subscribe       = "core.subscribe"
)

type methodSpec struct {
	restRoute string // the HTTP method, and the path below /api/v2.0
	role      string // required from 25.04; empty if any login may call the method
}

var methodSpecs = map[string]methodSpec{
	PoolQuery:        {"GET /pool", "POOL_READ"},
	DatasetQuery:     {"GET /pool/dataset", "DATASET_READ"},
	Listdir:          {"POST /filesystem/listdir", "FILESYSTEM_ATTRS_READ"},
	Stat:             {"POST /filesystem/stat", "FILESYSTEM_ATTRS_READ"},
	SystemInfo:       {"GET /system/info", "READONLY_ADMIN"},
	SystemVersion:    {"GET /system/version", ""},
	Ping:             {"GET /core/ping", ""},
	AlertList:        {"GET /alert/list", "ALERT_LIST_READ"},
	ReplicationQuery: {"GET /replication", "REPLICATION_TASK_READ"},
}

// findRole returns the role that a method or an event collection requires.
func findRole(method string) string {
	return choose(method == ResourceList, "ZFS_RESOURCE_READ", methodSpecs[method].role)
}

func isFilesystemMethod(method string) bool { return method == Listdir || method == Stat }
