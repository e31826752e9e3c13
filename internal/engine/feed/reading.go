package feed

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
)

// A Reading is what a catalog of any kind says of each entity, by URN. It holds names and
// digests only, so it can be stored.
type Reading map[string]*Entry

// An Authority says how far a source can be believed that an entity is gone.
type Authority int

// The authorities, weakest first.
const (
	// Events name only what runs have used, so what they lack may well exist.
	Events Authority = iota
	// Files describe a whole catalog, and may go on describing what a database has dropped.
	Files
	Database
)

// An Entry is all of one entity in which a change can show.
type Entry struct {
	// Authority is that of the strongest source that has it.
	Authority Authority `json:"witness"`
	// Dropped says that it is known to be gone.
	Dropped bool `json:"dropped,omitzero"`
	// KeyAspect stands for its existence. It is empty if the entity is only about another.
	KeyAspect string `json:"key_aspect,omitempty"`
	// States are by aspect. One that is missing has been deleted.
	States map[string]change.State `json:"states,omitempty"`
	// Schema is nil if the columns are not known. Its track is that of SchemaAspect.
	Schema       *change.State `json:"schema,omitempty"`
	SchemaAspect string        `json:"schema_aspect,omitempty"`
	// Run is an assertion's latest, if that passed or failed.
	Run *Run `json:"run,omitempty"`
	// Scope is what an assertion checks, and Rebuild a dataset's latest build, if they are known.
	Scope   *change.Scope    `json:"scope,omitzero"`
	Rebuild *catalog.Rebuild `json:"rebuild,omitzero"`
	// The track of the code in Outline is that of CodeAspect, if another feed can report on it too.
	Outline    *catalog.Outline `json:"outline,omitempty"`
	CodeAspect string           `json:"code_aspect,omitempty"`
}

// A Run is the result of an assertion, which has a time of its own.
type Run struct {
	At    time.Time    `json:"at"`
	State change.State `json:"state"`
}

// The aspects of the tracks that this package keeps itself.
const (
	// RunAspect is that of a check, named as in DataHub.
	RunAspect        = "assertionRunEvent"
	definitionAspect = "definition"
)

// Compare returns what happened between two readings of a catalog, dated at, with the lineage
// of both. If at is not exact, the change happened at some time before it.
func Compare(old, next Reading, at time.Time, exact bool) *Delivery {
	d := &Delivery{Until: at, Observations: differences(old, next, next.authority(), at), Rebuilds: append(old.rebuilds(), next.rebuilds()...)}
	for _, o := range d.Observations {
		d.Touched = append(d.Touched, o.Entity)
	}
	d.Sightings = []Sighting{{Outlines: next.outlines(), Seen: at}, {Outlines: old.outlines(), Seen: at, Former: true}}
	if exact {
		d.Sightings[0].After = at
	}
	return d
}

func (r Reading) authority() (strongest Authority) {
	for _, entry := range r {
		strongest = max(strongest, entry.Authority)
	}
	return strongest
}

func (r Reading) rebuilds() (rebuilds []catalog.Rebuild) {
	for _, entry := range r {
		if entry.Rebuild != nil {
			rebuilds = append(rebuilds, *entry.Rebuild)
		}
	}
	return rebuilds
}

func (r Reading) outlines() map[string]*catalog.Outline {
	outlines := map[string]*catalog.Outline{}
	for entity, entry := range r {
		if entry.Outline != nil {
			outlines[entity] = entry.Outline
		}
	}
	return outlines
}

// differences takes the strongest authority of the reading that next is from.
func differences(old, next Reading, authority Authority, at time.Time) (observations []change.Observation) {
	for _, entity := range keysOfBoth(old, next) {
		for _, o := range compareEntries(entity, old[entity], next[entity], authority) {
			o.Entity = entity
			if o.Source == "" {
				o.Source, o.At = change.Compared, at
			}
			observations = append(observations, o)
		}
	}
	return observations
}

