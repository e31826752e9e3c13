package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
)

func gateCommand(e *env) *cobra.Command {
	return parent("gate", "Judge a tool call or a schema change before it happens",
		gateCallCommand(e),
		gateSQLCommand(e),
		gateDiffCommand(e),
		gateMCPCommand(e),
		gateRulesCommand(e),
		gateTestCommand(e),
	)
}

// packFlag is for every command that reads the policy.
func packFlag(flags *pflag.FlagSet) { settingFlags(flags, "pack=gate-packs") }

// shadowFlag is for every command that enforces verdicts.
func shadowFlag(flags *pflag.FlagSet) { settingFlags(flags, "shadow=gate-shadow") }

func explainFlag(flags *pflag.FlagSet) *bool {
	return flags.Bool("explain", false, "add an explanation by the model in gate.explain; it cannot change the verdict")
}

// A verdictReport is what every gate says. Embed it to say more.
type verdictReport struct {
	*gate.Decision
	// Score is null for a request that has none.
	Score       *int              `json:"score"`
	Receipt     string            `json:"receipt"`
	Plan        string            `json:"plan,omitempty"`
	Shadow      bool              `json:"shadow,omitempty"`
	Explanation *gate.Explanation `json:"explanation,omitempty"`
}

// explain asks the model, which must come after the verdict is recorded.
func (e *env) explain(ctx context.Context, report *verdictReport, findings []string) error {
	explainer, err := e.app.Explainer()
	if err != nil {
		return err
	}
	report.Explanation = explainer.Explain(ctx, report.Decision, findings)
	return nil
}

// printVerdict writes the report as text. Findings start as [gate.Decision.Reasons].
func (e *env) printVerdict(report *verdictReport, findings []string) {
	shadow := ""
	if report.Shadow {
		shadow = " (shadow mode: not enforced)"
	}
	e.printf("%s%s", strings.ToUpper(string(report.Verdict)), shadow)
	for _, line := range findings {
		e.printf("  %s", safe(line))
	}
	if report.Plan != "" {
		e.printf("plan     %s  (see counterfoil plans %[1]s)", shortID(report.Plan))
	}
	e.printf("receipt  %s", shortID(report.Receipt))
	if x := report.Explanation; x != nil {
		e.printf("\n%s:\n  %s", safe(x.Label), safe(x.Text))
	}
}
