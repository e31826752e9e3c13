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
	var all bool
	cmd := &cobra.Command{
		Use:   "impact URN --change KIND [--field NAME] [--all]",
		Short: "Ask which decisions a change would affect",
		Long: `Assesses a change that has not happened, and changes nothing.

Kinds: field-added, field-removed, field-renamed, field-retyped, asset-removed,
deprecated, assertion-failed, freshness-incident, definition-changed,
document-superseded, owner-changed, description-changed, rights-revoked.

Exit status: 0 no decision is known to be affected, 1 some are.`,
		Example: "  counterfoil impact 'urn:li:dataset:(urn:li:dataPlatform:postgres,commerce.orders,PROD)' --change field-retyped --field net_total",
		Args:    takes(1, 1, "the URN of one asset"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			supposed.Asset = args[0]
			if supposed.Kind == "" {
				return errors.New("say what changes with --change, such as --change field-removed --field NAME")
			}
			err := whatIf(ctx, e, supposed, all)
			if errors.Is(err, query.ErrNoField) {
				return fmt.Errorf("--change %s needs --field NAME", supposed.Kind)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&supposed.Kind, "change", "", "the `kind` of change")
	cmd.Flags().StringArrayVar(&supposed.Fields, "field", nil, "the `name` of the column that changes; can be repeated")
	cmd.Flags().BoolVar(&all, "all", false, "read and list every run, the unaffected and all the unknown ones too")
	settingFlags(cmd.Flags(), "look-back")
	return cmd
}

func whatIf(ctx context.Context, e *env, supposed query.WhatIfRequest, all bool) error {
	service, err := e.app.Query(ctx)
	if err != nil {
		return err
	}
	unknownListed := 0
	summary, err := service.EachWhatIf(ctx, supposed, all, func(f impact.Finding) error {
		if f.State == materiality.Unknown {
			unknownListed++
		}
		return printFinding(e, f)
	})
	if err != nil {
		return err
	}
	e.notef("%s, %d unaffected; %d would be quarantined. Nothing was changed.", summary.Counts, summary.Counts.Unaffected, summary.Quarantined)
	if unknownListed < summary.Counts.Unknown {
		e.notef("Add --all to list every unknown run.")
	}
	noteGaps(e, summary.Gaps)
	// A slip in the URN or the column would otherwise pass for an all-clear.
	for _, warning := range summary.Warnings {
		e.notef("Note: %s.", safe(warning))
	}
	if summary.Affected() {
		return answerNo
	}
	return nil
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
	text := fmt.Sprintf("%s: %s", f.Reason, f.Reason.Meaning())
	if evidence != nil {
		text += " (" + strings.Join(evidence, "; ") + ")"
	}
	return text
}
