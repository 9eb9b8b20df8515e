package resource

import (
	"slices"

	"github.com/truenas-facade/truenas-facade/internal/jsonvalue"
)

var (
	// defaultProperties are those that TrueNAS sends without extra.properties, under their ZFS names. Up to
	// 25.04, key_loaded and locked need keystatus.
	defaultProperties = []string{
		"aclmode", "acltype", "atime", "available", "casesensitivity", "checksum", "compression", "compressratio", "copies",
		"creation", "dedup", "encryption", "encryptionroot", "exec", "keyformat", "keystatus", "mountpoint", "origin",
		"pbkdf2iters", "quota", "readonly", "recordsize", "refquota", "refreservation", "reservation", "snapdev", "snapdir",
		"special_small_blocks", "sync", "used", "usedbychildren", "usedbydataset", "usedbyrefreservation", "usedbysnapshots",
		"volblocksize", "volsize", "xattr",
	}
	// requestOnlyProperties are sent from 25.10, only if they are named, and never in an event. Older
	// releases ignore their names. As on TrueNAS, a response has them only if its query names them.
	requestOnlyProperties = []string{"referenced", "logicalused", "logicalreferenced", "written", "refcompressratio", "guid"}
)

// extractRequestOnlyProperties moves them out of the nodes' records, where they would make the tree half as
// large again. It returns the change in bytes.
func extractRequestOnlyProperties(nodes []*datasetNode) (addedBytes int) {
	isFreed := map[*jsonvalue.Value]bool{} // equal fields of several records are one Value
	for _, node := range nodes {
		node.record = node.record.Edit(func(field *jsonvalue.Value) *jsonvalue.Value {
			index := slices.Index(requestOnlyProperties, field.Name())
			if index < 0 {
				return field
			}
			if node.requestOnly == nil {
				node.requestOnly = make([]jsonvalue.Templated, len(requestOnlyProperties))
			}
			node.requestOnly[index] = jsonvalue.NewTemplated(field, field.Get("rawvalue").Text())
			addedBytes += node.requestOnly[index].Bytes()
			if !isFreed[field] {
				isFreed[field] = true
				addedBytes -= field.Bytes()
			}
			return nil
		})
	}
	return addedBytes
}

// getField returns a field of the record or a request-only property, or nil. No scope is applied.
func (n *datasetNode) getField(name string) *jsonvalue.Value {
	if index := slices.Index(requestOnlyProperties, name); index >= 0 && n.requestOnly != nil {
		return n.requestOnly[index].Expand(name)
	}
	return n.record.Get(name)
}
