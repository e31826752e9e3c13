package impact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/base/nearest"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// An InputError says what is wrong with a request. It is safe to show.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

func badInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// A RecallRequest states one cause, and when it held.
type RecallRequest struct {
	// Asset is a URN. Without Fields, all of it is recalled.
	Asset  string
	Fields []string
	// Model may end in "*". Prompt and Agent are NAME@VERSION.
	Model, Prompt, Tool, Agent string
	// PromptOf and Decision are ids of receipts, which may be shortened.
	PromptOf, Decision string
	// Document and Ref are as the application gave them. Only their digests are stored.
	Document, Ref string

	// From and Until may be zero. Until is left out of the window.
	From, Until  time.Time
	FollowWrites bool
	// Reason is committed to, and not stored.
	Reason, OpenedBy string
}

// maxName bounds a name that a request puts into a receipt.
const maxName = 1024

// Check refuses a request that is wrong whatever the ledger holds.
func (r *RecallRequest) Check() error {
	causes := slices.DeleteFunc([]string{r.Asset, r.Model, r.Prompt, r.PromptOf, r.Tool, r.Agent, r.Document, r.Decision, r.Ref}, func(cause string) bool { return cause == "" })
	const choices = "an asset, a model, a prompt, the prompt of a run, a tool, an agent, a document, a decision or a ref"
	switch {
	case len(causes) == 0:
		return badInput("say what to recall: %s", choices)
	case len(causes) > 1:
		return badInput("a recall has one cause, and this has %d; state each in a recall of its own", len(causes))
	case len(r.Fields) > 0 && r.Asset == "":
		return badInput("a field needs the asset that it is of")
	case slices.ContainsFunc(r.Fields, func(field string) bool { return strings.TrimSpace(field) == "" }):
		return badInput("a field's name is empty")
	case !r.From.IsZero() && !r.Until.IsZero() && !r.Until.After(r.From):
		return badInput("the window ends at %s, which is not after its start at %s", formatTime(r.Until), formatTime(r.From))
	}
	for _, at := range []time.Time{r.From, r.Until} {
		if err := checkTime(at); err != nil {
			return err
		}
	}
	return checkNames(append([]string{r.Asset, r.Model, r.Prompt, r.Tool, r.Agent, r.OpenedBy}, r.Fields...)...)
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func checkTime(at time.Time) error {
	if change.InFuture(at) {
		return badInput("%s is in the future; leave out the end to keep a window open", formatTime(at))
	}
	if !at.IsZero() && at.Unix() < 0 {
		return badInput("%s is before 1970", formatTime(at))
	}
	return nil
}

func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return badInput("%.60q is too long for a name, or is not plain text", name)
		}
	}
	return nil
}

// campaign returns the one that a request would open, with no lineage yet.
func (r *RecallRequest) campaign(ctx context.Context, l *ledger.Ledger, settings Settings) (*campaign, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	if _, err := urn.Parse(r.Asset); r.Asset != "" && err != nil {
		return nil, InputError{err}
	}
	fields := []string{""}
	if len(r.Fields) > 0 {
		fields = nil
		for _, field := range r.Fields {
			fields = append(fields, strings.ToLower(urn.ParseFieldPath(strings.TrimSpace(field)).V1))
		}
	}
	now := time.Now().UTC().Truncate(time.Millisecond)
	var changes []materiality.Cause
	for _, field := range slices.Compact(slices.Sorted(slices.Values(fields))) {
		changes = append(changes, materiality.Cause{
			Change: change.Change{Asset: r.Asset, Kind: materiality.Recalled, Field: field, OccurredAt: now, Since: r.From.UTC()}, Until: r.Until.UTC(),
		})
	}
	settings.LookBack = 0 // The window says how far back to look.
	c := newCampaign(l, settings, changes, now)
	c.Recall = &statement.Recall{FollowWrites: r.FollowWrites}
	if err := r.nameCause(ctx, l, c); err != nil {
		return nil, err
	}
	c.Recall.OpenedBy = r.OpenedBy
	return c, nil
}

// identify gives a recall an id that follows from what is recalled, and not from who said
// so, when or why.
func (c *campaign) identify() error {
	cause := *c.Recall
	cause.OpenedBy, cause.Receipt, cause.DocumentBy = "", "", ""
	changes := slices.Clone(c.Changes)
	for i := range changes {
		changes[i].OccurredAt = time.Time{}
	}
	identity, err := json.Marshal([]any{cause, changes, slices.Sorted(slices.Values(c.Quarantine))})
	c.ChangeSet = fmt.Sprintf("%s%x", change.IDPrefix, sha256.Sum256(identity))
	c.ID = campaignID(c.Rules, c.ChangeSet)
	return err
}

