package fakenas

import (
	"encoding/json/jsontext"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// property is a ZFS property as TrueNAS reports it.
type property struct {
	Parsed     any            `json:"parsed"`
	RawValue   string         `json:"rawvalue"`
	Source     string         `json:"source"`
	SourceInfo jsontext.Value `json:"source_info,omitzero"`
	Value      any            `json:"value"`
}

func (d *Dataset) poolName() string {
	pool, _, _ := strings.Cut(d.Name, "/")
	return pool
}

// renderDataset returns a dataset's fields, without children.
func (r Release) renderDataset(d Dataset, selection fieldSelection) object {
	newProperty := func(parsed any, raw string, value any, source string) property {
		p := property{Parsed: parsed, RawValue: raw, Value: value, Source: source}
		if r.NestedProperties {
			p.SourceInfo = choose(source == "INHERITED", quoteString(d.poolName()), jsontext.Value("null"))
		}
		return p
	}
	newEnum := func(text, source string) property { return newProperty(text, text, strings.ToUpper(text), source) }
	newBool := func(on bool, source string) property {
		return newProperty(on, choose(on, "on", "off"), choose(on, "ON", "OFF"), source)
	}
	newSize := func(bytes int64) property {
		return newProperty(bytes, strconv.FormatInt(bytes, 10), humanize.IBytes(uint64(bytes)), "NONE")
	}
	newLimit := func(bytes int64) property {
		return choose(bytes == 0, newProperty(nil, "0", nil, "DEFAULT"), newSize(bytes))
	}

	inherited := choose(d.Name == d.poolName(), "LOCAL", "INHERITED")
	nameHash := int64(crc32.ChecksumIEEE([]byte(d.Name)))
	ratio := fmt.Sprintf("1.%02d", nameHash%100)
	fields := object{
		"id": d.Name, "name": d.Name, "pool": d.poolName(), "type": "FILESYSTEM", "mountpoint": d.mountpoint(),
		"encrypted": false, "encryption_root": nil, "key_loaded": false, "locked": d.Locked,
		"used": newSize(d.Used), "available": newSize(d.Available), "reservation": newLimit(0), "refreservation": newLimit(0),
		"compression":   newEnum(d.compression(), choose(d.Compression == "", inherited, "LOCAL")),
		"compressratio": newProperty(ratio, ratio, ratio+"x", "NONE"), "deduplication": newEnum("off", "DEFAULT"),
		"checksum": newBool(true, "DEFAULT"), "copies": newProperty(1, "1", "1", "DEFAULT"), "sync": newEnum("standard", "DEFAULT"),
		"readonly": newBool(d.ReadOnly, "DEFAULT"), "origin": newEnum(d.Origin, "NONE"),
		"key_format": newProperty("none", "none", nil, "DEFAULT"), "encryption_algorithm": newProperty("off", "off", nil, "DEFAULT"),
		"pbkdf2iters": newEnum("0", "DEFAULT"), "special_small_block_size": newEnum("0", "DEFAULT"),
	}
	if d.EncryptionRoot != "" {
		fields["encrypted"], fields["encryption_root"], fields["key_loaded"] = true, d.EncryptionRoot, !d.Locked
		fields["key_format"], fields["encryption_algorithm"] = newEnum("passphrase", "NONE"), newEnum("aes-256-gcm", "NONE")
	}
	if d.Volume {
		fields["type"], fields["mountpoint"], fields["volsize"], fields["volblocksize"] = "VOLUME", nil, newSize(d.Used), newSize(16384)
	} else {
		fields["quota"], fields["refquota"], fields["recordsize"] = newLimit(d.Quota), newLimit(0), newSize(131072)
		fields["aclmode"], fields["acltype"], fields["snapdir"] = newEnum("discard", inherited), newEnum("posix", inherited), newEnum("hidden", "DEFAULT")
		fields["atime"], fields["exec"], fields["xattr"] = newBool(false, inherited), newBool(true, "DEFAULT"), newBool(true, "LOCAL")
		fields["casesensitivity"] = newEnum(choose(d.IgnoresCase, "insensitive", "sensitive"), "NONE")
	}
	ownBytes := d.Used - d.UsedByChildren
	snapshotBytes := ownBytes / 100 * int64(min(d.Snapshots, 100)) &^ 4095
	if r.Extras {
		created := 1700000000 + nameHash%90000000
		fields["snapdev"] = newEnum("hidden", "DEFAULT")
		fields["creation"] = newProperty(newDate(created), fmt.Sprint(created), time.Unix(created, 0).UTC().Format("Mon Jan _2 15:04 2006"), "NONE")
		fields["usedbydataset"], fields["usedbysnapshots"] = newSize(ownBytes-snapshotBytes), newSize(snapshotBytes)
		fields["usedbychildren"], fields["usedbyrefreservation"] = newSize(d.UsedByChildren), newSize(0)
	}
	if r.AnyProperty && selection.hasPropertyList {
		referenced := ownBytes - snapshotBytes
		for name, bytes := range map[string]int64{
			"referenced": referenced, "written": choose(d.Snapshots == 0, referenced, snapshotBytes/2),
			"logicalused":       d.Used + d.Used/100*(nameHash%100),
			"logicalreferenced": referenced + referenced/100*(nameHash%100),
		} {
			digits := strconv.FormatInt(bytes, 10) // TrueNAS formats only the default sizes
			fields[name] = newProperty(bytes, digits, digits, "NONE")
		}
		fields["refcompressratio"] = newEnum(ratio, "NONE")
		guid := 1<<63 | uint64(nameHash)
		fields["guid"] = newProperty(guid, fmt.Sprint(guid), fmt.Sprint(guid), "NONE")
		fields["keystatus"] = newEnum(choose(d.EncryptionRoot == "", "none", choose(d.Locked, "unavailable", "available")), "NONE")
		fields["keylocation"] = newEnum(choose(d.EncryptionRoot == d.Name, "file:///secret/key", "none"), "DEFAULT")
	}
	if selection.hasPropertyList {
		r.removeUnlistedFields(fields, selection.propertyList)
	}
	if selection.omitsUserProperties {
		return fields
	}
	userProperties := object{}
	for name, text := range d.UserProperties {
		choose(strings.Contains(name, ":") || r.NestedProperties, userProperties, fields)[name] = newProperty(text, text, text, "LOCAL")
	}
	if r.Extras {
		fields["user_properties"] = userProperties
	}
	return fields
}
