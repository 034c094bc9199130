package configs

import (
	"reflect"
	"slices"
)

// reloadable are the keys, and whole sections, that a running termgate takes up.
var reloadable = []string{
	"mode", "allow_network", "elicitation", "shell_rc", "session_idle", "keep_output",
	"hosts", "rules", "operators", "clients", "notify", "oidc", "auth_token", "operator_token",
	"limits.archive_bytes", "limits.command_bytes", "limits.input_bytes", "limits.sessions", "limits.sessions_per_caller",
	"limits.wait", "limits.timeout", "limits.max_timeout", "limits.approval", "limits.grant",
}

// Emptied begins the name of a list that a reload would have emptied. Without its
// entries every host would be open, or a shared token would approve.
const Emptied = "emptying "

// Reloaded returns the settings that hold once a termgate that runs with c has
// read next, and names the changes that need a restart.
func (c *Config) Reloaded(next *Config) (merged *Config, restart []string) {
	merged = new(*next)
	restart = keepFixed(reflect.ValueOf(merged).Elem(), reflect.ValueOf(c).Elem(), "")
	if len(next.Hosts) == 0 && len(c.Hosts) > 0 {
		merged.Hosts, restart = c.Hosts, append(restart, Emptied+"hosts")
	}
	if len(next.Operators) == 0 && len(c.Operators) > 0 {
		merged.Operators, restart = c.Operators, append(restart, Emptied+"operators")
	}
	slices.Sort(restart)
	return merged, restart
}

// keepFixed undoes in next the changes that cannot be reloaded, and returns their keys.
func keepFixed(next, old reflect.Value, section string) (keys []string) {
	for name, field := range fieldsOf(next.Type()) {
		key, now, before := joinKey(section, name), next.FieldByIndex(field.Index), old.FieldByIndex(field.Index)
		switch {
		case slices.Contains(reloadable, key):
		case field.Type.Kind() == reflect.Struct:
			keys = append(keys, keepFixed(now, before, key)...)
		case !reflect.DeepEqual(now.Interface(), before.Interface()):
			now.Set(before)
			keys = append(keys, key)
		}
	}
	return keys
}
