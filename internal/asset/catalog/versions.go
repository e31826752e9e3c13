package catalog

import (
	"slices"
	"time"
)

// A Version is an asset's outline with what is known of when it held.
type Version struct {
	*Outline `json:"outline"`
	// Seen is when it was first seen. It began no earlier than After, unless that is zero.
	Seen  time.Time `json:"seen"`
	After time.Time `json:"after,omitzero"`
	// Former says instead that it held at some unknown time, and had ended by Seen, or with After just then.
	Former bool `json:"former,omitzero"`
}

// Versions are those of one asset, in order of Seen.
type Versions []Version

// News returns what a sighting adds to the versions, if anything. One of a part of what
// builds the asset, such as one of the jobs that write it, takes no edge away.
func (vs Versions) News(v Version, ofPart bool) (Version, bool) {
	bare := *v.Outline
	bare.Fields = nil
	v.Outline = &bare
	if v.Former {
		return v, !slices.ContainsFunc(vs, func(known Version) bool {
			return known.buildsLike(bare) && (v.After.IsZero() || known.Seen.Equal(v.Seen))
		})
	}
	var held *Outline
	for _, known := range vs {
		if !known.Former && !known.Seen.After(v.Seen) {
			held = known.Outline
		}
	}
	if held == nil {
		return v, true
	}
	if v.TellsLessThan(held) {
		return v, false
	}
	if ofPart && v.SQL == "" {
		v.Outline = held.either(v.Outline)
		held = held.either(held)
	}
	return v, !held.buildsLike(*v.Outline)
}

// With returns the versions with one more.
func (vs Versions) With(v Version) Versions {
	vs = append(slices.Clone(vs), v)
	slices.SortStableFunc(vs, func(a, b Version) int { return a.Seen.Compare(b.Seen) })
	return vs
}

// A span is the time during which a version may have held. A zero end is open.
type span struct {
	*Outline
	from, until time.Time
}

func (s span) meets(from, until time.Time) bool {
	return (until.IsZero() || !s.from.After(until)) && (s.until.IsZero() || !s.until.Before(from))
}

// spans overlap, since a change is known only to lie between two sightings.
func (vs Versions) spans() (spans []span) {
	var former []span
	for _, v := range vs {
		if v.Former {
			former = append(former, span{Outline: v.Outline, until: v.Seen})
		}
	}
	var previous Version
	for _, v := range vs {
		if v.Former {
			continue
		}
		s := span{Outline: v.Outline, from: previous.Seen}
		if v.After.After(s.from) && (spans != nil || former != nil) {
			s.from = v.After
		}
		if spans != nil {
			spans[len(spans)-1].until = v.Seen
		}
		spans, previous = append(spans, s), v
	}
	// An asset that was last seen to be gone may have been made again in the same way.
	if spans == nil && former != nil {
		former[len(former)-1].until = time.Time{}
	}
	spans = append(former, spans...)
	for i := len(spans) - 2; i >= 0; i-- {
		if spans[i].isCompletedBy(spans[i+1].Outline) {
			spans[i].Outline = spans[i].either(spans[i+1].Outline)
		}
	}
	return spans
}

// between returns all that may have held at some time from one to another.
func (vs Versions) between(from, until time.Time) (held *Outline) {
	for _, s := range vs.spans() {
		if s.meets(from, until) {
			held = held.either(s.Outline)
		}
	}
	return held
}

// turns returns the times at which [Versions.between] can begin to give another answer.
func (vs Versions) turns() (turns []time.Time) {
	for _, s := range vs.spans() {
		turns = append(turns, s.from, s.until)
	}
	return slices.DeleteFunc(turns, time.Time.IsZero)
}
