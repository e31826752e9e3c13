package verifycmd

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// The more receipts there are, the less is said of each.
const (
	maxDescribed  = 3
	maxValidLines = 20
	maxFlagged    = 100
)

const beyondProof = "whether the agent reported every span, or every run was sampled"

// A textReport describes a few receipts in full, and lists and counts many.
type textReport struct {
	out *bufio.Writer
	// waiting holds the outcomes until it is known whether they are few.
	waiting []*outcome
	// last holds what is not a receipt, which closes the report.
	last     []*outcome
	receipts int

	verdicts       map[verify.Verdict]int
	reasons, open  map[string]int
	plain, flagged int
}

func (t *textReport) add(o *outcome) error {
	if o.subject != ofReceipt {
		t.last = append(t.last, o)
		return nil
	}
	t.count(o)
	t.waiting = append(t.waiting, o)
	if t.receipts > maxDescribed {
		for _, o := range t.waiting {
			t.brief(o)
		}
		t.waiting = t.waiting[:0]
	}
	_, err := t.out.Write(nil) // an earlier error stays
	return err
}

func (t *textReport) count(o *outcome) {
	t.receipts++
	t.verdicts[o.Verdict]++
	for _, reason := range o.Reasons {
		t.reasons[reason.Code]++
	}
	for _, reason := range o.NotChecked {
		t.open[reason.Code]++
	}
}

func (t *textReport) finish(unreadable bool) {
	for _, o := range t.waiting {
		t.block(o, receiptRows(o))
	}
	if t.receipts > maxDescribed {
		if unlisted := max(0, t.plain-maxValidLines) + max(0, t.flagged-maxFlagged); unlisted > 0 {
			t.line("and %d more; --json lists every one", unlisted)
		}
		t.line("")
	}
	var failed []string
	for _, o := range t.last {
		switch o.subject {
		case ofBundle:
			t.block(o, bundleRows(o))
		case ofDossier:
			t.block(o, dossierRows(o))
		case ofOpening:
			t.block(o, openingRows(o))
		case ofCampaign:
			t.block(o, campaignRows(o))
		default:
			t.block(o, reasonRows("Fails", o.Reasons))
		}
		if failure := fmt.Sprintf("%s %s", o.Verdict, o.subject); o.Verdict != verify.Valid && !slices.Contains(failed, failure) {
			failed = append(failed, failure)
		}
	}
	if unreadable {
		failed = append(failed, "some input could not be read")
	}
	if t.receipts > 0 || len(t.last) > 0 {
		t.summarize(failed)
	}
}

func (t *textReport) summarize(failed []string) {
	var parts []string
	for _, verdict := range []verify.Verdict{verify.Valid, verify.Untrusted, verify.Invalid} {
		if n := t.verdicts[verdict]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, verdict))
		}
	}
	summary := plural(t.receipts, "receipt") + ": " + cmp.Or(strings.Join(parts, ", "), "nothing was verified")
	if len(failed) > 0 {
		summary = "Failed: " + strings.Join(failed, ", ") + ". " + summary
	}
	t.line("%s.", summary)
	if t.receipts > maxDescribed {
		rows := append(tally("Fails", t.reasons), tally("Not checked", t.open)...)
		if t.verdicts[verify.Valid] > 0 {
			rows = append(rows, row{"Not checked", beyondProof})
		}
		t.rows(rows)
	}
}

func tally(label string, counts map[string]int) (rows []row) {
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		rows = append(rows, row{label, code + ": " + plural(counts[code], "receipt")})
	}
	return rows
}

func (t *textReport) brief(o *outcome) {
	rows := slices.Concat(reasonRows("Fails", o.Reasons), reasonRows("Note", o.Notes), laterRows(o))
	if len(rows) == 0 {
		t.plain++
		if t.plain <= maxValidLines {
			what := cmp.Or(o.gist.Headline, o.gist.Agent, o.gist.Kind)
			if o.gist.Attested != nil {
				what += ", attested by the server for " + o.gist.Attested.Approver
			}
			t.line("%-9s  %s  %s%s", o.Verdict, o.ID, clip(what), briefDate(o))
		}
		return
	}
	// Receipts that are merely amended must not crowd out those that fail.
	counter, limit := &t.flagged, maxFlagged
	if o.Verdict == verify.Valid && t.flagged >= maxFlagged/2 {
		counter, limit = &t.plain, maxValidLines
	}
	*counter++
	if *counter <= limit {
		t.entry(o, rows)
	}
}

func (t *textReport) block(o *outcome, rows []row) {
	t.entry(o, rows)
	t.line("")
}

func (t *textReport) entry(o *outcome, rows []row) {
	name := o.subject
	if o.subject == ofReceipt {
		name = cmp.Or(o.ID, "(no id)")
	}
	t.line("%-9s  %s", o.Verdict, name)
	t.rows(append([]row{{"File", place(o)}}, rows...))
}

