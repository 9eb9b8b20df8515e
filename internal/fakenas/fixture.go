package fakenas

import (
	"cmp"
	"maps"
	"path"
	"slices"
)

// Fixture is what a simulated NAS stores.
type Fixture struct {
	Pools            []Pool
	Datasets         []Dataset // parents before their children; each filesystem is a directory at its mountpoint
	Files            []File    // ancestor directories are implied; a later entry replaces an earlier one
	Alerts           []Alert
	ReplicationTasks []ReplicationTask

	// Recorded results are sent unchanged instead of simulated ones, whatever the call's parameters.
	// A key is a method, or for Listdir a path, which then exists as a directory.
	Recorded map[string][]byte
}

// Pool is a storage pool.
type Pool struct {
	Name, Status    string
	Size, Allocated int64
	Unhealthy       bool // healthy is false although Status is ONLINE, as after data corruption
}

// Dataset is a filesystem or a volume.
type Dataset struct {
	Name                   string
	Used, Available, Quota int64
	UsedByChildren         int64 // part of Used
	Volume, ReadOnly       bool
	Locked                 bool // not mounted: its directory is empty, and is not a mount point
	IgnoresCase            bool
	FormD                  bool   // a name is found in any Unicode normalization form, and stored as it was created
	Mountpoint             string // a path, "legacy" or "none"; empty means /mnt/<Name>. Children do not inherit it.
	Hidden                 bool   // absent from results and events. Its children are not, and take its place in the tree.
	EncryptionRoot, Origin string
	Compression            string // empty means lz4, inherited from the pool
	UserProperties         map[string]string
	Snapshots              int
}

func (d *Dataset) mountpoint() string { return cmp.Or(d.Mountpoint, "/mnt/"+d.Name) }

func (d *Dataset) compression() string { return cmp.Or(d.Compression, "lz4") }

func (d *Dataset) isHidden() bool { return d.Hidden || isSystemDataset(d.Name) }

func (d *Dataset) hasDirectory() bool {
	return !d.Volume && !isSystemDataset(d.Name) && path.IsAbs(d.mountpoint())
}

// File is a directory entry of any type.
type File struct {
	Path   string // need not be UTF-8
	Type   FileType
	Target string // of a symlink; absolute or relative
	Size   int64

	// GeneratedFileCount gives a directory this many further regular files, named IMG_0000000.jpg and
	// so on. They take no memory: a listing writes them as a stream.
	GeneratedFileCount int
}

// FileType is listdir's type.
type FileType string

// The file types.
const (
	Directory FileType = "DIRECTORY"
	Regular   FileType = "FILE"
	Symlink   FileType = "SYMLINK"
	FIFO      FileType = "OTHER"
)

// clone copies everything that a mutation can write to.
func (f Fixture) clone() Fixture {
	f.Pools, f.Datasets, f.Files = slices.Clone(f.Pools), slices.Clone(f.Datasets), slices.Clone(f.Files)
	f.Alerts, f.ReplicationTasks, f.Recorded = slices.Clone(f.Alerts), slices.Clone(f.ReplicationTasks), maps.Clone(f.Recorded)
	for i := range f.Datasets {
		f.Datasets[i].UserProperties = maps.Clone(f.Datasets[i].UserProperties)
	}
	return f
}

// deriveSpace sets each dataset's Available and UsedByChildren from the pools' free space, Used and Quota.
func (f Fixture) deriveSpace() {
	byName := map[string]*Dataset{}
	for i := range f.Datasets {
		d := &f.Datasets[i]
		byName[d.Name] = d
		if parent := byName[path.Dir(d.Name)]; parent != nil {
			d.Available = parent.Available
			parent.UsedByChildren += d.Used
		} else {
			pool := f.Pools[slices.IndexFunc(f.Pools, func(p Pool) bool { return p.Name == d.Name })]
			d.Available = pool.Size - pool.Allocated
		}
		if d.Quota > 0 {
			d.Available = min(d.Available, d.Quota-d.Used)
		}
	}
}
