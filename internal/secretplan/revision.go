package secretplan

import (
	"strconv"
	"strings"
	"time"
)

// Revision counts and dates the changes of a Secret's data. The first is no change, and rolls nothing.
// The time keeps a revision unique where the count starts over with a new item.
type Revision struct {
	Count int
	Time  time.Time
}

const revisionTime = "2006-01-02T15:04:05.000Z"

// ParseRevision returns the zero value for text that is no revision.
func ParseRevision(text string) Revision {
	countText, timeText, _ := strings.Cut(text, "@")
	count, countErr := strconv.ParseInt(countText, 10, 31)
	at, timeErr := time.Parse(revisionTime, timeText)
	if countErr != nil || timeErr != nil || count < 1 {
		return Revision{}
	}
	return Revision{Count: int(count), Time: at}
}

// Next returns the revision of a change made now.
func (r Revision) Next(now time.Time) Revision {
	return Revision{Count: r.Count + 1, Time: now.UTC().Truncate(time.Millisecond)}
}

func (r Revision) String() string {
	if r.Count == 0 {
		return ""
	}
	return strconv.Itoa(r.Count) + "@" + r.Time.Format(revisionTime)
}
