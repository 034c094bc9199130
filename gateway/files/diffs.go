package files

import (
	"slices"
	"strings"
)

// Diffs gathers the diffs of one write on its hosts, so that a person sees each
// distinct one once. The file's path alone makes no diff distinct.
type Diffs struct{ groups []*diffGroup }

type diffGroup struct {
	hosts, headers []string
	hunks          string
}

// Add adds a host's diff, unless that is empty.
func (d *Diffs) Add(host, diff string) {
	if diff == "" {
		return
	}
	split := strings.Index(diff, "\n@@ ") + 1
	header, hunks := diff[:split], diff[split:]
	i := slices.IndexFunc(d.groups, func(g *diffGroup) bool { return g.hunks == hunks })
	if i < 0 {
		i, d.groups = len(d.groups), append(d.groups, &diffGroup{hunks: hunks})
	}
	g := d.groups[i]
	g.hosts = append(g.hosts, host)
	if !slices.Contains(g.headers, header) {
		g.headers = append(g.headers, header)
	}
}

// Text returns the diffs, each below the names of its hosts if nameHosts is set.
func (d *Diffs) Text(nameHosts bool) string {
	var parts []string
	for _, g := range d.groups {
		if nameHosts {
			parts = append(parts, "On "+strings.Join(g.hosts, ", ")+":\n")
		}
		parts = append(append(parts, g.headers...), g.hunks)
	}
	return strings.Join(parts, "")
}
