package fakenas

const (
	gib = int64(1) << 30
	tib = gib << 10
)

// Sample is an invented home NAS. Text that the facade must redact contains "secret".
func Sample() Fixture {
	fixture := Fixture{Pools: []Pool{
		{Name: "tank", Status: "ONLINE", Size: 16 * tib, Allocated: 6*tib + 400*gib},
		{Name: "fast", Status: "DEGRADED", Size: 2 * tib, Allocated: 1*tib + 560*gib},
		{Name: "old backup", Status: "OFFLINE"},
	}}
	fixture.Datasets = []Dataset{
		{Name: "tank", Used: 6*tib + 400*gib},
		{Name: "tank/.system", Used: gib},
		{Name: "tank/.system/syslog", Used: gib / 4},
		{Name: "tank/app", Used: 12 * gib, Snapshots: 3},
		{Name: "tank/apps", Used: 310 * gib, Quota: 500 * gib, Compression: "zstd", UserProperties: map[string]string{
			"managedby": "kubeapps", "quota_warning": "80", "comments": "secret note", "org.example:team": "platform",
		}},
		{Name: "tank/apps/nextcloud", Used: 240 * gib, Snapshots: 14},
		{Name: "tank/apps/nextcloud/data", Used: 231 * gib, Snapshots: 14},
		{Name: "tank/apps/nextcloud/db", Used: 9 * gib, Snapshots: 14},
		{Name: "tank/apps/gitea", Used: 58 * gib},
		{Name: "tank/apps/staging", Used: 12 * gib, Origin: "tank/app@release"},
		{Name: "tank/media", Used: 4*tib + 100*gib},
		{Name: "tank/media/films", Used: 3 * tib},
		{Name: "tank/media/music", Used: 324 * gib, ReadOnly: true},
		{Name: "tank/media/photos", Used: 800 * gib, Snapshots: 52},
		{Name: "tank/private", Used: 96 * gib, EncryptionRoot: "tank/private"},
		{Name: "tank/private/documents", Used: 31 * gib, EncryptionRoot: "tank/private"},
		{Name: "tank/private/vault", Used: 65 * gib, EncryptionRoot: "tank/private/vault", Locked: true},
		{Name: "tank/share", Used: 1*tib + 800*gib, IgnoresCase: true},
		{Name: "fast", Used: 1*tib + 560*gib},
		{Name: "fast/scratch", Used: 900 * gib},
		{Name: "fast/vms", Used: 684 * gib},
		{Name: "fast/vms/builder", Used: 512 * gib, Volume: true, UserProperties: map[string]string{"org.example:passphrase": "secret words"}},
		{Name: "fast/vms/router", Used: 172 * gib, Volume: true},
	}
	fixture.deriveSpace()
	fixture.Files = []File{
		{Path: "/etc/secret/shadow", Type: Regular, Size: 987},
		{Path: "/mnt/.ix-apps/secret.yaml", Type: Regular, Size: 512},
		{Path: "/mnt/tank/app/settings.ini", Type: Regular, Size: 220},
		{Path: "/mnt/tank/apps/nextcloud/data/uploads/report.pdf", Type: Regular, Size: 482113},
		{Path: "/mnt/tank/media/photos/2025/harbour.jpg", Type: Regular, Size: 4812331},
		{Path: "/mnt/tank/media/photos/2026/forêt.jpg", Type: Regular, Size: 5120977},
		{Path: "/mnt/tank/share/Projects/plan.md", Type: Regular, Size: 1840},
		{Path: `/mnt/tank/share/<img src=x onerror=alert(1)>`, Type: Directory},
		{Path: "/mnt/tank/share/readme.txt", Type: Regular, Size: 96},
		{Path: "/mnt/tank/share/photos", Type: Symlink, Target: "/mnt/tank/media/photos"},
		{Path: "/mnt/tank/share/out", Type: Symlink, Target: "/etc"},
		{Path: "/mnt/tank/share/gone", Type: Symlink, Target: "/nowhere"},
	}
	fixture.Alerts = []Alert{
		{
			ID: "5d0c3a52-7f1e-4b8a-9c64-1a2b3c4d5e01", Class: "VolumeStatus", Level: "CRITICAL",
			Formatted: "Pool fast state is DEGRADED: A disk was removed.<br>The following devices are not healthy:<ul><li>Disk sdf is REMOVED</li></ul>",
		},
		{
			ID: "5d0c3a52-7f1e-4b8a-9c64-1a2b3c4d5e02", Class: "ZpoolCapacityNotice", Level: "NOTICE",
			Formatted: "Space usage for pool 'fast' is 77%.",
		},
		{
			ID: "5d0c3a52-7f1e-4b8a-9c64-1a2b3c4d5e03", Class: "ScrubPaused", Level: "WARNING", Dismissed: true,
			Formatted: "Scrub for pool 'tank' is paused for more than 8 hours.",
		},
	}
	fixture.ReplicationTasks = []ReplicationTask{
		{ID: 1, Name: "photos offsite", Direction: "PUSH", State: "FINISHED", Enabled: true},
		{ID: 2, Name: "apps offsite", Direction: "PUSH", State: "ERROR", Enabled: true},
		{ID: 3, Name: "laptop", Direction: "PULL", State: "PENDING"},
	}
	return fixture
}
