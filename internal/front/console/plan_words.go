package console

import (
	"cmp"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
)

// refusalWords replace the details that speak of commands and flags.
var refusalWords = map[string]string{
	"reason-required":     "This plan can be approved only with a reason. Write one, and approve again.",
	"hazard-not-approved": "This plan has a risk that you must accept. Tick the box that names it, and approve again.",
	"self-approval":       "You requested this plan, so someone else must approve it.",
	"no-approval":         "No one has approved this plan yet, so it cannot be applied.",
}

func explainRefusal(r *plan.Refusal) string { return cmp.Or(refusalWords[r.Code], sentence(r.Detail)) }

// codeWords say why a step or an asset is left, and what evidence an asset lacks.
var codeWords = map[string]string{
	plan.NotApproved:          "The approvals did not cover it.",
	rights.NotApproved:        "The approvals did not cover one of its steps.",
	rights.NoAdapter:          "No connector is bound to do it, so someone must do it by hand.",
	rights.ActionFailed:       "Its action failed, or waited for one that did not succeed.",
	rights.VerificationFailed: "A probe found that the action has not taken effect.",
	rights.Escalated:          "The rules could not decide on it, so a person must.",
	plan.AlreadySettled:       "The decision had already left quarantine in another way.",
	plan.RunAmended:           "The run was amended, and the amendment needs a plan of its own.",
	plan.FindingWorsened:      "The finding became worse after the plan was made, so the run stays in quarantine.",
	"prerequisite-failed":     "It needs an earlier step, which did not succeed.",
	"plan-changed":            "The plan went out of date after it had started.",
	"image-changed":           "The agent's image changed after the plan was made.",
	"input-changed":           "The replay's inputs changed after the plan was made.",
	"event-superseded":        "A later form of the rights event has been planned.",
	"arguments-expired":       "The call's arguments are no longer kept, so the agent must ask again.",
	"replay-failed":           "The agent failed in the sandbox, or gave no usable run.",
	"interrupted":             "The replay was cut short, and may have had its effects. Check them before you plan another.",
	"successor-unfit":         "The new run cannot take the old one's place.",
	"successor-affected":      "The new run is itself affected.",
	"call-failed":             "The tool's server answered with an error, or asked for more input.",
	"outcome-unknown":         "The call was sent and no result came. Look at the asset to see whether it had its effect.",
	"migration-failed":        "PostgreSQL refused the migration, and nothing was changed.",

	"no-path":                 "Its binding says that it is built from the source, but lineage shows no path.",
	"not-in-catalog":          "Lineage leads to it, but the catalog lacks it.",
	"upstream-not-in-catalog": "It has an input that the catalog lacks.",
	"lineage-unreadable":      "Its lineage could not be read.",
	"unresolved-edge-above":   "An asset between it and the source has lineage that is not resolved.",
	"use-above":               "The use of an asset between it and the source is not known.",
	"license-for-environment": "It is used in an environment that the earlier licence never covered.",
	"artifact_class":          "The catalog does not say what kind of artifact it is.",
	"purposes":                "The catalog does not say what it is used for.",
	"environment":             "The catalog does not say in which environment it is used.",
}

// Explain puts a code in a sentence. An asset can follow the code.
func (*planView) Explain(code string) string {
	code, asset, named := strings.Cut(code, " ")
	text := cmp.Or(codeWords[code], sentence(words(code)))
	if named {
		return strings.TrimSuffix(text, ".") + ": " + query.ShortName(asset) + "."
	}
	return text
}

var hazardWords = map[string]string{
	"irreversible": "changes that cannot be undone", "irreversible-effects": "effects that cannot be undone", "unknown-effects": "effects that are not known",
}

// Risks names hazards.
func (*planView) Risks(hazards []string) string {
	named := make([]string, len(hazards))
	for i, hazard := range hazards {
		named[i] = cmp.Or(hazardWords[hazard], hazard)
	}
	return strings.Join(named, " and ")
}

var effectWords = map[string]string{
	"irreversible": "Cannot be undone", "unknown": "Effect not known", "reversible": "Can be undone", "read": "Only read", "": "Called no tool",
}

// Effect names the gravest effect of a run's tools.
func (*planView) Effect(effect string) string { return cmp.Or(effectWords[effect], words(effect)) }

// AssetTone colours what became of an asset in a rights plan.
func (*planView) AssetTone(status string) string {
	return cmp.Or(map[string]string{
		rights.Contained: "good", rights.Undone: "good", rights.Residual: "bad", rights.Escalated: "warn", rights.Irreversible: "warn",
	}[status], "plain")
}
