package fakenas

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// fieldSelection is what the extras properties and retrieve_user_props select. The zero value is the default set.
type fieldSelection struct {
	hasPropertyList     bool
	propertyList        string // ZFS's names, separated by commas, so that the value can be a map key
	omitsUserProperties bool
}

func (r Release) parseFieldSelection(extra object) fieldSelection {
	selection := fieldSelection{omitsUserProperties: r.isAtLeast(v2504) && extra["retrieve_user_props"] == false}
	list, isList := extra["properties"].([]any)
	if !isList || !r.Extras {
		return selection
	}
	names := make([]string, len(list))
	for i, name := range list {
		names[i] = fmt.Sprint(name)
	}
	selection.hasPropertyList, selection.propertyList = true, strings.Join(names, ",")
	if r.AnyProperty {
		selection.propertyList = strings.ToLower(selection.propertyList)
	}
	return selection
}

// zfsNames has the ZFS property of each field that TrueNAS renames or derives.
var zfsNames = map[string]string{
	"deduplication": "dedup", "encryption_algorithm": "encryption", "key_format": "keyformat",
	"special_small_block_size": "special_small_blocks",
	"encrypted":                "encryption", "encryption_root": "encryptionroot", "key_loaded": "keystatus",
}

var encryptionProperties = []string{"encryption", "encryptionroot", "keyformat", "keylocation", "keystatus"}

// removeUnlistedFields applies a property list to a dataset's native fields. An unknown name is ignored.
func (r Release) removeUnlistedFields(fields object, propertyList string) {
	names := strings.Split(propertyList, ",")
	isListed := func(name string) bool { return slices.Contains(names, name) }
	maps.DeleteFunc(fields, func(field string, value any) bool {
		switch field {
		case "id", "name", "pool", "type":
			return false
		case "mountpoint": // a volume's null is always present
			return !r.AnyProperty && value != nil && !isListed(field)
		case "encrypted", "encryption_root", "key_loaded", "locked":
			if r.AnyProperty {
				return !slices.ContainsFunc(encryptionProperties, isListed)
			}
			if field == "locked" {
				return !isListed("encryption") || !isListed("keystatus")
			}
		}
		return !isListed(cmp.Or(zfsNames[field], field))
	})
}
