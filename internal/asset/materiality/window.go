package materiality

import (
	"cmp"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// Forever is later than any run.
var Forever = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

// Recalled is the kind of a change that a person stated. No feed gives it.
const Recalled change.Kind = "recalled"

// A Cause is a change with what is known of its end.
type Cause struct {
	change.Change
	// Until is when a passing cause ended, if it has.
	Until time.Time `json:"until,omitzero"`
}

// Material reports whether a kind of change can affect any decision.
func Material(kind change.Kind) bool {
	return kind != change.OwnerChanged && kind != change.DescriptionChanged
}

// Matters reports whether a change can affect any decision.
func Matters(c change.Change) bool { return Material(c.Kind) && !c.Widening }

// Travels reports whether a kind of change bears on what is built from the asset.
// A new field does not: if it reaches another schema, that is a change of its own.
func Travels(kind change.Kind) bool { return Material(kind) && kind != change.FieldAdded }

// Fault reports whether the cause says that something was wrong for a time. Its end clears
// no run, and what was built meanwhile stays wrong.
func (c *Cause) Fault() bool {
	return c.Kind == change.AssertionFailed || c.Kind == change.FreshnessIncident || c.Kind == Recalled
}

// Lasts reports whether the change is a condition, which taints later runs too.
func (c *Cause) Lasts() bool {
	return c.Fault() || c.Cause != "" || c.Kind == change.Deprecated || c.Kind == change.DocumentSuperseded || c.Kind == change.RightsRevoked
}

// end returns the latest start of a call that the change can affect.
func (c *Cause) end() time.Time {
	switch {
	case c.Kind == Recalled && !c.Until.IsZero():
		return c.Until.Add(-time.Nanosecond) // As in a search, the end is left out.
	case !c.Until.IsZero():
		return c.Until
	case c.Lasts():
		return Forever
	}
	return c.OccurredAt
}

// unproven reports whether a call ended before a check failed that is not known to have ever passed.
func (c *Cause) unproven(ended time.Time) bool {
	return c.Fault() && c.Kind != Recalled && c.Since.IsZero() && ended.Before(c.OccurredAt) && c.OccurredAt.Before(Forever)
}

func (s *Subject) isFault(c *Cause) bool { return s.FollowsLinks() && c.Fault() }

// start returns the earliest end of a call that a change can affect. It is zero if there is none.
func (s *Subject) start(c *Cause) time.Time {
	switch {
	case s.isFault(c):
		return c.Since
	// Rebuilding an asset without what was revoked does nothing for earlier runs.
	case c.Until.IsZero() || c.Kind == change.RightsRevoked:
		return time.Time{}
	}
	return c.OccurredAt
}

// excuse returns why a change cannot affect a call, whatever that used, or "". If the
// change is a fault, its effect lingers until a time, which may be zero.
func (s *Subject) excuse(c *Cause, started, ended, lingers time.Time) Reason {
	early, late := ended.Before(s.start(c)), started.After(c.end())
	switch {
	case !Matters(c.Change):
		return NotMaterial
	case s.isFault(c) && early:
		return BeforeWindow
	case !early && (!late || s.isFault(c) && !started.After(lingers)):
		return ""
	case !c.Until.IsZero():
		return CauseEnded
	}
	return RanAfterChange
}

// excuseAll returns why no change can affect a call, or "" if one can.
func (s *Subject) excuseAll(started, ended, lingers time.Time) (first Reason) {
	for i := range s.Changes {
		excuse := s.excuse(&s.Changes[i], started, ended, lingers)
		if excuse == "" {
			return ""
		}
		first = cmp.Or(first, excuse)
	}
	return first
}

// Reaches reports whether a run can itself have used the cause, going by its times.
func (s *Subject) Reaches(run *usage.Run) bool {
	return s.excuseAll(run.Started, run.Ended, s.downstreamUntil) == ""
}

// MayPrecede reports whether a run that is affected can have come before one that ended at a time.
func (s *Subject) MayPrecede(ended time.Time) bool {
	return s.FollowsLinks() && s.excuseAll(time.Time{}, ended, time.Time{}) == ""
}

// Start returns the earliest end of a run that can be affected. It is zero if there is none.
func (s *Subject) Start() time.Time {
	earliest := Forever
	for i := range s.Changes {
		if start := s.start(&s.Changes[i]); start.Before(earliest) {
			earliest = start
		}
	}
	return earliest
}

// Horizon returns the latest start of a run that can be affected other than through a link.
func (s *Subject) Horizon() time.Time {
	latest := s.LastUse()
	if s.doubtsOrigins() && slices.ContainsFunc(s.Changes, func(c Cause) bool { return c.Fault() }) {
		return later(latest, s.untracedUntil())
	}
	return latest
}

// doubtsOrigins reports whether some table may be of unknown origin.
func (s *Subject) doubtsOrigins() bool {
	r := s.Reach
	return r != nil && (len(r.Untraced) > 0 || (len(r.Names) > 0 || r.NamesOnly) && !s.SourceTables().HasAll())
}

// untracedUntil returns until when a table of unknown origin may hold bad data.
func (s *Subject) untracedUntil() time.Time { return cmp.Or(s.RebuiltAt, Forever) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
