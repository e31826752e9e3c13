package change

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A Source says how an aspect was observed.
type Source string

// The sources of observations.
const (
	// Logged is an event that has the value before it, if there was one.
	Logged Source = "logged"
	// Sampled is an event that has no value before it, such as an assertion's run.
	Sampled Source = "sampled"
	// Read is what DataHub holds now.
	Read Source = "read"
	// Compared is the difference between two readings of a catalog.
	Compared Source = "compared"
	// Defined has no value, and only says what an assertion checks.
	Defined Source = "defined"
)

// A Position places a write among those to one aspect.
type Position struct {
	At time.Time `json:"at,omitzero"`
	// Version is DataHub's, or 0 if it is not known.
	Version int64 `json:"version,omitzero"`
}

// skew is how far the times of one write may differ between DataHub's answers.
const skew = time.Second

// compare trusts versions only between close times, because they start again
// when an entity is deleted.
func (p Position) compare(q Position) int {
	if p.Version > 0 && q.Version > 0 && p.At.Sub(q.At).Abs() < skew {
		return cmp.Compare(p.Version, q.Version)
	}
	return p.At.Compare(q.At)
}

// An Observation is one value of one aspect.
type Observation struct {
	Entity, Aspect string
	Source         Source
	Position
	After State
	// Before is nil if the aspect is new, or the source has no such thing.
	Before *State
	// BeforeAt is when Before was written, if that is known.
	BeforeAt time.Time
	// Passed is set for a run of a check that found nothing wrong: the earliest time at
	// which it can have looked.
	Passed time.Time
	// Shape is a digest of an entity that a comparison finds gone or new, if it has a schema.
	Shape string
	// Changes, unless nil, are what a comparison found, where its states are only digests.
	Changes []Change
	// Scope, unless nil, is what the assertion checks.
	Scope *Scope
}

// A Track is what is remembered of one aspect, so that feeds which see the same
// change report it once. The zero value has seen nothing.
type Track struct {
	Position Position `json:"position"`
	Source   Source   `json:"source"`
	State    State    `json:"state"`
	// Inferred lists changes that were reported without their events, which may
	// yet come.
	Inferred []inference `json:"inferred,omitempty"`
	// Steps are fingerprints of the latest pairs of states.
	Steps []string `json:"steps,omitempty"`
	// Spells are the latest times during which a sampled cause held.
	Spells []spell `json:"spells,omitempty"`
	// Passes are the latest passes of a check, in order.
	Passes []pass `json:"passes,omitempty"`
	// Shape is that of an entity that is gone.
	Shape string `json:"shape,omitempty"`
	// Scope is what an assertion checks, if that is known.
	Scope *Scope `json:"scope,omitzero"`
}

// An inference is changes that happened after From and no later than To.
type inference struct {
	From    Position `json:"from"`
	To      Position `json:"to"`
	Changes []string `json:"changes"`
}

// A spell has no end while it lasts.
type spell struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to,omitzero"`
}

// A pass saw good data at some time from Started to At.
type pass struct {
	Started time.Time `json:"started"`
	At      time.Time `json:"at"`
}

// remembered bounds each of a track's lists.
const remembered = 32

func remember[T any](list []T, item T) []T {
	return append(list[max(0, len(list)+1-remembered):], item)
}

// Observe moves the track on and returns the sets that the observation gives.
// An event that comes twice can give its sets twice, with the same ids.
func (t *Track) Observe(o Observation) ([]Set, error) {
	if err := CheckTime(o.At); err != nil {
		return nil, err
	}
	if InFuture(t.Position.At) {
		*t = Track{} // It was stored before such times were refused, or under a wrong clock.
	}
	t.Scope = cmp.Or(o.Scope, t.Scope)
	var writes [][]Change
	switch o.Source {
	case Logged:
		writes = t.logged(o)
	case Sampled:
		o.After = t.scoped(o.After)
		t.notePass(o)
		writes = t.sinceLastPass(t.sampled(o))
	case Read:
		writes = t.read(o)
	case Compared:
		writes = t.compared(o)
	}
	var sets []Set
	for _, changes := range writes {
		byAsset := map[string][]Change{}
		for _, c := range changes {
			byAsset[c.Asset] = append(byAsset[c.Asset], c)
		}
		for _, asset := range slices.Sorted(maps.Keys(byAsset)) {
			set, err := NewSet(byAsset[asset]...)
			if err != nil {
				return nil, err
			}
			sets = append(sets, set)
		}
	}
	return sets, nil
}

