// Package change decides when a change of a Secret's data is written, which workloads restart for it and in what order,
// and when it is undone. It does no I/O.
package change

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	// The operator's image may have no time zones.
	_ "time/tzdata"

	cron "github.com/netresearch/go-cron"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/glob"
)

// The defaults of spec.changes.
const (
	DefaultSoak         = 30 * time.Second
	DefaultTimeout      = 5 * time.Minute
	DefaultKeepPrevious = 24 * time.Hour
)

// Policy is an item's spec.changes, with the defaults applied.
type Policy struct {
	Delay, Soak, Timeout time.Duration
	Staged, Undoes       bool
	// Invalid is why the windows cannot be read. None of them opens then.
	Invalid error

	KeepPrevious time.Duration

	windows []window
}

// PolicyOf returns an item's policy. The SecretsCluster that it reads through may be nil.
func PolicyOf(item *opv1.OnePasswordItem, cluster *opv1.SecretsCluster) Policy {
	var own, inherited opv1.Changes
	if item.Spec.Changes != nil {
		own = *item.Spec.Changes
	}
	if cluster != nil && cluster.Spec.Changes != nil {
		inherited = *cluster.Spec.Changes
	}
	p := Policy{
		Delay:        orDefault(cmp.Or(own.Delay, inherited.Delay), 0),
		Soak:         orDefault(cmp.Or(own.Soak, inherited.Soak), DefaultSoak),
		Timeout:      DefaultTimeout,
		Staged:       cmp.Or(own.Strategy, inherited.Strategy) == opv1.StrategyStaged,
		Undoes:       cmp.Or(own.OnFailure, inherited.OnFailure) != opv1.OnFailureHalt,
		KeepPrevious: orDefault(cmp.Or(own.KeepPrevious, inherited.KeepPrevious), DefaultKeepPrevious),
	}
	if timeout := cmp.Or(own.Timeout, inherited.Timeout); timeout != nil {
		p.Timeout = timeout.Duration
	}
	if own.Windows != nil {
		p.windows, p.Invalid = parseWindows(own.Windows)
	} else if inherited.Windows != nil {
		p.windows, p.Invalid = parseWindows(inherited.Windows)
		p.Invalid = failure.At(fmt.Sprintf("SecretsCluster %q", cluster.Name), p.Invalid)
	}
	return p
}

// FirstIn returns the namespaces in which the changes of a SecretsCluster, which may be nil, are tried. Only one in the
// operator's namespace can name any.
func FirstIn(cluster *opv1.SecretsCluster, home string) glob.List {
	if cluster == nil || cluster.Spec.Changes == nil || cluster.Namespace != home {
		return nil
	}
	return cluster.Spec.Changes.FirstIn
}

// CheckFirstIn fails for a SecretsCluster whose firstIn has no effect.
func CheckFirstIn(cluster *opv1.SecretsCluster, home string) error {
	if cluster.Spec.Changes == nil || len(cluster.Spec.Changes.FirstIn) == 0 || cluster.Namespace == home {
		return nil
	}
	return errors.New("changes.firstIn has no effect outside the operator's namespace; " +
		"remove it, or set it on a shared SecretsCluster there")
}

func orDefault(d *opv1.Duration, otherwise time.Duration) time.Duration {
	if d == nil {
		return otherwise
	}
	return d.Duration.Duration
}

// Check fails for settings that the CRD admits, and that cannot be used.
func Check(changes *opv1.Changes) error {
	if changes == nil {
		return nil
	}
	_, err := parseWindows(changes.Windows)
	return err
}

// KeepsPrevious reports whether the data that a change replaces is kept. A staged change needs the data until it has
// ended, whatever keepPrevious says.
func (p Policy) KeepsPrevious() bool { return p.KeepPrevious > 0 || p.Staged }

// Holds reports whether a change may have to wait.
func (p Policy) Holds() bool { return p.Delay > 0 || len(p.windows) > 0 || p.Invalid != nil }

// Due returns the first time from now on at which a change may be written that was seen at some time. It returns the zero
// value if there is none.
func (p Policy) Due(seen, now time.Time) (due time.Time) {
	earliest := seen.Add(p.Delay)
	if earliest.Before(now) {
		earliest = now
	}
	if p.Invalid == nil && len(p.windows) == 0 {
		return earliest
	}
	for _, w := range p.windows {
		// The next start after that time is either the one of a window that is still open, or a later one.
		opens := w.next(earliest.Add(-w.duration))
		if !opens.IsZero() && !opens.After(earliest) {
			return earliest
		}
		due = Earliest(due, opens)
	}
	return due
}

type window struct {
	schedule  cron.Schedule
	zone      *time.Location
	duration  time.Duration
	everyHour bool
}

// next returns the first start after some time. A time of day that comes twice, as the clocks go back, counts only once.
func (w window) next(after time.Time) time.Time {
	start := w.schedule.Next(after.In(w.zone))
	for !start.IsZero() && !w.everyHour && isRepeated(start) {
		start = w.schedule.Next(start)
	}
	return start
}

// isRepeated reports whether the clocks have shown this time before.
func isRepeated(t time.Time) bool {
	changed, _ := t.ZoneBounds()
	_, offset := t.Zone()
	_, offsetBefore := changed.Add(-time.Second).Zone()
	return !changed.IsZero() && t.Sub(changed) < time.Duration(offsetBefore-offset)*time.Second
}

// everyHour matches the schedules that name no hour.
var everyHour = regexp.MustCompile(`(?i)^\s*(@hourly|\S+\s+\*\s)`)

// cronParser reads a schedule as cron and CronJobs do.
var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom)

// leapYear starts a search in which every date comes up.
var leapYear = time.Date(2028, time.January, 1, 0, 0, 0, 0, time.UTC)

func parseWindows(specs []opv1.Window) ([]window, error) {
	windows := make([]window, len(specs))
	for i, spec := range specs {
		invalid := func(format string, args ...any) error {
			return failure.New(opv1.ReasonInvalidChanges, "spec.changes.windows[%d].%s. Until then, no change from 1Password is written", i, fmt.Sprintf(format, args...))
		}
		zone, err := time.LoadLocation(strings.TrimSpace(spec.TimeZone))
		if err != nil || zone == time.Local {
			return nil, invalid("timeZone %q is not a time zone; write its IANA name with its capital letters, such as Europe/Berlin", spec.TimeZone)
		}
		schedule, err := cronParser.Parse(strings.ToLower(strings.TrimSpace(spec.Schedule)))
		if err != nil {
			return nil, invalid(`schedule %q cannot be read (%q); write minute, hour, day of month, month and day of week, such as "0 2 * * 1-5"`, spec.Schedule, err)
		}
		if schedule.Next(leapYear).IsZero() {
			return nil, invalid("schedule %q never comes up; correct its day or month", spec.Schedule)
		}
		windows[i] = window{schedule, zone, spec.Duration.Duration, everyHour.MatchString(spec.Schedule)}
	}
	return windows, nil
}
