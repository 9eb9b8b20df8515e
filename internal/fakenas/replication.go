package fakenas

import (
	"fmt"
	"maps"
	"slices"
)

// ReplicationTask is an element of replication.query. Its encryption key, SSH credentials and error text contain "secret".
type ReplicationTask struct {
	ID        int
	Name      string
	Direction string // PUSH or PULL
	State     string // PENDING, RUNNING, FINISHED or ERROR
	Enabled   bool
}

// SetReplicationState sends a changed event, whose fields hold only the state. It panics if the task does not exist.
func (n *NAS) SetReplicationState(id int, state string) {
	n.mutateAndPublish(func(s *storage) []event {
		index := slices.IndexFunc(s.fixture.ReplicationTasks, func(task ReplicationTask) bool { return task.ID == id })
		if index < 0 {
			panic(fmt.Sprintf("fakenas: replication task %d does not exist", id))
		}
		s.fixture.ReplicationTasks[index].State = state
		return []event{{"changed", ReplicationQuery, id, marshal(object{"state": renderReplicationState(state)})}}
	})
}

func renderReplicationState(state string) object {
	fields := object{"state": state}
	if state != "PENDING" { // a task that has never run has no time
		fields["datetime"] = newDate(1797206400)
	}
	if state == "FINISHED" || state == "ERROR" {
		fields["last_snapshot"] = "tank/secret@auto-2026-12-14_00-00"
	}
	if state == "ERROR" {
		fields["error"] = "No route to secret.example"
	}
	return fields
}

func (r Release) renderReplicationTasks(tasks []ReplicationTask, rights rights) (list []object) {
	for _, task := range tasks {
		list = append(list, r.renderReplicationTask(task, rights))
	}
	return list
}

func (r Release) renderReplicationTask(task ReplicationTask, rights rights) object {
	credentials := object{"id": 2, "name": "secret backup host", "type": "SSH_CREDENTIALS", "attributes": object{
		"host": "secret.example", "port": 22, "username": "secret-user", "private_key": 1, "remote_host_key": "ssh-ed25519 secret", "connect_timeout": 10,
	}}
	fields := object{
		"id": task.ID, "name": task.Name, "direction": task.Direction, "enabled": task.Enabled, "state": renderReplicationState(task.State),
		"transport": "SSH", "ssh_credentials": credentials, "source_datasets": []string{"tank/secret"}, "target_dataset": "backup/secret",
		"encryption": true, "encryption_key": "secret passphrase", "encryption_key_format": "PASSPHRASE", "encryption_key_location": "$TrueNAS",
		"also_include_naming_schema": []string{"auto-%Y-%m-%d_%H-%M"}, "readonly": "SET", "retention_policy": "NONE", "properties": true, "retries": 5,
	}
	setFields := func(value any, names ...string) {
		for _, name := range names {
			fields[name] = value
		}
	}
	setFields(false, "recursive", "auto", "only_matching_schedule", "allow_from_scratch", "hold_pending_snapshots",
		"large_block", "embed", "compressed", "replicate")
	setFields([]any{}, "exclude", "naming_schema", "properties_exclude", "periodic_snapshot_tasks")
	setFields(nil, "compression", "speed_limit", "lifetime_unit", "lifetime_value", "logging_level", "schedule", "restrict_schedule", "job",
		"netcat_active_side", "netcat_active_side_port_min", "netcat_active_side_port_max",
		"netcat_active_side_listen_address", "netcat_passive_side_connect_address")
	if !r.isCORE() {
		maps.Copy(fields, object{"sudo": false, "name_regex": nil, "lifetimes": []any{}, "properties_override": object{}, "encryption_inherit": nil})
	}
	if r.isAtLeast(v2510) {
		fields["has_encrypted_dataset_keys"] = false
		if !rights.hasRole("REPLICATION_TASK_WRITE") {
			credentials["attributes"] = "********"
		}
	}
	return fields
}