// nameCause fills in the campaign's recall, and refuses a cause that the ledger has never seen.
func (r *RecallRequest) nameCause(ctx context.Context, l *ledger.Ledger, c *campaign) error {
	recall := c.Recall
	if r.Document != "" || r.Ref != "" || r.PromptOf != "" {
		if c.key == nil {
			return errors.New("this cause is found by its digest, and the home's commitment key cannot be read; run counterfoil doctor")
		}
		recall.Key = materiality.KeyID(c.key)
	}
	switch {
	case r.Model != "":
		recall.Model = usage.ModelName(r.Model)
		if strings.Trim(recall.Model, "*") == "" {
			return badInput("%q names no model; give at least the start of its name, such as gpt-4o*", r.Model)
		}
		model := materiality.NewModelPattern(r.Model)
		return checkSeen(ctx, l, ledger.Models, "called the model", r.Model, func(seen string) bool { return model.Rule(seen) != "" })
	case r.Prompt != "":
		recall.Prompt = usage.JoinVersion(usage.SplitVersion(r.Prompt))
		return checkPrompt(ctx, l, recall.Prompt)
	case r.Tool != "":
		recall.Tool = r.Tool
		return checkSeen(ctx, l, ledger.Tools, "called the tool", r.Tool, func(seen string) bool { return materiality.ToolRule(r.Tool, seen) != "" })
	case r.Agent != "":
		recall.Agent = usage.JoinVersion(usage.SplitVersion(r.Agent))
		return checkAgent(ctx, l, recall.Agent)
	case r.Document != "":
		recall.Document = c.key.Document(r.Document)
		recall.SimilarDocuments, recall.NamesakeDocuments = usage.SoughtKeys(c.key, r.Document)
		if err := checkDocument(ctx, l, recall, r.Document); err != nil {
			return err
		}
		return noteDocumentKind(ctx, l, recall)
	case r.Ref != "":
		recall.Ref = c.key.Ref(r.Ref)
		return checkRef(ctx, l, recall.Ref, r.Ref)
	case r.Decision != "":
		run, err := currentRun(ctx, l, r.Decision)
		if err != nil {
			return err
		}
		recall.Run, recall.Receipt = run.TraceID+"-"+run.SpanID, run.ID
	case r.PromptOf != "":
		return nameInstructions(ctx, l, r.PromptOf, c)
	}
	return nil
}

func checkSeen(ctx context.Context, l *ledger.Ledger, facet ledger.Facet, did, name string, matches func(string) bool) error {
	known, err := l.Names(ctx, facet)
	if err != nil || slices.ContainsFunc(known, matches) {
		return err
	}
	return badInput("no run in the ledger %s %q%s", did, name, cmp.Or(nearest.Hint(name, known), "; see counterfoil inventory"))
}

func checkPrompt(ctx context.Context, l *ledger.Ledger, prompt string) error {
	name, version := usage.SplitVersion(prompt)
	if name == "" && version == "" {
		return badInput("name a prompt as NAME@VERSION, NAME or @VERSION")
	}
	return checkSeen(ctx, l, ledger.Prompts, "used the prompt", prompt, func(seen string) bool { return materiality.MayBeVersion(prompt, seen) })
}

// checkAgent lets a version pass that a run may have had without saying so.
func checkAgent(ctx context.Context, l *ledger.Ledger, agent string) error {
	name, version := usage.SplitVersion(agent)
	err := checkSeen(ctx, l, ledger.Agents, "is of the agent", name, func(seen string) bool { return strings.EqualFold(seen, name) })
	if err != nil || version == "" {
		return err
	}
	return checkSeen(ctx, l, ledger.AgentVersions, "is of the agent", agent, func(seen string) bool { return materiality.MayBeVersion(agent, seen) })
}

func checkRef(ctx context.Context, l *ledger.Ledger, digest, ref string) error {
	for _, err := range l.Records(ctx, ledger.Filter{Ref: digest, Limit: 1}) {
		return err
	}
	return badInput("no run in the ledger has the ref %.200q; receipts hold only digests, so it must be spelled exactly as in the traces", ref)
}

func checkDocument(ctx context.Context, l *ledger.Ledger, recall *statement.Recall, name string) error {
	for _, digest := range recall.DocumentKeys() {
		for _, err := range l.Records(ctx, ledger.Filter{Document: digest, Limit: 1}) {
			return err
		}
	}
	return badInput("no run in the ledger retrieved the document %.200q; give its id or its file's name as the traces have it, or recall the table that holds it", name)
}

// noteDocumentKind says whether a document was named by its id or its source. Digests do not
// show which, so that is known only if the retrievals that gave it list nothing else.
func noteDocumentKind(ctx context.Context, l *ledger.Ledger, recall *statement.Recall) error {
	var kinds []string
	for record, err := range l.Records(ctx, ledger.Filter{Document: recall.Document, Limit: pageSize}) {
		if err != nil {
			return err
		}
		parsed, err := record.Parse()
		if err != nil {
			return err
		}
		for _, item := range parsed.Items() {
			if item.Type == dbom.TypeRetrieval && slices.Contains(item.Keys, recall.Document) {
				kinds = append(kinds, item.Via)
			}
		}
	}
	if kinds = slices.Compact(kinds); len(kinds) == 1 {
		recall.DocumentBy = kinds[0]
	}
	return nil
}

// currentRun returns the run with an id, as its latest amendment has it.
func currentRun(ctx context.Context, l *ledger.Ledger, id string) (*usage.Run, error) {
	for {
		record, err := l.Find(ctx, id)
		if err != nil {
			return nil, err
		}
		amended, err := l.AmendedBy(ctx, record.ID)
		if err != nil {
			return nil, err
		}
		if later := amended[record.ID]; later != nil {
			id = later[0]
			continue
		}
		parsed, err := record.Parse()
		if err != nil {
			return nil, err
		}
		if kind := parsed.Header().Kind; kind != dbom.KindRun {
			return nil, badInput("%s is of the kind %.40q, and not a run", record.ID, kind)
		}
		return usage.Read(parsed), nil
	}
}

func nameInstructions(ctx context.Context, l *ledger.Ledger, id string, c *campaign) error {
	run, err := currentRun(ctx, l, id)
	if err != nil {
		return err
	}
	var digests []string
	for _, item := range run.Items {
		if item.Instructions != "" {
			digests = append(digests, item.Instructions)
		}
	}
	if digests == nil {
		return badInput("the system instructions of %s were not captured; recall its prompt by name, or its agent", run.ID)
	}
	if !run.KeyedBy(c.key) {
		return badInput("%s was made under another commitment key, so its instructions cannot be compared", run.ID)
	}
	c.Recall.Instructions, c.Recall.Receipt = slices.Compact(slices.Sorted(slices.Values(digests))), run.ID
	return nil
}
