package wire

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Hours counts a day's requests, as HOUR=REQUESTS with commas between them. The hours are counted from 1970.
type Hours string

// maxHours is how many hours a day can touch.
const maxHours = 25

// HourOf returns the hour in which a time lies.
func HourOf(at time.Time) int64 { return at.Unix() / int64(time.Hour/time.Second) }

// EndOf returns the end of an hour.
func EndOf(hour int64) time.Time { return time.Unix(0, 0).Add(time.Duration(hour+1) * time.Hour) }

// NewHours returns the Hours for some counts.
func NewHours(counts map[int64]int) Hours {
	var entries []string
	for _, hour := range slices.Sorted(maps.Keys(counts)) {
		entries = append(entries, fmt.Sprintf("%d=%d", hour, counts[hour]))
	}
	return Hours(strings.Join(entries, ","))
}

// Spread returns the Hours for a day's requests of which only the sum is known.
func Spread(requests int, now time.Time) Hours {
	counts := map[int64]int{}
	for i := 0; i < 24 && requests > 0; i++ {
		counts[HourOf(now)-int64(i)] = (requests + 23 - i) / 24
	}
	return NewHours(counts)
}

// Counts is the inverse of NewHours. It skips what it cannot read.
func (h Hours) Counts() map[int64]int {
	counts := map[int64]int{}
	for entry := range strings.SplitSeq(string(h), ",") {
		var hour, requests int32
		if _, err := fmt.Sscanf(entry, "%d=%d", &hour, &requests); err == nil && requests > 0 && len(counts) <= maxHours {
			counts[int64(hour)] = int(requests)
		}
	}
	return counts
}
