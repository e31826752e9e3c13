package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A term is something that receipts can be found by.
type term struct {
	kind termKind
	text string
}

// These are stored: add to the end only.
type termKind uint8

const (
	termAgent termKind = iota + 1
	termRef
	termGap
	termAmends
	termKindOf
	termAsset
	// termTable is in lower case, and stands for each ending of a dotted name.
	termTable
	termFlags
	termSupersedes
	// termUnresolved is the key of a dependency that has no URN.
	termUnresolved
	// termOpaque is the start of a run that may have hidden dependencies.
	termOpaque
	// termReplaces is anyTerm, on each receipt that amends or supersedes another.
	termReplaces
	// termModel is as [usage.ModelName] gives it.
	termModel
	// termPrompt is NAME@VERSION, and termPromptPart is each of NAME@ and @VERSION.
	termPrompt
	termPromptPart
	termInstructions
	termTool
	termOpaqueTool
	termEffect
	termDocument
	// termColumn is a column's name. Where a dependency does not list all of them, the
	// digests of its identifiers are terms too, each after a "#".
	termColumn
	// termLong is anyTerm, on each run that lasts longer than [usage.LongRun].
	termLong
	// These hold the keys of a run's ties.
	termConversation
	termCall
	termHistory
	termFollows
	termFollowsRef
	termCites
	termWrites
	termReads
	// termAgentVersion is NAME@VERSION, or NAME for an agent that states none.
	termAgentVersion
	termSubject
	// termPlan is on approvals and outcomes.
	termPlan
)

// blindTerm returns the kind of term that has the starts of the runs with a blind spot.
func blindTerm(spot usage.BlindSpot) termKind {
	const first = 100
	if spot == usage.HidesData {
		return termOpaque
	}
	return first + termKind(spot)
}

const anyTerm = "*"

// maxTerm keeps a term within what PostgreSQL can index.
const maxTerm = 1024

func newTerm(kind termKind, text string) term {
	if kind == termTable {
		text = strings.ToLower(text)
	}
	return term{kind, db.Text(text[:min(len(text), maxTerm)])}
}

func termsOf(r *receipt.Receipt) []term {
	terms := make([]term, 0, 32)
	add := func(kind termKind, texts ...string) {
		for _, text := range texts {
			if text != "" {
				terms = append(terms, newTerm(kind, text))
			}
		}
	}
	header := r.Header()
	outcome := statement.ReadOutcome(header)
	add(termAgent, header.Agent, statement.ReadVerdict(header).Actor)
	add(termRef, header.Refs...)
	add(termGap, header.Gaps...)
	add(termAmends, header.Amends...)
	add(termFlags, outcome.Accepts)
	add(termSupersedes, outcome.Supersedes...)
	add(termPlan, outcome.Plan, statement.ReadApproval(header).Plan)
	if len(header.Amends) > 0 || len(outcome.Supersedes) > 0 {
		add(termReplaces, anyTerm)
	}
	if header.Kind != dbom.KindRun {
		add(termKindOf, header.Kind)
	}
	run := usage.Read(r)
	for i := range run.Items {
		item := &run.Items[i]
		if f, ok := statement.ReadFinding(*item); ok && header.Kind == dbom.KindCampaign {
			add(termFlags, f.Receipt)
		}
		if item.Type == dbom.TypeAgent {
			add(termAgent, item.Name)
		}
		add(termAsset, item.URN)
		add(termUnresolved, usage.NameKey(item))
		for name := item.Table; name != ""; _, name, _ = strings.Cut(name, ".") {
			add(termTable, name)
		}
	}
	if header.Kind == dbom.KindRun {
		addRunTerms(run, add)
	}
	slices.SortFunc(terms, compareTerms)
	return slices.Compact(terms)
}

func compareTerms(a, b term) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), strings.Compare(a.text, b.text))
}

// postings are rows for the index: the positions of the receipts that have each term.
type postings map[term][]any

func (p postings) add(terms []term, seq int64) {
	position := any(seq)
	for _, t := range terms {
		p[t] = append(p[t], position)
	}
}

// store inserts the rows in the order of the index, so that most go to the page of the one before.
func (p postings) store(tx db.Session) error {
	rows := 0
	for _, positions := range p {
		rows += len(positions)
	}
	values := make([]any, 0, 3*rows)
	for _, t := range slices.SortedFunc(maps.Keys(p), compareTerms) {
		kind, text := any(int64(t.kind)), any(t.text)
		for _, position := range p[t] {
			values = append(values, kind, text, position)
		}
	}
	return tx.Insert(`INSERT INTO terms (kind, term, seq) VALUES (*)`, values)
}

