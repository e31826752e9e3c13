package openlineage

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

// A Write is what one run, or one event about a job or a dataset, says of the datasets that it wrote.
type Write struct {
	// Snapshot also has what the run read, which Written leaves out.
	*catalog.Snapshot
	Written []string
	// Producer is the kind of tool, since each spells types in its own way.
	Producer string
	At       time.Time
	// Done is false while the run goes on, and if it failed.
	Done bool
}

// Len returns the number of events.
func (l *Log) Len() int { return len(l.events) }

// Writes returns one for each run that wrote, in order of time.
func (l *Log) Writes(settings catalog.Settings) (writes []Write) {
	n := l.namer(settings)
	for _, r := range l.newRuns() {
		last := r[len(r)-1]
		w := Write{At: last.at, Done: last.Run.ID == "" || r.ended("FAIL", "ABORT") == nil && r.ended("COMPLETE") != nil}
		for _, e := range r {
			w.Producer = cmp.Or(strings.ToLower(e.Job.Facets.Type.Integration), w.Producer)
			for _, d := range e.Outputs {
				w.Written = append(w.Written, n.urn(d.name))
			}
			if e.Dataset != nil {
				w.Written = append(w.Written, n.urn(e.Dataset.name))
			}
		}
		if w.Written != nil {
			w.Written = slices.Compact(slices.Sorted(slices.Values(w.Written)))
			w.Snapshot = snapshotOf(n, []run{r})
			writes = append(writes, w)
		}
	}
	return writes
}

// newRuns leaves out those that are known only from [Log.With].
func (l *Log) newRuns() []run {
	return slices.DeleteFunc(l.runs(), func(r run) bool {
		return !slices.ContainsFunc(r, func(e *event) bool { return !e.earlier })
	})
}

// With returns the log together with what [Log.Kept] gave for earlier events.
func (l *Log) With(kept [][]byte) (*Log, error) {
	both := new(Log)
	for _, body := range kept {
		if err := both.Add(body); err != nil {
			return nil, err
		}
	}
	for _, e := range both.events {
		e.earlier = true
	}
	both.events = append(both.events, l.events...)
	return both, nil
}

// Kept returns the events of runs without their SQL, descriptions and owners, by each key
// that [Log.Wanted] may give for later ones.
func (l *Log) Kept() map[string][][]byte {
	kept := map[string][][]byte{}
	for _, e := range l.events {
		if e.Run.ID == "" {
			continue
		}
		body, _ := json.Marshal(e.withoutContent(), json.Deterministic(true), json.OmitZeroStructFields(true)) // It was decoded from JSON.
		kept[e.Run.ID] = append(kept[e.Run.ID], body)
		if e.isDbt() && e.Type == "START" && len(e.Outputs) > 0 {
			for _, d := range e.Inputs {
				kept[e.readerKey(d)] = append(kept[e.readerKey(d)], body)
			}
		}
	}
	return kept
}

// Wanted returns the keys of the earlier events that bear on these: those of the same runs,
// and for dbt's tests those that tell when they ran.
func (l *Log) Wanted() []string {
	wanted := map[string]bool{}
	for _, e := range l.events {
		wanted[e.Run.ID] = true
		if e.isDbt() && len(e.Outputs) == 0 {
			wanted[e.parent()] = true
			for _, d := range e.Inputs {
				wanted[e.readerKey(d)] = true
			}
		}
	}
	delete(wanted, "")
	return slices.Sorted(maps.Keys(wanted))
}

func (e *event) parent() string { return e.Run.Facets.Parent.Run.ID }

// readerKey stands for the runs of one dbt command that read a dataset.
func (e *event) readerKey(d dataset) string { return e.parent() + " " + d.Namespace + " " + d.Name }

func (e event) withoutContent() event {
	e.Job.Facets.SQL.Query = ""
	for _, list := range []*[]dataset{&e.Inputs, &e.Outputs} {
		*list = slices.Clone(*list)
		for i, d := range *list {
			(*list)[i] = dataset{d.name, d.Facets.withoutContent(), d.InputFacets.withoutContent()}
		}
	}
	e.Dataset = nil
	return e
}

func (f facets) withoutContent() facets {
	f.Documentation.Description, f.Ownership.Owners = "", nil
	f.Schema.Fields = withoutDescriptions(f.Schema.Fields)
	return f
}

func withoutDescriptions(fields []field) (bare []field) {
	for _, f := range fields {
		bare = append(bare, field{Name: f.Name, Type: f.Type, Fields: withoutDescriptions(f.Fields)})
	}
	return bare
}
