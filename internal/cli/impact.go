package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

func impactCommand(e *env) *cobra.Command {
	var supposed query.WhatIfRequest
	var all, allowUnknown bool
	cmd := &cobra.Command{
		Use:   "impact ASSET --change KIND [--field NAME] [--all]",
		Short: "Ask which decisions a change would affect",
		Long: `Assesses a change that has not happened, and changes nothing. The asset is a URN,
or a table as people name it.

Kinds: field-added, field-removed, field-renamed, field-retyped, asset-removed,
deprecated, assertion-failed, freshness-incident, definition-changed,
document-superseded, owner-changed, description-changed, rights-revoked.

Exit status: 1 a run is stale or at risk, else 2 one is unknown, else 0.`,
		Example: "  counterfoil impact commerce.orders --change field-retyped --field net_total",
		Args:    takes(1, 1, "the name or URN of one asset"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			supposed.Asset = args[0]
			if supposed.Kind == "" {
				return errors.New("say what changes with --change, such as --change field-removed --field NAME")
			}
			err := whatIf(ctx, e, supposed, all, allowUnknown)
			if errors.Is(err, query.ErrNoField) {
				return fmt.Errorf("--change %s needs --field NAME", supposed.Kind)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&supposed.Kind, "change", "", "the `kind` of change")
	cmd.Flags().StringArrayVar(&supposed.Fields, "field", nil, "the `name` of the column that changes; can be repeated")
	cmd.Flags().BoolVar(&all, "all", false, "read and list every run, the unaffected and all the unknown ones too")
	cmd.Flags().BoolVar(&allowUnknown, "allow-unknown", false, "exit with 0 if the worst is unknown")
	settingFlags(cmd.Flags(), "look-back")
	return cmd
}

func whatIf(ctx context.Context, e *env, supposed query.WhatIfRequest, all, allowUnknown bool) error {
	service, err := e.app.Query(ctx)
	if err != nil {
		return err
	}
	list := newFindingList(ctx, e, service)
	summary, err := service.EachWhatIf(ctx, supposed, all, list.print)
	if err != nil {
		return err
	}
	list.noteSupposed(summary)
	return verdictOf(&summary.Summary, allowUnknown)
}

// verdictOf returns the exit status that an assessment calls for.
func verdictOf(s *impact.Summary, allowUnknown bool) error {
	switch {
	case s.Affected():
		return answerNo
	case (s.Counts.Unknown > 0 || s.Counts.MoreUnknown) && !allowUnknown:
		return couldNotTell
	}
	return nil
}

// A findingList prints findings, and then says what they leave out.
type findingList struct {
	e       *env
	narrate func(impact.Finding) (string, error)
	// unknown and narrated count the findings so far.
	unknown, narrated int
}

// maxNarrated bounds the chains that are put in words, for each of which the ledger is read.
const maxNarrated = 50

func newFindingList(ctx context.Context, e *env, service *query.Service) *findingList {
	return &findingList{e: e, narrate: func(f impact.Finding) (string, error) { return service.Narrate(ctx, f, safe) }}
}

func (l *findingList) print(f impact.Finding) error {
	if f.State == materiality.Unknown {
		l.unknown++
	}
	if err := printFinding(l.e, f); err != nil || l.e.json || f.Chain == nil || l.narrated == maxNarrated {
		return err
	}
	l.narrated++
	words, err := l.narrate(f)
	if words != "" {
		l.e.printf("  %s", words)
	}
	return err
}

func (l *findingList) noteSupposed(w *query.WhatIf) {
	l.e.notef("%s, %d unaffected; %d would be quarantined. Nothing was changed.", w.Counts, w.Counts.Unaffected, w.Quarantined)
	l.noteLimits(&w.Summary)
	// A slip in the URN or the column would otherwise pass for an all-clear.
	for _, warning := range w.Warnings {
		l.e.notef("Note: %s.", safe(warning))
	}
}

func (l *findingList) noteLimits(s *impact.Summary) {
	if l.unknown < s.Counts.Unknown || s.Counts.MoreUnknown && l.unknown == 0 {
		l.e.notef("Add --all to list every unknown run.")
	}
	noteGaps(l.e, s.Gaps)
}

func noteGaps(e *env, gaps []string) {
	for _, gap := range gaps {
		e.notef("Gap %s: runs that read something downstream of the asset may be missing.", gap)
	}
}

func printFinding(e *env, f impact.Finding) error {
	if e.json {
		return e.printJSON(f)
	}
	e.printf("%-10s  %s  %s  %s", f.State, shortID(f.Receipt), formatTime(f.Started), safe(f.Agent))
	if f.Label != "" {
		e.printf("  label: %s", safe(f.Label))
	}
	e.printf("  %s", explainFinding(f))
	return nil
}

// explainFinding gives a finding's rule and its evidence.
func explainFinding(f impact.Finding) string {
	var evidence []string
	if f.Field != "" {
		evidence = append(evidence, "field "+safe(f.Field))
	}
	if f.Item != nil {
		evidence = append(evidence, strings.TrimSpace(fmt.Sprintf("item %d %s", *f.Item, safe(f.Used))))
	}
	if f.Path != nil {
		evidence = append(evidence, "lineage "+safe(strings.Join(f.Path, " > ")))
	}
	if f.Gaps != nil {
		evidence = append(evidence, safe(strings.Join(f.Gaps, ", ")))
	}
	if f.Chain != nil {
		evidence = append(evidence, describeChain(f))
	}
	if f.Irreversible != nil {
		evidence = append(evidence, "irreversible: "+safe(strings.Join(f.Irreversible, ", ")))
	}
	if f.ReleasedBy != "" {
		evidence = append(evidence, "released with "+safe(shortID(f.ReleasedBy)))
	}
	text := fmt.Sprintf("%s: %s", f.Reason, f.Reason.Meaning())
	if evidence != nil {
		text += " (" + strings.Join(evidence, "; ") + ")"
	}
	return text
}

// describeChain gives each run that a finding rests on, with the link to the next.
func describeChain(f impact.Finding) string {
	text := "chain"
	for i, link := range f.Links[:min(len(f.Links), len(f.Chain))] {
		text += fmt.Sprintf(" %s > %s >", safe(shortID(f.Chain[i])), safe(string(link)))
		if i == 0 && f.Skipped > 0 {
			text += fmt.Sprintf(" %d more >", f.Skipped)
		}
	}
	return text + " this run"
}
