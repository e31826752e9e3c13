package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
)

func gateRulesCommand(e *env) *cobra.Command {
	var kind, source string
	var facts bool
	cmd := &cobra.Command{
		Use:     "rules",
		Short:   "Check the packs, and print the policy that they add up to",
		Example: "  counterfoil gate rules --pack finance.yaml\n  counterfoil gate rules --source calls > my-calls.yaml",
		Args:    takes(0, 0, "no arguments; give a pack with --pack FILE"),
	}
	cmd.RunE = e.action(func(context.Context, []string) error {
		kinds := []string{gate.KindCall, gate.KindChange, gate.KindRights}
		if slices.Contains(kinds, kind) {
			kinds = []string{kind}
		} else if kind != "" {
			return fmt.Errorf("--kind is %q; use call, change or rights", kind)
		}
		if source != "" {
			text, err := gate.BuiltIn(source)
			if err != nil {
				return err
			}
			_, err = e.stdout.Write(text)
			return err
		}
		policy, err := gate.Load(e.app.Config.Gate.Packs...)
		if err != nil {
			return err
		}
		for i, kind := range kinds {
			if i > 0 && !e.json {
				e.printf("")
			}
			if facts {
				err = printFacts(e, kind)
			} else {
				err = printRules(e, policy, kind)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	packFlag(cmd.Flags())
	cmd.Flags().StringVar(&kind, "kind", "", "only this `kind` of request: call, change or rights")
	cmd.Flags().BoolVar(&facts, "facts", false, "list the facts that rules can read")
	cmd.Flags().StringVar(&source, "source", "", "print the YAML of the built-in `pack` calls, changes or rights")
	return cmd
}

func printRules(e *env, policy *gate.Policy, kind string) error {
	if !e.json {
		e.printf("Rules for a %s request (policy %s)", kind, shortID(policy.Digest(kind)))
	}
	for _, rule := range policy.Rules(kind) {
		if e.json {
			if err := e.printJSON(rule); err != nil {
				return err
			}
			continue
		}
		about := []string{string(rule.Verdict), rule.Severity, "pack " + rule.Pack}
		if rule.Group != "" {
			about = append(about, fmt.Sprintf("order %d in the group %s", rule.Order, rule.Group))
		}
		e.printf("  %s: %s", rule.ID, sentence(about...))
		e.printf("      when %s", safe(strings.Join(strings.Fields(rule.When), " ")))
		for _, line := range []struct {
			lead  string
			names []string
		}{{"then", rule.Steps}, {"only in", rule.Domains}, {"except in", rule.ExceptDomains}} {
			if len(line.names) > 0 {
				e.printf("      %s %s", line.lead, safe(strings.Join(line.names, ", ")))
			}
		}
	}
	return nil
}

func printFacts(e *env, kind string) error {
	table := tabwriter.NewWriter(e.stdout, 0, 0, 2, ' ', 0)
	if !e.json {
		e.printf("Facts of a %s request", kind)
	}
	for _, fact := range gate.Vocabulary(kind) {
		if !e.json {
			fmt.Fprintf(table, "  %s\t%s\t%s\n", fact.Name, fact.Type(), fact.About)
		} else if err := e.printJSON(map[string]string{"kind": kind, "fact": fact.Name, "type": fact.Type(), "about": fact.About}); err != nil {
			return err
		}
	}
	return table.Flush()
}