func (t *Track) known() *State {
	if t.Source == "" {
		return nil
	}
	return &t.State
}

func (t *Track) moveTo(o Observation) {
	t.Position, t.Source, t.State, t.Shape = o.Position, o.Source, o.After, o.Shape
}

func dated(at time.Time, changes []Change) []Change {
	for i := range changes {
		changes[i].OccurredAt = at
	}
	return changes
}

func (c Change) fingerprint() string { return Fingerprint(c.Asset, c.Kind, c.Field, c.Cause, c.Ended) }

// infer dates changes that no event has brought, and notes them for when one does.
func (t *Track) infer(from, to Position, changes []Change) []Change {
	if len(changes) > 0 {
		noted := inference{From: from, To: to}
		for _, c := range changes {
			noted.Changes = append(noted.Changes, c.fingerprint())
		}
		slices.Sort(noted.Changes)
		t.Inferred = remember(t.Inferred, noted)
	}
	return dated(to.At, changes)
}

func stepOf(before *State, after State) string {
	return Fingerprint(before.withoutDetails(), after.withoutDetails())
}

func (t *Track) step(before *State, after State) {
	if step := stepOf(before, after); before != nil && !before.Equal(after) && !slices.Contains(t.Steps, step) {
		t.Steps = remember(t.Steps, step)
	}
}

func (t *Track) logged(o Observation) (writes [][]Change) {
	// A first write that comes later is that of an entity which was made anew.
	if o.compare(t.Position) >= 0 || o.Before == nil && o.At.Sub(t.Position.At) > 0 && t.Source == Logged {
		switch last := len(t.Inferred) - 1; {
		case t.Source == Compared && last >= 0 && t.State.Equal(o.After):
			// The files were ahead of DataHub.
			t.Inferred[last].To = o.Position
		case o.Before != nil && t.Position.Version > 0 && o.Version > t.Position.Version+1:
			// Events are missing, and once the track has moved on nothing would show it.
			missed := Position{o.BeforeAt, o.Version - 1}
			if missed.At.Before(t.Position.At) || missed.At.After(o.At) {
				missed.At = o.At
			}
			writes = append(writes, t.infer(t.Position, missed, diff(o.Entity, t.known(), *o.Before)))
		}
		t.moveTo(o)
	}
	t.step(o.Before, o.After)
	changes := diff(o.Entity, o.Before, o.After)
	for _, noted := range t.Inferred {
		if o.compare(noted.From) > 0 && o.compare(noted.To) <= 0 {
			changes = slices.DeleteFunc(changes, func(c Change) bool {
				_, reported := slices.BinarySearch(noted.Changes, c.fingerprint())
				return reported
			})
		}
	}
	return append(writes, dated(o.At, changes))
}

func (t *Track) read(o Observation) [][]Change {
	if t.Position.At.Sub(o.At) > skew || t.Source == Compared && (o.Version == 0 || o.At.Before(t.Position.At)) {
		return nil // Files have told of something that DataHub does not hold yet.
	}
	if t.known() != nil && t.State.Equal(o.After) && t.Position.Version == o.Version {
		return nil
	}
	t.step(t.known(), o.After)
	changes := t.infer(t.Position, o.Position, diff(o.Entity, t.known(), o.After))
	t.moveTo(o)
	return [][]Change{changes}
}

func (t *Track) compared(o Observation) [][]Change {
	from := t.Position
	if t.known() != nil {
		backAgain := o.Before != nil && t.State.Equal(*o.Before)
		if t.State.Equal(o.After) || !backAgain && slices.Contains(t.Steps, stepOf(o.Before, o.After)) {
			return nil
		}
	}
	t.step(o.Before, o.After)
	changes := slices.Clone(o.Changes)
	if changes == nil {
		changes = diff(o.Entity, o.Before, o.After)
	}
	if o.compare(t.Position) >= 0 {
		if t.isBackTheSame(o) {
			changes = append(changes, Change{Asset: o.Entity, Kind: AssetRemoved, Ended: true})
		}
		t.moveTo(o)
	}
	return [][]Change{t.infer(from, o.Position, changes)}
}

