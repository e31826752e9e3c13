package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

func gateTestCommand(e *env) *cobra.Command {
	var from moment
	var limit int
	cmd := &cobra.Command{
		Use:   "test [CASES...]",
		Short: "Run your own cases, and show which past verdicts the policy would change",
		Long: `Run the cases in YAML files or folders, then judge the ledger's verdicts again on
the facts that their receipts hold. Nothing is recorded.

Exit status 1 means that a case failed or, with no cases, that a verdict would change.`,
		Example: "  counterfoil gate test --pack new.yaml cases.yaml",
	}
	cmd.RunE = e.action(func(ctx context.Context, args []string) error {
		g, err := e.app.Judge()
		if err != nil {
			return err
		}
		failed, err := runCases(ctx, e, g, args)
		if err != nil {
			return err
		}
		changed := 0
		if e.app.Config.Exists() || e.app.Config.Shared() {
			changed, err = replayVerdicts(ctx, e, g.Policy, ledger.Filter{Kind: dbom.KindVerdict, From: from.Time, Newest: true, Limit: limit})
			if err != nil {
				return err
			}
		} else if len(args) == 0 {
			return errors.New("there is nothing to test: name a file of cases, or a --home with past verdicts")
		}
		if failed > 0 || len(args) == 0 && changed > 0 {
			return answerNo
		}
		return nil
	})
	packFlag(cmd.Flags())
	cmd.Flags().Var(&from, "from", "only verdicts since a date, a time or an age such as 7d")
	cmd.Flags().IntVarP(&limit, "limit", "n", 10_000, "the most verdicts to judge again, the newest first, or 0 for all")
	return cmd
}

func runCases(ctx context.Context, e *env, g *gate.Gate, paths []string) (failed int, err error) {
	cases, err := gate.ReadCases(paths...)
	if err != nil || len(cases) == 0 {
		return 0, err
	}
	for _, c := range cases {
		j, err := g.Try(ctx, c)
		if err != nil {
			return 0, err
		}
		passed := c.Met(j.Decision)
		name := cmp.Or(c.Name, c.Place)
		if !passed {
			failed++
		}
		switch {
		case e.json:
			line := map[string]any{"case": name, "place": c.Place, "passed": passed, "expected": c.Verdict, "verdict": j.Decision.Verdict, "rules": j.Decision.Rules}
			if err := e.printJSON(line); err != nil {
				return 0, err
			}
		case passed:
			e.printf("ok    %s", safe(name))
		default:
			e.printf("FAIL  %s\n      %s: expected %s, got %s", safe(name), safe(c.Place), withRules(c.Verdict, c.Rules), withRules(j.Decision.Verdict, j.Decision.Rules))
			printReasons(e, j)
		}
	}
	e.notef("%d of %s passed.", len(cases)-failed, count(len(cases), "case"))
	return failed, nil
}

func withRules(verdict gate.Verdict, rules []string) string {
	if len(rules) == 0 {
		return safe(string(verdict))
	}
	return safe(string(verdict) + " (" + strings.Join(rules, ", ") + ")")
}

// printReasons is brief, since a rights request can have thousands of targets.
func printReasons(e *env, j *gate.Judgement) {
	const most = 12
	lines := j.Decision.Reasons(j.Request)
	for _, line := range lines[:min(len(lines), most)] {
		e.printf("      %s", safe(line))
	}
	if len(lines) > most {
		e.printf("      and %s", count(len(lines)-most, "more line"))
	}
}

func replayVerdicts(ctx context.Context, e *env, policy *gate.Policy, filter ledger.Filter) (changed int, err error) {
	l, err := e.app.Ledger(ctx)
	if err != nil {
		return 0, err
	}
	judged, pruned := 0, 0
	for record, err := range l.Records(ctx, filter) {
		if err != nil {
			return 0, err
		}
		past, err := record.Parse()
		if err != nil {
			return 0, err
		}
		replay, err := policy.Replay(past)
		if errors.Is(err, gate.ErrWithheld) {
			pruned++
			continue
		}
		if err != nil {
			return 0, err
		}
		judged++
		if !replay.Changed {
			continue
		}
		changed++
		if err := printReplay(e, record.ID, replay); err != nil {
			return 0, err
		}
	}
	e.notef("%d of %s would change.", changed, count(judged, "past verdict"))
	if pruned > 0 {
		e.notef("Not judged, because their facts were pruned: %d.", pruned)
	}
	if filter.Limit > 0 && judged+pruned == filter.Limit {
		e.notef("There may be older ones: add --limit 0")
	}
	return changed, nil
}

func printReplay(e *env, id string, r *gate.Replay) error {
	d := r.Decision
	if e.json {
		return e.printJSON(map[string]any{"receipt": id, "operation": r.Request.Operation, "was": r.Was, "verdict": d.Verdict, "rules": d.Rules, "hits": d.Hits})
	}
	e.printf("%s  %s: was %s, would be %s", shortID(id), safe(r.Request.Operation), withRules(r.Was, r.WasRules), withRules(d.Verdict, d.Rules))
	printReasons(e, &r.Judgement)
	return nil
}
