package fakenas

import (
	"fmt"
	"maps"
	"strconv"
)

// Degrade fails a disk of the first pool. Only releases with StateEvents send an event.
func (n *NAS) Degrade() {
	n.mutateAndPublish(func(s *storage) []event {
		s.fixture.Pools[0].Status = "DEGRADED"
		if !s.release.StateEvents {
			return nil
		}
		return []event{{"changed", PoolQuery, 1, marshal(s.release.renderPool(1, s.fixture.Pools[0], false))}}
	})
}

func (r Release) renderPools(pools []Pool, withIsUpgraded bool) (list []object) {
	for i, p := range pools {
		list = append(list, r.renderPool(i+1, p, withIsUpgraded))
	}
	return list
}

func (r Release) renderPool(id int, p Pool, withIsUpgraded bool) object {
	ifImported := func(value any) any {
		if p.Status == "OFFLINE" {
			return nil
		}
		return value
	}
	fields := object{
		"id": id, "name": p.Name, "guid": fmt.Sprint(uint64(17e18) + uint64(id)), "path": "/mnt/" + p.Name,
		"status": p.Status, "healthy": p.Status == "ONLINE" && !p.Unhealthy, "status_detail": nil,
		"autotrim": object{"parsed": "off", "rawvalue": "off", "value": "off", "source": "DEFAULT"},
		"scan": ifImported(object{
			"function": "SCRUB", "state": "FINISHED", "start_time": newDate(1797120000), "end_time": newDate(1797141600), "pause": nil,
			"percentage": 100.44, "bytes_to_process": p.Allocated, "bytes_processed": p.Allocated, "bytes_issued": p.Allocated,
			"errors": 0, "total_secs_left": nil,
		}),
		"topology": ifImported(object{
			"data": []object{renderMirror(id, p)}, "log": []object{}, "cache": []object{}, "spare": []object{}, "special": []object{}, "dedup": []object{},
		}),
	}
	statusCode := choose(p.Status == "ONLINE", "OK", "REMOVED_DEV")
	if p.Status == "DEGRADED" {
		fields["status_detail"] = "A disk was removed. The pool works on without redundancy."
	} else if p.Unhealthy {
		statusCode, fields["status_detail"] = "CORRUPT_DATA", "A device had an error that corrupted data."
	}
	if r.GELI {
		maps.Copy(fields, object{"encrypt": 0, "encryptkey": "secret-uuid", "encryptkey_path": "/data/geli/secret-uuid.key", "is_decrypted": true})
	}
	if r.PoolSizes {
		fields["warning"], fields["fragmentation"] = false, ifImported("9")
		for name, bytes := range map[string]int64{"size": p.Size, "allocated": p.Allocated, "free": p.Size - p.Allocated, "freeing": 0} {
			fields[name], fields[name+"_str"] = ifImported(bytes), ifImported(strconv.FormatInt(bytes, 10))
		}
	}
	if r.StatusCode {
		fields["status_code"] = ifImported(statusCode)
	}
	if r.isAtLeast(v2410) {
		fields["expand"] = nil
	}
	if r.isAtLeast(v2504) {
		fields["dedup_table_size"], fields["dedup_table_quota"] = ifImported(0), ifImported("auto")
	}
	if withIsUpgraded && r.Extras || r.IsUpgradedDefault {
		fields["is_upgraded"] = withIsUpgraded
	}
	if r.AllSED {
		fields["all_sed"] = ifImported(false)
	}
	return fields
}

func renderMirror(id int, p Pool) object {
	newVdev := func(n int, kind, status string, size, allocated int64) object {
		return object{
			"type": kind, "status": status, "guid": fmt.Sprint(int64(4e18) + int64(id*10+n)), "path": nil, "children": []object{}, "unavail_disk": nil,
			"stats": object{
				"timestamp": int64(86400e9) + int64(n), "read_errors": 0, "write_errors": 0, "checksum_errors": 0, "size": size, "allocated": allocated,
				"ops": []int{0, 1200 + n, 3400, 0, 0, 0, 0}, "bytes": []int{0, 4915200, 13926400, 0, 0, 0, 0}, "fragmentation": 9,
				"self_healed": 0, "configured_ashift": 12, "logical_ashift": 9, "physical_ashift": 12,
			},
		}
	}
	var disks []object
	for n := range 2 {
		name := fmt.Sprintf("sd%c", 'a'+(id*2+n)%26)
		disk := newVdev(n+1, "DISK", "ONLINE", 0, 0)
		maps.Copy(disk, object{"name": name + "1", "path": "/dev/" + name + "1", "device": name + "1", "disk": name})
		if n == 1 && p.Status == "DEGRADED" {
			disk["status"], disk["unavail_disk"] = "REMOVED", object{
				"name": name, "model": "EXAMPLE_2TB", "size": p.Size, "serial": "secret-serial", "lunid": "secret-lun", "identifier": "{serial}secret-serial",
			}
		}
		disks = append(disks, disk)
	}
	group := newVdev(0, "MIRROR", p.Status, p.Size, p.Allocated)
	group["name"], group["children"] = "mirror-0", disks
	return group
}
