package verifycmd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/recompute"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/verify"
)

const ofCampaign = "campaign"

// undecided is the verdict on a campaign of which the bundle does not show whether it is right.
const undecided verify.Verdict = "undecided"

var campaignVerdicts = map[recompute.Result]verify.Verdict{recompute.Agrees: verify.Valid, recompute.Undecided: undecided, recompute.Differs: verify.Invalid}

// A recomputation keeps a bundle's runs until its last campaign has been read. A nil one does nothing.
type recomputation struct {
	log  *recompute.Log
	runs spool
}

func (r *run) newRecomputation() *recomputation {
	if !r.recomputes {
		return nil
	}
	return &recomputation{log: recompute.NewLog(r.policy), runs: spool{memoryLimit: 8 << 20}}
}

// add passes over a receipt that is not valid, since its bundle is then not recomputed.
func (c *recomputation) add(e verify.Entry) error {
	if c == nil || e.InLog.Receipt == nil || !c.log.Add(e.InLog.Receipt) {
		return nil
	}
	_, err := fmt.Fprintf(&c.runs, "%s\n", e.InLog.Receipt.Bytes())
	return err
}

func (c *recomputation) close() {
	if c != nil {
		c.runs.close()
	}
}

// emitCampaigns reports each campaign of a valid bundle.
func (r *run) emitCampaigns(ctx context.Context, c *recomputation, file string) error {
	kept, err := c.runs.reader()
	if err != nil {
		return err
	}
	lines := bufio.NewReaderSize(kept, 64<<10)
	reports, err := c.log.Recompute(ctx, func(yield func([]byte, error) bool) {
		for {
			line, err := lines.ReadBytes('\n')
			if errors.Is(err, io.EOF) || !yield(line, err) {
				return
			}
		}
	})
	if err != nil {
		return fmt.Errorf("recomputing the campaigns of %s: %w", file, err)
	}
	if len(reports) == 0 {
		r.say("%s holds no campaign, so there is nothing to recompute", file)
	}
	for _, report := range reports {
		result := verify.Result{Verdict: campaignVerdicts[report.Result], ID: report.Campaign.ID, Reasons: reasonsOf(report.Reasons), NotChecked: reasonsOf(report.NotChecked)}
		if err := r.emit(&outcome{subject: ofCampaign, file: file, Result: result, recomputed: report}); err != nil {
			return err
		}
	}
	return nil
}

func reasonsOf(notes []recompute.Note) (reasons []verify.Reason) {
	for _, note := range notes {
		reasons = append(reasons, verify.Reason(note))
	}
	return reasons
}

func campaignRows(o *outcome) []row {
	report := o.recomputed
	rows := append([]row{{"Campaign", clip(o.ID)}}, listed("Cause", causeTexts(&report.Campaign))...)
	if report.Recomputed && o.Verdict == verify.Valid {
		rows = append(rows, row{"Holds", fmt.Sprintf("the rules, run again on %s, give its %s and no other", plural(report.Runs, "run"), plural(report.Findings, "finding"))})
	}
	rows = append(rows, reasonRows("Fails", o.Reasons)...)
	texts := map[string][]string{}
	for _, d := range report.Differences {
		label, text := "Left out", fmt.Sprintf("%s is %s", d.Receipt, describeFinding(d.Recomputed))
		if d.Sealed != nil {
			label, text = "Differs", text+", and was sealed as "+describeFinding(d.Sealed)
		}
		if d.Behind {
			label = "Behind"
		}
		texts[label] = append(texts[label], text)
	}
	for _, label := range []string{"Left out", "Differs", "Behind"} {
		rows = append(rows, listed(label, texts[label])...)
	}
	return append(rows, reasonRows("Not checked", o.NotChecked)...)
}

func describeFinding(f *recompute.Finding) string {
	details := []string{clip(string(f.Reason))}
	if len(f.Chain) > 0 {
		details = append(details, fmt.Sprintf("through %s from %s", plural(len(f.Chain), "run"), clip(f.Chain[0])))
	}
	if len(f.Irreversible) > 0 {
		details = append(details, "called "+clip(strings.Join(f.Irreversible, ", ")))
	}
	if f.AcceptedIn != "" {
		details = append(details, "released")
	}
	return clip(string(f.State)) + " (" + strings.Join(details, ", ") + ")"
}

// causeTexts say what the issuer claims to have been wrong, and when.
func causeTexts(c *statement.Campaign) (texts []string) {
	subject := c.Asset
	if r := c.Recall; r != nil {
		subject = cmp.Or(subject, named("the model", r.Model), named("the prompt", r.Prompt), named("the tool", r.Tool), named("the agent", r.Agent),
			named("the decision", r.Run), named("the instructions of", r.Receipt), named("the document with the digest", r.Document), named("the ref with the digest", r.Ref))
	}
	for _, each := range c.Changes {
		text := clip(each.Kind) + ": " + clip(subject) + named(", field", clip(each.Field))
		if each.Kind != "recalled" {
			text += named(", at", timeText(each.OccurredAt))
		}
		texts = append(texts, text+named(", from", timeText(each.Since))+named(", until", timeText(each.Until)))
	}
	return texts
}

func named(what, name string) string {
	if name == "" {
		return ""
	}
	return what + " " + name
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
