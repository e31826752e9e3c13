package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Gate joins a policy to a catalog and a ledger. It is safe for concurrent use.
type Gate struct {
	Policy *Policy
	// Catalog may be nil, and then nothing is known about any asset.
	Catalog *catalog.Catalog
	// Timeout bounds each stage of reading the catalog.
	Timeout time.Duration
	// Ledger and Keyring are needed only to record.
	Ledger  *ledger.Ledger
	Keyring *keyring.Keyring
	// Recalls may be nil, as when rules are tried, and then nothing is recalled.
	Recalls *Recalls
	// Rates are needed only to count calls.
	Rates *Rates
	// Shadow marks the receipts. Its caller must then block, hold and change nothing.
	Shadow bool
}

func (g *Gate) timeout() time.Duration { return cmp.Or(g.Timeout, 10*time.Second) }

// Details are what a verdict's receipt holds besides the request and the decision.
type Details struct {
	// Content is the call's arguments, the SQL or the event. It is only committed to.
	Content []byte
	// Plan is the id of the plan that can unlock the action.
	Plan  string
	Score *int
	// Authenticated is the token or login with which the request came, if any.
	Authenticated string
	// Trace and Span are the caller's, or zero.
	Trace [16]byte
	Span  [8]byte
}

// The types of item in a verdict's receipt.
const (
	itemRequest = "request"
	itemTarget  = "target"
)

// Record seals a decision and appends it durably. It returns the receipt's id.
func (g *Gate) Record(ctx context.Context, request *Request, d *Decision, details Details) (string, error) {
	keys, err := g.Keyring.Keys()
	if err != nil {
		return "", err
	}
	entry, err := keys.Seal(ctx, g.document(request, d, details, keys.Commitment, time.Now()))
	if err != nil {
		return "", err
	}
	_, err = g.Ledger.Append(ctx, keys, entry)
	return entry.Receipt().ID(), err
}

func (g *Gate) document(r *Request, d *Decision, details Details, key *dbom.CommitmentKey, now time.Time) *dbom.Document {
	doc := &dbom.Document{Header: dbom.Header{Kind: dbom.KindVerdict, Started: now, Ended: now, Gaps: d.Gaps, Extra: statement.Members(statement.Verdict{
		Request: r.Kind, Actor: asName(r.Actor), Operation: asName(r.Operation), Effect: r.Effect,
		Verdict: string(d.Verdict), Severity: d.Severity, Rules: d.Rules, Policy: d.Policy, Score: details.Score, Plan: details.Plan, Shadow: g.Shadow,
		Authenticated: asName(details.Authenticated),
	})}}
	if details.Trace != [16]byte{} {
		doc.Header.TraceID = hex.EncodeToString(details.Trace[:])
	}
	if details.Span != [8]byte{} {
		doc.Header.SpanID = hex.EncodeToString(details.Span[:])
	}
	vocabulary := Vocabulary(r.Kind)
	asked := dbom.Item{Type: itemRequest, Extra: statement.Members(map[string]any{"facts": recordable(r.Facts, vocabulary)})}
	if len(details.Content) > 0 {
		digest := sha256.Sum256(details.Content)
		asked.Input = dbom.Commit(key.Nonce(details.Trace, details.Span, digest, dbom.LabelInput), digest, dbom.EncodingText)
	}
	doc.Items = append(doc.Items, asked)
	targets := r.targets()
	hits := make([][]statement.Hit, len(targets))
	for _, hit := range d.Hits {
		hits[hit.Index] = append(hits[hit.Index], statement.Hit{Rule: hit.Rule, Verdict: string(hit.Verdict), Steps: hit.Steps, Unknown: hit.Unknown})
	}
	for i, target := range targets {
		item := dbom.Item{Type: itemTarget, URN: asName(target.URN)}
		// What the catalog does not confirm as a column could be any text.
		if confirmed, _ := Get[bool](target.Facts, "column.exists"); confirmed {
			item.Columns = []string{asName(target.Column)}
		}
		item.Extra = statement.Members(map[string]any{"facts": recordable(target.Facts, vocabulary), "hits": hits[i]})
		doc.Items = append(doc.Items, item)
	}
	return doc
}

// recordable keeps the facts that are declared and not private.
func recordable(facts Facts, vocabulary []Fact) Facts {
	kept := Facts{}
	for _, fact := range vocabulary {
		if fact.Private {
			continue
		}
		switch value := facts[fact.Name].(type) {
		case nil:
		case string:
			kept[fact.Name] = asName(value)
		case []string:
			names := slices.Clone(value)
			for i := range names {
				names[i] = asName(names[i])
			}
			kept[fact.Name] = names
		default:
			kept[fact.Name] = value
		}
	}
	return kept
}

// asName keeps what is too long or odd to be a name out of receipts.
func asName(text string) string {
	if len(text) > 512 || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return "(not a name)"
	}
	return text
}
