package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// linkWords say how a run rests on the one that follows the words.
var linkWords = map[usage.Link]string{
	usage.Conversation:  "came after",
	usage.History:       "had in its history a call of",
	usage.SharedHistory: "carried on the history of",
	usage.SpanLink:      "has a span link to",
	usage.Follows:       "says that it follows",
	usage.FollowsRef:    "says that it follows",
	usage.Cites:         "read the receipt of",
	usage.SameTrace:     "started in the same trace after",
	usage.Written:       "read what was written by",
}

// Narrate puts a finding's chain in words, or returns "" if it has none. Quote makes a
// name safe to show.
func Narrate(ctx context.Context, l *ledger.Ledger, f Finding, quote func(string) string) (string, error) {
	if len(f.Chain) == 0 || len(f.Links) != len(f.Chain) {
		return "", nil
	}
	ids := append(slices.Clone(f.Chain), f.Receipt)
	records, err := l.Get(ctx, ids...)
	if err != nil {
		return "", err
	}
	runs := make([]narrated, len(ids))
	for i, id := range ids {
		runs[i].id = id
		if err := runs[i].read(ctx, l, records[id]); err != nil {
			return "", err
		}
	}
	last := runs[len(runs)-1]
	text := quote(cmp.Or(last.agent, "an unnamed agent")) + " decided this"
	if f.Irreversible != nil {
		text = quote(cmp.Or(last.agent, "an unnamed agent")) + " called " + quote(strings.Join(f.Irreversible, ", "))
	}
	if last.turn > 0 {
		text += fmt.Sprintf(" in turn %d", last.turn)
	}
	text += "; it"
	for i := len(f.Chain) - 1; i >= 0; i-- {
		words := cmp.Or(linkWords[f.Links[i]], "rests on")
		if i == 0 && f.Skipped > 0 {
			words = fmt.Sprintf("rests, through %d more runs, on", f.Skipped)
		}
		text += " " + words + " " + runs[i].name(runs[i+1], quote) + ", which"
	}
	return text + " " + originWords(f, quote), nil
}

// A narrated run has a turn if it is in a conversation with others.
type narrated struct {
	id, agent, conversation string
	turn                    int64
}

// read takes nil for a receipt that the ledger lacks.
func (n *narrated) read(ctx context.Context, l *ledger.Ledger, record *ledger.Record) error {
	if record == nil {
		return nil
	}
	parsed, err := record.Parse()
	if err != nil {
		return err
	}
	run := usage.Read(parsed)
	n.agent = run.Agent
	for _, tie := range run.Ties().Takes {
		if tie.Link == usage.Conversation {
			n.conversation = tie.Key
			n.turn, err = l.Turn(ctx, tie.Key, run.Started)
			break
		}
	}
	return err
}

func (n narrated) name(next narrated, quote func(string) string) string {
	if n.turn > 0 && n.conversation == next.conversation {
		return fmt.Sprintf("turn %d of the same conversation (%s)", n.turn, quote(hashid.Short(n.id)))
	}
	return fmt.Sprintf("a run of %s (%s)", quote(cmp.Or(n.agent, "an unnamed agent")), quote(hashid.Short(n.id)))
}

// originWords say what the first run of a chain did.
func originWords(f Finding, quote func(string) string) string {
	name := func(asset string) string {
		if dataset, ok := urn.ParseDataset(asset); ok {
			return urn.Display(dataset.Name)
		}
		return asset
	}
	changed := strings.TrimSuffix(name(f.Asset)+"."+f.Field, ".")
	switch {
	case !f.Origin.State().Affected():
		return "is unknown: " + f.Origin.Meaning()
	case f.Path != nil:
		return "read " + quote(name(f.Used)) + ", built from " + quote(changed)
	case f.Origin == materiality.NameMatch || f.Origin == materiality.ColumnsIncomplete:
		return "may have read " + quote(changed)
	case f.Asset != "":
		return "read " + quote(changed)
	case f.Origin == materiality.UsedModel || f.Origin == materiality.UsedTool || f.Origin == materiality.UsedPrompt:
		return strings.TrimPrefix(f.Origin.Meaning(), "it ") + " " + quote(f.Used)
	}
	return strings.TrimPrefix(f.Origin.Meaning(), "it ")
}
