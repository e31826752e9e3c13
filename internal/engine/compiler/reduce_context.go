package compiler

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// maxEncrypted is the most bytes of a name or a label that a fact keeps.
const maxEncrypted = 1024

// reduceExchange keeps what a model's messages show.
func (r *reducer) reduceExchange() {
	d, f := &r.draft, r.fact
	f.exchange = exchange{cachedTokens: d.CachedTokens, turns: d.Turns, replies: d.Replies, finished: d.Finished, wantsTool: d.WantsTool}
	if d.Instructions != "" {
		if d.Instructions != r.instructions.text {
			r.instructions.text, r.instructions.digest = d.Instructions, r.key.Instructions(d.Instructions)
		}
		f.instructions = r.instructions.digest
	}
	if d.InstructionsKey != "" && r.sharesKey() {
		f.instructions = strings.Clone(d.InstructionsKey)
	}
	if len(d.History) > 0 {
		f.history = make([]tag, len(d.History))
		for i, id := range d.History {
			f.history[i] = r.callTag(id)
		}
	}
	f.requests, f.recalled = r.reduceRequests(d.Requests), r.reduceRequests(d.Recalled)
}

func (r *reducer) reduceRequests(from []dialect.Request) []request {
	if len(from) == 0 {
		return nil
	}
	requests := make([]request, len(from))
	for i := range from {
		requests[i] = request{hosted: from[i].Hosted, Fact: r.fact.requestFact()}
		r.reduceRequest(&requests[i].Fact, &from[i])
	}
	return requests
}

// sharesKey reports whether the span's keyed digests were made with our key. Any
// others would match nothing, and so pass for proof that nothing was used.
func (r *reducer) sharesKey() bool { return r.draft.KeyID == r.key.Ref("dbom.key_id") }

// requestFact returns an empty tool call under the span of the model that asked for it.
func (f *Fact) requestFact() Fact {
	span := f.span
	if f.kind == dialect.KindEvent {
		span = f.parent
	}
	return Fact{trace: f.trace, span: span, kind: dialect.KindTool, detail: newDetail()}
}

func (r *reducer) reduceRequest(into *Fact, from *dialect.Request) {
	model := r.fact
	r.fact = into
	into.call = r.callTag(from.ID)
	// The model wrote this name, so it could be anything.
	if dialect.IsIdentifier(from.Name) {
		into.name = r.name(from.Name)
	} else if from.Name != "" {
		into.name.committed = r.commitText(from.Name, dbom.LabelText)
	}
	if from.Arguments != "" && !dialect.IsPlaceholder(from.Arguments) {
		into.input = r.commitText(from.Arguments, dbom.LabelInput)
		r.readArguments(dialect.Content{Value: otlpwire.NewString(from.Arguments)})
	}
	r.fact = model
}

func (r *reducer) callTag(id string) tag {
	found, ok := r.callTags[id]
	if !ok && id != "" {
		if r.callTags == nil {
			r.callTags = map[string]tag{}
		}
		found = r.tag(purposeCall, id)
		r.callTags[id] = found
	}
	return found
}

// reduceContext keeps what a span says about its run, and the documents that it retrieved.
func (r *reducer) reduceContext() {
	d := &r.draft
	if d.Context.IsEmpty() && !d.DocumentsListed {
		return
	}
	bare, shared := d.IsBare() && !d.DocumentsListed, &r.bareContext
	if bare && slices.Equal(d.Conversations, shared.conversations) && slices.Equal(d.Subjects, shared.subjects) {
		r.fact.context = shared.context
		return
	}
	c := &context{
		conversations: digests(d.Conversations, r.key.Conversation), subjects: digests(d.Subjects, r.key.Subject),
		followsRefs: digests(d.FollowsRefs, r.key.Ref),
		documents:   r.documentKeys(), decision: d.Decision, decidedBy: d.DecidedBy, paused: d.Paused,
		label: r.encrypt(strings.ToValidUTF8(d.Label[:min(len(d.Label), maxEncrypted)], "")),
	}
	if d.Prompt != "" {
		c.prompt = r.name(d.Prompt)
	}
	if dialect.IsName(d.PromptVersion) {
		c.promptVersion = strings.Clone(d.PromptVersion)
	}
	for _, link := range d.Links {
		c.links = append(c.links, hex.EncodeToString(link[:16])+"-"+hex.EncodeToString(link[16:]))
	}
	for _, trace := range d.Follows {
		c.follows = append(c.follows, hex.EncodeToString(trace[:]))
	}
	if d.DocumentsListed {
		c.documentCoverage = coverageOf(!d.DocumentsMissing, len(d.Documents))
		c.documentsBy = d.DocumentsBy
	}
	if bare {
		*shared = bareContext{d.Conversations, d.Subjects, c}
	}
	r.fact.context = c
}

// documentKeys returns the digests of the documents' names, and of their other spellings.
func (r *reducer) documentKeys() []string {
	d := &r.draft
	names := slices.Compact(d.Documents)
	keys := digests(names, r.key.Document)
	for _, name := range slices.Concat(names, slices.Compact(d.DocumentAliases)) {
		keys = append(keys, usage.SpellingKeys(r.key, name)...)
	}
	return keys
}

// A bareContext has only conversations and subjects, which most spans of a run repeat.
type bareContext struct {
	conversations, subjects []string
	context                 *context
}

func digests(values []string, digest func(string) string) (found []string) {
	for _, value := range values {
		if value != "" {
			found = append(found, digest(value))
		}
	}
	return found
}
