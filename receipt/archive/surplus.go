package archive

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// An Item is one stream in a [Store].
type Item struct {
	Name     string
	Size     int64
	StoredAt time.Time
}

// Surplus names those of files, oldest first, that must go for the rest to fit. Each time it takes
// the oldest of the caller that has the most, so that no caller can push out what
// another has within an equal share.
func Surplus(files []Item, maxBytes int64) map[string]bool {
	var total int64
	bytesOf, filesOf := map[string]int64{}, map[string][]Item{}
	var callers []string // by their oldest file, which settles a tie
	for _, file := range files {
		caller, _, _ := strings.Cut(file.Name, ".")
		if filesOf[caller] == nil {
			callers = append(callers, caller)
		}
		total += file.Size
		bytesOf[caller] += file.Size
		filesOf[caller] = append(filesOf[caller], file)
	}
	if total <= maxBytes {
		return nil
	}
	// A little extra goes, or a full archive would be listed for every run.
	room := max(maxBytes-maxBytes/16, min(maxBytes, files[len(files)-1].Size))
	gone := map[string]bool{}
	for total > room {
		caller := slices.MaxFunc(callers, func(x, y string) int { return cmp.Compare(bytesOf[x], bytesOf[y]) })
		oldest := filesOf[caller][0]
		filesOf[caller] = filesOf[caller][1:]
		bytesOf[caller] -= oldest.Size
		total -= oldest.Size
		gone[oldest.Name] = true
	}
	return gone
}