func (t *Track) isBackTheSame(o Observation) bool {
	return len(t.State.Marks) > 0 && len(o.After.Marks) == 0 && o.Shape != "" && o.Shape == t.Shape
}

func (t *Track) notePass(o Observation) {
	i, known := slices.BinarySearchFunc(t.Passes, o.At, func(p pass, at time.Time) int { return p.At.Compare(at) })
	if o.Passed.IsZero() || known {
		return
	}
	t.Passes = slices.Insert(t.Passes, i, pass{o.Passed, o.At})
	t.Passes = t.Passes[max(0, len(t.Passes)-remembered):]
}

// sinceLastPass gives each failure the last pass before it.
func (t *Track) sinceLastPass(writes [][]Change) [][]Change {
	for _, changes := range writes {
		for i, c := range changes {
			for _, p := range t.Passes {
				if !c.Ended && p.At.Before(c.OccurredAt) {
					changes[i].Since = p.Started
				}
			}
		}
	}
	return writes
}

func (t *Track) sampled(o Observation) [][]Change {
	if o.At.Before(t.Position.At) {
		return t.sampledLate(o)
	}
	holds := len(o.After.Marks) > 0
	if o.At.Equal(t.Position.At) && !holds {
		return nil // Of two results of one moment, the failure stands.
	}
	changes := dated(o.At, diff(o.Entity, t.known(), o.After))
	switch last, held := len(t.Spells)-1, len(t.State.Marks) > 0; {
	case holds && !held:
		t.Spells = remember(t.Spells, spell{From: o.At})
	case held && !holds && last >= 0:
		t.Spells[last].To = o.At
	}
	t.moveTo(o)
	return [][]Change{changes}
}

// sampledLate reports a failure that a later result has overtaken, unless it
// lies within a known spell. It is taken to last until the next known recovery.
func (t *Track) sampledLate(o Observation) [][]Change {
	next := slices.IndexFunc(t.Spells, func(s spell) bool { return s.To.IsZero() || !s.To.Before(o.At) })
	forgotten := next == 0 && len(t.Spells) >= remembered
	if len(o.After.Marks) == 0 || forgotten || next >= 0 && !t.Spells[next].From.After(o.At) {
		return nil
	}
	until := t.Position.At
	if next >= 0 {
		t.Spells[next].From, until = o.At, t.Spells[next].To
	} else {
		t.Spells = remember(t.Spells, spell{o.At, until})
	}
	writes := [][]Change{dated(o.At, diff(o.Entity, nil, o.After))}
	if !until.IsZero() {
		writes = append(writes, dated(until, diff(o.Entity, &o.After, State{})))
	}
	return writes
}

// A Condition is what is known of a cause that can end.
type Condition struct {
	// Change has the time at which the cause was last reported.
	Change
	// Until is zero while it lasts.
	Until time.Time
}

// Assume brings a track into line with a condition that it did not see start or end,
// and reports whether that changed it. A feed reports an end only if its track holds
// the cause, and a start only if it does not.
func (t *Track) Assume(c Condition, source Source) bool {
	mark := Mark{Asset: c.Asset, Kind: c.Kind, Field: c.Field, Cause: c.Cause, Digest: c.After}
	held := slices.IndexFunc(t.State.Marks, func(m Mark) bool { return m.change() == mark.change() })
	at := cmp.Or(c.Until, c.OccurredAt)
	switch {
	case held < 0 && c.Until.IsZero():
		t.State.Marks = append(t.State.Marks, mark)
		if source == Sampled {
			t.Spells = remember(t.Spells, spell{From: at})
		}
	case held >= 0 && t.Position.At.Before(c.Until):
		t.State.Marks = slices.Delete(t.State.Marks, held, held+1)
		if last := len(t.Spells) - 1; last >= 0 {
			t.Spells[last].To = at
		}
	default:
		return false
	}
	t.Source = cmp.Or(t.Source, source)
	// Samples from before then are late, and must not undo this.
	if source == Sampled && at.After(t.Position.At) {
		t.Position.At = at
	}
	return true
}
