package ledger

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// A Facet is a kind of name that runs have.
type Facet termKind

// The facets.
const (
	Agents = Facet(termAgent)
	// AgentVersions are NAME@VERSION, or NAME for an agent that states none.
	AgentVersions = Facet(termAgentVersion)
	// Models are in lower case, with no provider. Prompts are NAME@VERSION.
	Models      = Facet(termModel)
	Prompts     = Facet(termPrompt)
	Tools       = Facet(termTool)
	OpaqueTools = Facet(termOpaqueTool)
	// Assets are URNs. Tables are each ending of each name that SQL spells, and
	// Unresolved the last part of each name that has no URN.
	Assets     = Facet(termAsset)
	Tables     = Facet(termTable)
	Unresolved = Facet(termUnresolved)
	Columns    = Facet(termColumn)
	// These are digests.
	Instructions = Facet(termInstructions)
	Documents    = Facet(termDocument)
	Refs         = Facet(termRef)
)

func (f Facet) shows(text string) bool { return f != Columns || !strings.HasPrefix(text, digestMark) }

// Names returns the sorted names of a facet. Its cost follows the names and not the
// receipts, because it steps from one to the next in the index.
func (l *Ledger) Names(ctx context.Context, facet Facet) (names []string, err error) {
	var name string
	err = l.Read(ctx).Each(`WITH RECURSIVE names (term) AS (
			SELECT min(term) FROM terms WHERE kind = ?
			UNION ALL
			SELECT (SELECT min(t.term) FROM terms t WHERE t.kind = ? AND t.term > names.term) FROM names WHERE names.term IS NOT NULL
		) SELECT term FROM names WHERE term IS NOT NULL`, []any{int(facet), int(facet)}, func() error {
		if facet.shows(name) {
			names = append(names, name)
		}
		return nil
	}, &name)
	slices.Sort(names)
	return names, err
}

// WatchedAssets returns the sorted URNs that receipts name.
func (l *Ledger) WatchedAssets(ctx context.Context) ([]string, error) { return l.Names(ctx, Assets) }

// A Use counts the runs that have a name, and says when the first and the last started.
type Use struct {
	Name        string
	Runs        int64
	First, Last time.Time
}

// Inventory returns the use of each name of a facet, in order of name. A run that was
// amended counts once.
func (l *Ledger) Inventory(ctx context.Context, facet Facet) ([]Use, error) {
	amended, err := l.amendedPositions(ctx)
	if err != nil {
		return nil, err
	}
	uses := map[string]Use{}
	var name string
	var seq, started int64
	err = l.Read(ctx).Each(`SELECT t.term, t.seq, r.started FROM terms t CROSS JOIN receipts r WHERE t.kind = ? AND r.seq = t.seq AND r.kind = 'run'`,
		[]any{int(facet)}, func() error {
			if amended.Has(seq) || !facet.shows(name) {
				return nil
			}
			use, at := uses[name], time.UnixMicro(started).UTC()
			if use.Runs == 0 || at.Before(use.First) {
				use.First = at
			}
			if at.After(use.Last) {
				use.Last = at
			}
			use.Name = name
			use.Runs++
			uses[name] = use
			return nil
		}, &name, &seq, &started)
	return slices.SortedFunc(maps.Values(uses), func(a, b Use) int { return strings.Compare(a.Name, b.Name) }), err
}

func (l *Ledger) amendedPositions(ctx context.Context) (*PositionSet, error) {
	claimed, err := l.Names(ctx, Facet(termAmends))
	if err != nil {
		return nil, err
	}
	amended, err := l.AmendedBy(ctx, claimed...)
	if err != nil {
		return nil, err
	}
	positions, err := l.PositionsOf(ctx, math.MaxInt64, slices.Collect(maps.Keys(amended))...)
	set := new(PositionSet)
	for _, seq := range positions {
		set.Add(seq)
	}
	return set, err
}
