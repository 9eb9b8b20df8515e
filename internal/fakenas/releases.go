package fakenas

import (
	"slices"
	"strings"
)

// Release is how one TrueNAS release differs from the others. Differences that no test outside this
// package depends on are written as isAtLeast where they apply.
type Release struct {
	Name        string
	Version     string // the result of system.version
	APIVersions string // the result of /api/versions, separated by spaces
	number      releaseNumber

	// Protocols and rights.
	REST, JSONRPC   bool
	ListdirKeys     string // the separator in query-filters and query-options, over REST
	Allowlists      bool   // a key has an allowlist of REST routes
	RESTFullAdmin   bool   // REST requires the role FULL_ADMIN
	GroupRolesOnly  bool   // a new privilege may hold only roles such as READONLY_ADMIN; an older one keeps working
	KeyLoginRemoved bool   // auth.login_with_api_key is marked as removed: it works, and logs a warning on the NAS
	ResourceEvents  bool   // the collection zfs.resource.list exists, and DATASET_READ includes ZFS_RESOURCE_READ

	// Pools.
	GELI              bool // encrypt, encryptkey and related fields
	PoolSizes         bool
	StatusCode        bool
	IsUpgradedDefault bool // is_upgraded is false unless requested: the model's default, which 25.10 does not send
	AllSED            bool
	StateEvents       bool // a device fault sends an event

	// Datasets.
	Extras                  bool // extras other than flat are read; user_properties, creation and usedby* exist
	SystemInChildren        bool // .system is hidden at the top level only
	NestedProperties        bool // comments and managedby are inside user_properties; source_info exists
	AnyProperty             bool // extra.properties can name properties outside the default set, such as referenced
	SnapshotCountNeedsWrite bool // snapshots_count fails for a key without DATASET_WRITE

	// listdir and stat.
	OnlyMounts        bool // /mnt lists only mount points
	HidesIxApps       bool // and omits .ix-apps
	HidesLegacyApps   bool // ix-applications is omitted, and cannot be listed
	OmitsLoops        bool // a symlink loop is omitted, and does not fail the listing
	RealPathFromText  bool // the directory is opened after the symlink check, and realpath is not read from a descriptor
	StatResolvesAll   bool // stat's realpath is resolved even if the last component is not a symlink
	RefusesLineBreaks bool // a path with a line break is a validation error
	BrokenLinks       bool // broken symlinks are listed
	NonUTF8Names      bool // such names are listed with lone surrogates, and do not fail the listing
	ResolvesAll       bool // realpath is resolved for every entry
	HangsOnFIFO       bool // a listing that returns a FIFO blocks while it opens it
	RefusesSymlink    bool // a symlink in listdir's path is an error
	WholeSecondTimes  bool // stat truncates its timestamps to seconds
}

type releaseNumber int

const (
	v13   releaseNumber = 1300
	v2212 releaseNumber = 2212
	v2404 releaseNumber = 2404
	v2410 releaseNumber = 2410
	v2504 releaseNumber = 2504
	v2510 releaseNumber = 2510
	v26   releaseNumber = 2600
	v27   releaseNumber = 2700
	v28   releaseNumber = 2800
)

const (
	apiVersions2504 = "v25.04.0 v25.04.1 v25.04.2 "
	apiVersions2510 = "v25.10.0 v25.10.1 v25.10.2 v25.10.3 v25.10.4 v25.10.5 "
)

// Releases are the simulated releases, oldest first. 26 had only betas, and shipped as 27.
// 28 is the development branch.
var Releases = []Release{
	newRelease("13", v13, "TrueNAS-13.3-U1.2", ""),
	newRelease("22.12", v2212, "TrueNAS-SCALE-22.12.4.2", ""),
	newRelease("24.04", v2404, "TrueNAS-SCALE-24.04.2.5", ""),
	newRelease("24.10", v2410, "TrueNAS-SCALE-24.10.2.4", ""),
	newRelease("25.04", v2504, "TrueNAS-25.04.2.6", apiVersions2504),
	newRelease("25.10", v2510, "TrueNAS-25.10.7", apiVersions2504+apiVersions2510),
	newRelease("26", v26, "TrueNAS-26.0.0", apiVersions2504+apiVersions2510+"v26.0.0"),
	newRelease("27", v27, "TrueNAS-27.0.1", apiVersions2504+apiVersions2510+"v27.0.0"),
	newRelease("28", v28, "TrueNAS-28.0.0-MASTER", apiVersions2510+"v27.0.0 v27.1.0 v28.0.0"),
}

// FutureRelease is a release that the facade cannot know. It behaves as 28 does, and is not in Releases.
var FutureRelease = newRelease("future", v28, "TrueNAS-99.0.0", "v27.0.0 v27.1.0 v28.0.0 v99.0.0")

func newRelease(name string, n releaseNumber, version, apiVersions string) Release {
	between := func(first, last releaseNumber) bool { return first <= n && n <= last }
	return Release{
		Name: name, Version: version, APIVersions: apiVersions, number: n,

		REST: n <= v2510, JSONRPC: n >= v2504, ListdirKeys: choose(n >= v2504, "_", "-"),
		Allowlists: between(v2212, v2410), RESTFullAdmin: between(v2504, v2510),
		GroupRolesOnly: n >= v27, KeyLoginRemoved: n >= v28, ResourceEvents: n >= v28,

		GELI: n <= v2212, PoolSizes: n >= v2212, StatusCode: n >= v2404, IsUpgradedDefault: n >= v26,
		AllSED: n >= v26, StateEvents: between(v2504, v2510) || n >= v28,

		Extras: n >= v2212, SystemInChildren: n == v13, NestedProperties: n >= v2510, SnapshotCountNeedsWrite: n == v2504,
		AnyProperty: n >= v2510,

		OnlyMounts: n >= v2212, HidesIxApps: n >= v2410, BrokenLinks: n == v13, NonUTF8Names: n == v13,
		ResolvesAll: n >= v2410, HangsOnFIFO: between(v2410, v27), RefusesSymlink: n >= v26,
		WholeSecondTimes: between(v2212, v2404),
		HidesLegacyApps:  between(v2212, v2404), OmitsLoops: n >= v28, RealPathFromText: n >= v28,
		StatResolvesAll: n >= v27, RefusesLineBreaks: n >= v28,
	}
}

// FindRelease returns the release of that name.
func FindRelease(name string) (Release, bool) {
	index := slices.IndexFunc(Releases, func(r Release) bool { return r.Name == name })
	if index < 0 {
		return Release{}, false
	}
	return Releases[index], true
}

func (r Release) isAtLeast(n releaseNumber) bool { return r.number >= n }

func (r Release) isCORE() bool { return r.number == v13 }

// isPublicMethod reports whether method needs no credentials.
func (r Release) isPublicMethod(method string) bool { return method == Ping && r.isAtLeast(v2510) }

// listAPIVersions returns the result of /api/versions.
func (r Release) listAPIVersions() []string { return strings.Fields(r.APIVersions) }