func addRunTerms(run *usage.Run, add func(termKind, ...string)) {
	for i := range run.Items {
		addItemTerms(&run.Items[i], add)
	}
	if !slices.ContainsFunc(run.Items, func(item dbom.Item) bool { return item.Type == dbom.TypeAgent && item.Name == run.Agent }) {
		add(termAgentVersion, usage.JoinVersion(run.Agent, ""))
	}
	add(termOpaqueTool, run.OpaqueTools()...)
	started := timeTerm(run.Started)
	for _, spot := range run.BlindSpots() {
		add(blindTerm(spot), started)
	}
	if run.Ended.Sub(run.Started) > usage.LongRun {
		add(termLong, anyTerm)
	}
	ties := run.Ties()
	for _, tie := range ties.Gives {
		if kind := tieTerms[tie.Link].gives; kind != 0 {
			add(kind, tie.Key)
		}
	}
	for _, tie := range ties.Takes {
		if kind := tieTerms[tie.Link].takes; kind != 0 {
			add(kind, tie.Key)
		}
	}
}

func addItemTerms(item *dbom.Item, add func(termKind, ...string)) {
	add(termInstructions, item.Instructions)
	switch item.Type {
	case dbom.TypeModel:
		add(termModel, usage.ModelName(item.Name), usage.ModelName(item.ResponseModel))
	case dbom.TypeAgent:
		add(termAgentVersion, usage.JoinVersion(item.Name, item.Version))
	case dbom.TypePrompt:
		add(termPrompt, usage.JoinVersion(item.Name, item.Version))
		add(termPromptPart, promptPart(item.Name, ""), promptPart("", item.Version))
	case dbom.TypeTool:
		add(termTool, item.Name)
		add(termEffect, item.Effect)
	case dbom.TypeSubject:
		add(termSubject, item.Keys...)
	case dbom.TypeRetrieval:
		add(termDocument, item.Keys...)
	case dbom.TypeDependency:
		for _, field := range item.Columns {
			add(termColumn, usage.ColumnName(field))
		}
		if item.ColumnCoverage == "complete" {
			return
		}
		for _, digest := range item.Keys {
			add(termColumn, digestMark+digest)
		}
	}
}

const digestMark = "#"

func promptPart(name, version string) string {
	if name == "" && version == "" {
		return ""
	}
	return name + "@" + version
}

// promptTerm returns the term that finds NAME@VERSION, of which either side may be missing.
func promptTerm(prompt string) term {
	name, version := usage.SplitVersion(prompt)
	if name == "" || version == "" {
		return term{termPromptPart, promptPart(name, version)}
	}
	return term{termPrompt, prompt}
}

// BearingOn returns, for each of ids that has any, the receipts that amend it,
// supersede it, accept it or hold a finding about it, in the order of the log.
func (l *Ledger) BearingOn(ctx context.Context, ids ...string) (map[string][]string, error) {
	return citing(l.Read(ctx), ids, termAmends, termFlags, termSupersedes)
}

// ReplacedBy is BearingOn without the findings.
func (l *Ledger) ReplacedBy(ctx context.Context, ids ...string) (map[string][]string, error) {
	return citing(l.Read(ctx), ids, termAmends, termSupersedes)
}

// OfPlans returns, for each plan that has any, its approvals and outcomes in the order of the log.
func (l *Ledger) OfPlans(ctx context.Context, plans ...string) (map[string][]string, error) {
	return citing(l.Read(ctx), plans, termPlan)
}

// citing leaves out the receipts whose links are void.
func citing(s db.Session, ids []string, kinds ...termKind) (map[string][]string, error) {
	found := map[string][]string{}
	var cited string
	var by []byte
	args := db.Keys(kinds, func(kind termKind) any { return int(kind) })
	err := db.In(`SELECT t.term, r.id FROM terms t JOIN receipts r ON r.seq = t.seq WHERE t.kind IN `+db.Placeholders(len(kinds))+` AND t.term IN (*)
		AND (SELECT 1 FROM void_links v WHERE v.seq = t.seq) IS NULL ORDER BY t.seq`,
		db.Keys(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) any { return id }), func(query string, keys []any) error {
			return s.Each(query, slices.Concat(args, keys), func() error {
				found[cited] = append(found[cited], hashid.OfReceipt(by))
				return nil
			}, &cited, &by)
		})
	return found, err
}