func (t *textReport) rows(rows []row) {
	for i, r := range rows {
		if i > 0 && rows[i-1].label == r.label {
			r.label = ""
		}
		t.line("  %-12s %s", r.label, r.text)
	}
}

// line is the only way out, so nothing from an input escapes printable.
func (t *textReport) line(format string, args ...any) {
	fmt.Fprintln(t.out, printable(fmt.Sprintf(format, args...)))
}

func place(o *outcome) string {
	if o.line > 1 {
		return fmt.Sprintf("%s, line %d", o.file, o.line)
	}
	return o.file
}

func reasonRows(label string, reasons []verify.Reason) (rows []row) {
	for _, reason := range reasons {
		rows = append(rows, row{label, fmt.Sprintf("%s [%s]", reason.Detail, reason.Code)})
	}
	return rows
}

func laterRows(o *outcome) []row {
	var texts []string
	for _, notice := range o.later {
		texts = append(texts, withDetails(notice.Code, notice.State)+" by "+notice.By)
	}
	return listed("Later", texts)
}

func receiptRows(o *outcome) []row {
	if o.Verdict != verify.Valid {
		rows := reasonRows("Fails", o.Reasons)
		if o.document != nil && o.document.Header.Kind != "" {
			rows = append(rows, row{"Unverified", "it claims to be " + headline(&o.document.Header)})
		}
		return rows
	}
	var rows []row
	if o.document != nil {
		rows = summaryRows(o.document)
	}
	signers := make([]string, len(o.Signers))
	for i, name := range o.Signers {
		signers[i] = strconv.Quote(name)
	}
	role := "accepts"
	if attested := o.gist.Attested; attested != nil {
		role = fmt.Sprintf("accepts as an attester: attested by the server for %q, who did not sign it", clip(attested.Approver))
	} else if o.gist.Kind == dbom.KindApproval {
		role = "accepts as an approver"
	}
	rows = append(rows,
		row{"Holds", fmt.Sprintf("signed by %s, whom the policy %s", strings.Join(signers, " and "), role)},
		row{"Holds", fmt.Sprintf("unchanged since then, with %d of %s shown", o.gist.Shown, plural(o.gist.Size, "item"))})
	if o.bundle != nil {
		rows = append(rows, row{"Holds", fmt.Sprintf("at position %d in the log %s", o.position, clip(o.bundle.Checkpoint.Origin))})
	}
	return slices.Concat(rows, dateRows(o), laterRows(o), reasonRows("Note", o.Notes), reasonRows("Not checked", o.NotChecked), []row{{"Not checked", beyondProof}})
}

func bundleRows(o *outcome) []row {
	b := o.bundle
	var rows []row
	log := fmt.Sprintf("the log %s at size %d", clip(b.Checkpoint.Origin), b.Checkpoint.Size)
	if b.Vouched > 0 && b.Vouched < b.Checkpoint.Size {
		rows = append(rows, row{"Holds", fmt.Sprintf("its first %d entries are those pinned for its revoked log key, which vouches for no more", b.Vouched)})
	} else if b.Vouched > 0 {
		rows = append(rows, row{"Holds", fmt.Sprintf("it is %s, with %d shown and %d withheld", log, b.Receipts, b.Withheld)})
		rows = append(rows, witnessRows(b)...)
		if since := o.demands.Since; since != nil {
			rows = append(rows, row{"Holds", fmt.Sprintf("the log has only grown since the kept checkpoint of size %d", since.Size)})
		}
	} else if b.Checkpoint.Origin != "" {
		rows = append(rows, row{"Unverified", "it claims to be " + log})
	}
	if o.Verdict == verify.Valid && b.Withheld == 0 {
		rows = append(rows, row{"Holds", "it is complete as of that checkpoint: no receipt was left out"})
	}
	if len(b.Later) > 0 {
		rows = append(rows, row{"Later", "it amends, flags or supersedes " + plural(len(b.Later), "receipt")})
	}
	if o.Verdict != verify.Valid {
		return append(rows, reasonRows("Fails", o.Reasons)...)
	}
	return append(rows, reasonRows("Not checked", o.NotChecked)...)
}

func openingRows(o *outcome) []row {
	opened := o.opened[0]
	rows := []row{{"Receipt", o.ID}}
	if o.Verdict != verify.Valid {
		return append(rows, reasonRows("Fails", o.Reasons)...)
	}
	rows = append(rows, row{"Holds", fmt.Sprintf("%q of item %d commits to exactly this value, of %s", clip(opened.Member), opened.Item, plural(len(opened.Value), "byte"))})
	if utf8.Valid(opened.Value) {
		rows = append(rows, row{"Value", strconv.Quote(clip(string(opened.Value)))})
	}
	return rows
}