func keysOfBoth[M ~map[string]V, V any](a, b M) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// isGone reports whether an entity has ceased to exist. Either entry may be nil.
func isGone(old, next *Entry, authority Authority) bool {
	switch {
	case old != nil && old.Dropped:
		return false
	case next != nil && next.Dropped:
		return true
	case old == nil || old.Authority == Events || authority == Events:
		return false
	}
	return next == nil || next.Authority < old.Authority && old.Authority <= authority
}

func compareEntries(entity string, old, next *Entry, authority Authority) (observations []change.Observation) {
	key := cmp.Or(old, next).KeyAspect
	switch gone := isGone(old, next, authority); {
	case gone && key != "":
		removed := change.State{Marks: []change.Mark{{Asset: entity, Kind: change.AssetRemoved}}}
		return []change.Observation{{Aspect: key, Before: new(change.State), After: removed, Shape: old.shape()}}
	case gone: // What an incident caused ends with it.
		next = new(Entry)
	case next == nil || next.Dropped:
		return nil
	}
	if key != "" && (old == nil || old.Dropped || old.Authority < next.Authority) {
		observations = append(observations, change.Observation{Aspect: key, Shape: next.shape()})
	}
	if old == nil || old.Dropped {
		old = new(Entry)
	}
	if next.Schema != nil && (old.Schema == nil || !old.Schema.Equal(*next.Schema)) {
		o := change.Observation{Aspect: next.SchemaAspect, After: *next.Schema}
		if old.Schema != nil && len(old.Schema.Fields) > 0 {
			o.Before = old.Schema
		}
		if o.Before != nil || len(o.After.Fields) > 0 {
			observations = append(observations, o)
		}
	}
	for _, aspect := range keysOfBoth(old.States, next.States) {
		o := change.Observation{Aspect: aspect, After: next.States[aspect]}
		if before, had := old.States[aspect]; had {
			o.Before = &before
		}
		if o.Before == nil || !o.Before.Equal(o.After) {
			observations = append(observations, o)
		}
	}
	return slices.Concat(observations, compareDefinitions(entity, cmp.Or(next.CodeAspect, definitionAspect), old.Outline, next.Outline), compareRuns(old.Run, next.Run, next.Scope))
}

// shape is the same for a table that was made again in the same way, and empty if that cannot be told.
func (e *Entry) shape() string {
	if e == nil {
		return ""
	}
	var columns, code string
	if e.Schema != nil {
		columns = e.Schema.Schema
	}
	if o := e.Outline; o != nil && o.Partial {
		code = o.Template
	} else if o != nil {
		code = cmp.Or(o.SQL, o.Template)
	}
	return columns + code
}

func compareDefinitions(entity, aspect string, old, next *catalog.Outline) []change.Observation {
	if old == nil || next == nil {
		return nil
	}
	changes := catalog.Redefinitions(old, next)
	if changes == nil {
		return nil
	}
	for i := range changes {
		changes[i].Asset = entity
	}
	state := func(o *catalog.Outline) change.State {
		return change.State{Marks: []change.Mark{{Asset: entity, Kind: change.DefinitionChanged, Digest: cmp.Or(o.SQL, o.Template)}}}
	}
	before := state(old)
	return []change.Observation{{Aspect: aspect, Before: &before, After: state(next), Changes: changes}}
}

// compareRuns observes a result that differs from the old one, and before it an old pass,
// at which a failure's window opens.
func compareRuns(old, next *Run, scope *change.Scope) (observations []change.Observation) {
	if next == nil || old != nil && old.State.Equal(next.State) {
		return nil
	}
	if old != nil && len(old.State.Marks) == 0 && old.At.Before(next.At) {
		observations = append(observations, old.observation())
	}
	o := next.observation()
	o.Scope = scope
	return append(observations, o)
}

func (r *Run) observation() change.Observation {
	o := change.Observation{Aspect: RunAspect, Source: change.Sampled, Position: change.Position{At: r.At}, After: r.State}
	if len(r.State.Marks) == 0 {
		o.Passed = r.At
	}
	return o
}
