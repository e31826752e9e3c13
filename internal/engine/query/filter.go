package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Filter turns a search, apart from its Text and State, into the ledger's terms.
func (s *Service) Filter(ctx context.Context, q Search) (f ledger.Filter, err error) {
	if err := q.check(); err != nil {
		return f, err
	}
	f = ledger.Filter{
		Kind: q.Kind, Agent: q.Agent, Gap: q.Gap, Table: q.Table, From: q.From, Until: q.Until,
		Model: q.Model, Prompt: q.Prompt, Tool: q.Tool, Effect: q.Effect, Column: q.Column,
	}
	if q.Asset != "" {
		if err := s.narrowToAsset(ctx, &f, q.Asset); err != nil {
			return f, err
		}
	}
	if q.Trace != "" {
		trace, err := status.ParseTraceID(q.Trace)
		if err != nil {
			return f, InputError{err}
		}
		f.Trace = &trace
	}
	return f, s.addDigests(&f, &q)
}

func (q *Search) check() error {
	switch {
	case !slices.Contains([]string{"", "read", "reversible", "irreversible", "unknown"}, q.Effect):
		return BadInput("%.40q is not an effect; use read, reversible, irreversible or unknown", q.Effect)
	case q.Prompt == "@":
		return BadInput("a prompt is NAME, NAME@VERSION or @VERSION")
	case strings.HasSuffix(q.Model, "*"):
		return BadInput("a search takes the whole name of a model; counterfoil inventory lists them")
	}
	return cmp.Or(checkState(q.State), checkNames(q.Text, q.Kind, q.Agent, q.Gap, q.Table, q.Model, q.Prompt, q.Tool, q.Column))
}

// addDigests narrows a filter by what receipts hold only as keyed digests.
func (s *Service) addDigests(f *ledger.Filter, q *Search) error {
	if cmp.Or(q.Ref, q.Subject, q.Document, q.Conversation, q.Column) == "" {
		return nil
	}
	key, err := s.Files.ReadCommitmentKey()
	if err != nil {
		return err
	}
	digest := func(text string, of func(string) string) string {
		if text == "" {
			return ""
		}
		return of(text)
	}
	f.Ref = digest(q.Ref, key.Ref)
	f.Subject = digest(q.Subject, key.Subject)
	f.Document = digest(q.Document, key.Document)
	f.Conversation = digest(q.Conversation, key.Conversation)
	f.ColumnKey = digest(usage.ColumnName(q.Column), key.Column)
	return nil
}

func (s *Service) narrowToAsset(ctx context.Context, f *ledger.Filter, name string) error {
	asset, err := s.resolveAsset(ctx, name)
	if err != nil {
		return err
	}
	if asset.name == "" {
		f.Asset = asset.urn
		return nil
	}
	f.Unresolved = usage.Key(urn.Encode(asset.name))
	if asset.isTable && f.Table == "" {
		f.Table = asset.name
		if given := unquoted.Replace(strings.TrimSpace(name)); len(given) < len(f.Table) {
			f.Table = given
		}
	}
	return nil
}
