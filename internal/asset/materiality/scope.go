package materiality

import (
	"hash/crc32"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// This file tells, without a subject's terms, that [Subject.Assess] would clear a run. A run
// can be affected only if it shares a sign with the subject, and blind only if it
// [HidesPast], has invalid times, or the subject's [Outlook] says so. Each answer may err
// towards doubt, and never the other way, so every new rule needs its counterpart here.

// ScopeVersion goes up whenever the same terms would give other signs or another outlook.
const ScopeVersion = 1

// A Sign is a hash of something that a run used. Two things that share one only cost time.
type Sign uint32

type named struct{ kind, name string }

func (n named) sign() Sign { return Sign(crc32.ChecksumIEEE([]byte(n.kind + " " + n.name))) }

// Signs returns those of which a run that used the cause has at least one, sorted.
func (s *Subject) Signs() (signs []Sign) {
	add := func(kind string, names ...string) {
		for _, name := range names {
			signs = append(signs, named{kind, name}.sign())
		}
	}
	add("asset", s.Assets()...)
	add("table", s.Names()...)
	if r := s.Recall; r != nil {
		prompt, _ := usage.SplitVersion(r.Prompt)
		agent, _ := usage.SplitVersion(r.Agent)
		trace, _, _ := strings.Cut(r.Run, "-")
		for _, each := range []struct{ stated, kind, name string }{
			{r.Model, "model", ""}, {r.Tool, "tool", lastToolName(r.Tool)}, {r.Prompt, "prompt", fold(prompt)}, {r.Agent, "agent", fold(agent)},
			{r.Ref, "ref", r.Ref}, {r.Run, "trace", trace}, {r.Run, "receipt", r.Receipt},
		} {
			if each.stated != "" {
				add(each.kind, each.name)
			}
		}
		add("instructions", r.Instructions...)
		add("document", r.DocumentKeys()...)
	}
	slices.Sort(signs)
	return slices.Compact(signs)
}

// Uses gathers what some runs used.
type Uses map[named]struct{}

// Add adds what a run used.
func (u Uses) Add(run *usage.Run) {
	add := func(kind string, names ...string) {
		for _, name := range names {
			u[named{kind, name}] = struct{}{}
		}
	}
	add("agent", run.Agent)
	add("trace", run.TraceID)
	add("receipt", run.Amends...)
	add("ref", run.Refs...)
	for i := range run.Items {
		item := &run.Items[i]
		add("asset", item.URN)
		add("instructions", item.Instructions)
		switch item.Type {
		case dbom.TypeDependency:
			add("table", usage.NameKey(item))
		case dbom.TypeModel:
			add("model", "") // One model has too many spellings to go by its name.
		case dbom.TypeTool:
			add("tool", item.Name)
		case dbom.TypePrompt:
			add("prompt", item.Name)
		case dbom.TypeAgent:
			add("agent", item.Name)
		case dbom.TypeRetrieval:
			add("document", item.Keys...)
		}
	}
}

// Signs returns those of the runs. A sign with no name stands for any of its kind.
func (u Uses) Signs() (signs []Sign) {
	for use := range u {
		switch use.kind {
		case "prompt", "agent":
			use.name = fold(use.name)
			signs = append(signs, named{kind: use.kind}.sign())
		case "tool":
			use.name = lastToolName(use.name)
		}
		signs = append(signs, use.sign())
	}
	return signs
}

// lastToolName is the same for any two names that [ToolRule] relates.
func lastToolName(name string) string { return usage.Key(toolSpelling.Replace(strings.ToLower(name))) }

// fold is the same for any two names that [strings.EqualFold] takes for one.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return least
	}, name)
}

// HidesPast reports whether any subject may leave a run unknown, however long ago its cause ended.
func HidesPast(run *usage.Run) bool {
	return run.Withheld() || run.EarlyProfile() || run.LostSpans() && slices.Contains(run.Gaps, "no-agent-span")
}

// An Outlook is what makes a subject doubt a run that shows no sign of it. Most subjects share
// one, since it has neither their assets nor their lists of tables.
type Outlook struct {
	Spots []usage.BlindSpot `json:"spots,omitempty"`
	// Key is that of a recall's digests.
	Key    string           `json:"key,omitempty"`
	Outage bool             `json:"outage,omitzero"`
	Reach  *statement.Reach `json:"reach,omitzero"`
}

// Outlook returns that of the subject.
func (s *Subject) Outlook() Outlook {
	o := Outlook{Spots: s.BlindSpots(), Outage: s.Outage && s.FollowsLinks()}
	if s.Recall != nil {
		o.Key = s.Recall.Key
	}
	if s.Reach != nil && s.FollowsLinks() {
		shared := *s.Reach
		shared.Siblings, shared.Generated, shared.Downstream = nil, nil, nil
		shared.Traced, shared.Untraced, shared.Names = nil, nil, nil
		o.Reach = &shared
	}
	return o
}

// Hides reports whether a run that started by [Subject.LastUse] may have used the cause unseen.
func (o *Outlook) Hides(run *usage.Run, key func() *dbom.CommitmentKey) bool {
	if run.LostSpans() || slices.ContainsFunc(o.Spots, run.Has) {
		return true
	}
	return o.Key != "" && (&Subject{Terms: Terms{Recall: &statement.Recall{Key: o.Key}, Key: key()}}).underOtherKey(run)
}

// Doubts reports whether a table is of unknown origin. Of the subject's lists of tables, it
// needs only the entries that are the table or have its [Table.NameKey].
func (o *Outlook) Doubts(t Table, traced, untraced []string) bool {
	if o.Reach == nil && !o.Outage {
		return false
	}
	terms := Terms{Rules: Version, Outage: o.Outage}
	if o.Reach != nil {
		reach := *o.Reach
		reach.Traced, reach.Untraced = slices.Sorted(slices.Values(traced)), slices.Sorted(slices.Values(untraced))
		terms.Reach = &reach
	}
	return !NewSubject(terms).traced(t.item())
}

// A Table is all of a dependency that decides whether its origins are known.
type Table struct {
	URN                     string
	table, database, schema string
}

// TablesRead returns those of a run.
func TablesRead(run *usage.Run) (tables []Table) {
	present := &Subject{Terms: Terms{Rules: Version}}
	for i := range run.Items {
		item := &run.Items[i]
		if item.Type == dbom.TypeDependency && item.Via != viaResult && !present.onlyWritten(item) {
			tables = append(tables, Table{item.URN, item.Table, item.Database, item.Schema})
		}
	}
	return tables
}

func (t Table) item() *dbom.Item {
	return &dbom.Item{Type: dbom.TypeDependency, URN: t.URN, Table: t.table, Database: t.database, Schema: t.schema}
}

// NameKey is that of the datasets which a table with no URN may be.
func (t Table) NameKey() string { return usage.NameKey(t.item()) }

// DatasetKey returns the [Table.NameKey] by which a dataset can be named.
func DatasetKey(entity string) string {
	dataset, _ := urn.ParseDataset(entity)
	return usage.Key(dataset.Name)
}

// LastUse returns the latest start of a run that the subject [Subject.Reaches].
func (s *Subject) LastUse() time.Time {
	latest := s.downstreamUntil
	for i := range s.Changes {
		latest = later(latest, s.Changes[i].end())
	}
	return latest
}
