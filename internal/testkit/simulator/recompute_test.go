//go:build integration

package simulator_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// A campaignLine is what verify --recompute says of a campaign.
type campaignLine struct {
	ID, Subject, Verdict string
	Reasons              []string
	Campaign             struct {
		Recomputed  bool
		Differences []struct{ Receipt string }
	}
}

// recompute exports a home's log, and returns the verifier's lines by the campaigns' ids.
func (p *product) recompute(home *clitest.Home, status int) map[string]campaignLine {
	bundle := filepath.Join(p.t.TempDir(), "all.jsonl")
	home.OK(p.t, "export", "--out", bundle)
	result := home.Run("verify", "--recompute", "--json", bundle)
	lines := map[string]campaignLine{}
	for _, line := range clitest.Lines[campaignLine](p.t, result.Stdout) {
		if line.Subject == "campaign" {
			lines[line.ID] = line
		}
	}
	require.Equal(p.t, status, result.Status, "%+v\n%s", lines, result.Stderr)
	require.Len(p.t, lines, len(p.campaigns))
	return lines
}

func (p *product) audit() {
	for _, line := range p.recompute(p.home, 0) {
		assert.True(p.t, line.Campaign.Recomputed, line.ID)
	}
}

// A cheat edits a finding, and reports whether it has. It drops one by emptying it.
type cheat struct {
	code string
	edit func(f *statement.Finding) bool
}

// auditCheats has an operator rewrite three campaigns, and sign them and the log with the real keys.
func (p *product) auditCheats() {
	var dropped string
	cheats := map[string]cheat{
		p.campaigns["column"]: {"finding-missing", func(f *statement.Finding) bool {
			if dropped == "" && f.State == "stale" && !p.amended(f.Receipt) {
				dropped = f.Receipt
			}
			return f.Receipt == dropped && drop(f)
		}},
		p.campaigns["model"]: {"finding-differs", func(f *statement.Finding) bool {
			if f.State != "stale" {
				return false
			}
			f.State, f.Reason = "at-risk", "not-observed"
			return true
		}},
		p.campaigns["tool"]: {"finding-missing", func(f *statement.Finding) bool { return len(f.Chain) > 0 && drop(f) }},
	}
	forged, edited := p.forge(cheats)
	for id, line := range p.recompute(forged, 1) {
		if _, cheated := cheats[id]; !cheated {
			assert.Equal(p.t, "valid", line.Verdict)
			continue
		}
		assert.Equal(p.t, []string{cheats[id].code}, line.Reasons, "the counts were forged too")
		var named []string
		for _, d := range line.Campaign.Differences {
			named = append(named, d.Receipt)
		}
		assert.ElementsMatch(p.t, slices.DeleteFunc(slices.Collect(maps.Keys(edited[id])), p.amended), named)
	}
}

func drop(f *statement.Finding) bool {
	*f = statement.Finding{}
	return true
}

func (p *product) amended(id string) bool {
	return len(rt.Must(p.ledger.AmendedBy(p.t.Context(), id))) > 0
}

// forge returns a home with the same keys and a log of its own, and the runs whose findings
// it edited in each campaign.
func (p *product) forge(cheats map[string]cheat) (*clitest.Home, map[string]map[string]bool) {
	t, twin := p.t, &clitest.Home{Dir: p.t.TempDir()}
	require.NoError(t, os.Mkdir(filepath.Join(twin.Dir, "keys"), 0o700))
	for _, name := range []string{"trust.json", "keys/" + keyfile.Issuer, "keys/" + keyfile.Log, "keys/" + keyfile.Commitment} {
		require.NoError(t, os.WriteFile(filepath.Join(twin.Dir, name), rt.Must(os.ReadFile(filepath.Join(p.home.Dir, name))), 0o600))
	}
	honest, forger := rt.Must(app.Open(p.home.Dir, "--database="+p.home.Database)), rt.Must(app.Open(twin.Dir))
	t.Cleanup(func() { honest.Close() })
	defer forger.Close()
	p.ledger = rt.Must(honest.Ledger(t.Context()))
	log, keys, err := forger.Writer(t.Context())
	require.NoError(t, err)

	var entries []*ledger.Entry
	edited, previous, states := map[string]map[string]bool{}, map[string]string{}, map[string]map[string]string{}
	for id := range cheats {
		edited[id], states[id] = map[string]bool{}, map[string]string{}
	}
	require.NoError(t, ledger.EachParsed(p.ledger.Records(t.Context(), ledger.Filter{}), func(_ int64, r *receipt.Receipt) error {
		part := statement.ReadCampaign(r.Header())
		if c, cheated := cheats[part.ID]; cheated {
			doc := &dbom.Document{Header: r.Header(), Items: c.apply(r, edited[part.ID], states[part.ID])}
			tally := map[string]int{}
			for _, state := range states[part.ID] {
				tally[state]++
			}
			part.Previous, part.Counts.Stale, part.Counts.AtRisk = previous[part.ID], tally["stale"], tally["at-risk"]
			doc.Header.Extra = statement.Members(part)
			r = rt.Must(receipt.Seal(doc, keys.Issuer))
			previous[part.ID] = r.ID()
		}
		entries = append(entries, rt.Must(ledger.NewEntry(verify.Receipt(r.Bytes(), keys.Admission))))
		return nil
	}))
	rt.Must(log.Append(t.Context(), keys, entries...))
	return twin, edited
}

// apply returns a part's items as the cheat leaves them. It keeps track of which findings in
// force were edited, and of their states.
func (c cheat) apply(part *receipt.Receipt, edited map[string]bool, states map[string]string) (items []dbom.Item) {
	for _, item := range part.Items() {
		f, isFinding := statement.ReadFinding(item)
		if !isFinding {
			items = append(items, item)
			continue
		}
		run := f.Receipt
		delete(edited, run)
		if c.edit(&f) {
			edited[run] = true
		}
		if f.Receipt != "" {
			items, states[run] = append(items, f.Item()), f.State
		}
	}
	return items
}
