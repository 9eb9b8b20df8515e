package fakenas

import "strings"

const (
	bootTime      int64 = 1796000000 // Unix seconds
	uptimeSeconds       = 14*86400 + 3600
)

func (r Release) renderSystemInfo() object {
	fields := object{
		"version": r.Version, "buildtime": newDate(1790000000), "hostname": "nas.example", "timezone": "UTC",
		"physmem": 32 * gib, "ecc_memory": true, "model": "Example CPU", "cores": 8, "loadavg": []float64{0.42, 0.35, 0.3},
		"uptime": "14 days, 1:00:00.500000", "uptime_seconds": uptimeSeconds + 0.5,
		"boottime": newDate(bootTime), "datetime": newDate(bootTime + uptimeSeconds),
		"system_manufacturer": "Example Inc.", "system_product": "Example Product", "system_product_version": "1.0",
		"system_serial": "secret-serial", "license": object{"customer_name": "secret customer", "system_serial": "secret-serial"},
	}
	if !r.isCORE() {
		fields["physical_cores"] = 4
	}
	if !r.isAtLeast(v2404) {
		fields["birthday"] = nil
	}
	if r.isAtLeast(v2504) {
		fields["version"] = strings.TrimPrefix(r.Version, "TrueNAS-")
	}
	return fields
}
