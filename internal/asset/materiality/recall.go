package materiality

import (
	"cmp"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// This file has the rules for a recall of anything but an asset.

func (s *Subject) recalled(run *usage.Run) Finding {
	c := &s.Changes[0]
	worst := Because(NotUsed)
	for i := range run.Items {
		item := &run.Items[i]
		reason := s.recalledUse(run, item)
		if reason == "" {
			continue
		}
		started, ended := run.TimesOf(item)
		if item.Type == dbom.TypePrompt {
			ended = run.HeldUntil(item)
		}
		reason = cmp.Or(s.excuse(c, started, ended, s.downstreamUntil), reason)
		if worst.Reason == NotUsed || reason.State().Outranks(worst.State) {
			worst = Finding{State: reason.State(), Reason: reason, Change: c.Kind, Item: new(run.Indexes[i]), Used: describeUse(item)}
		}
	}
	if reason := s.recalledRun(run); reason.State().Outranks(worst.State) {
		return Finding{State: reason.State(), Reason: reason, Change: c.Kind}
	}
	return worst
}

func describeUse(item *dbom.Item) string {
	if item.Type == dbom.TypeModel {
		return cmp.Or(item.ResponseModel, item.Name)
	}
	return usage.JoinVersion(item.Name, item.Version)
}

// recalledUse returns what an item has to do with the recall, at whatever time, or "".
func (s *Subject) recalledUse(run *usage.Run, item *dbom.Item) Reason {
	r := s.Recall
	switch {
	case r == nil:
		return ""
	case r.Model != "" && item.Type == dbom.TypeModel:
		return s.model.Rule(item.Name, item.ResponseModel)
	case r.Tool != "" && item.Type == dbom.TypeTool:
		return ToolRule(r.Tool, item.Name)
	case r.Prompt != "" && item.Type == dbom.TypePrompt:
		return versionRule(r.Prompt, item, UsedPrompt)
	case r.Agent != "" && item.Type == dbom.TypeAgent:
		return versionRule(r.Agent, item, WasAgent)
	case r.Document != "" && item.Type == dbom.TypeRetrieval:
		return documentRule(r, item.Keys)
	case slices.Contains(r.Instructions, item.Instructions):
		return UsedInstructions
	// Late spans can put a run inside a larger one.
	case r.Run != "" && item.Type != dbom.TypeLink && r.Run == run.TraceID+"-"+item.SpanID:
		return IsRecalled
	}
	return ""
}

// recalledRun is [Subject.recalledUse] for what a header says.
func (s *Subject) recalledRun(run *usage.Run) Reason {
	r := s.Recall
	switch {
	case r == nil:
		return ""
	case r.Run != "" && (r.Run == run.TraceID+"-"+run.SpanID || slices.Contains(run.Amends, r.Receipt)):
		return IsRecalled
	// A pruned run cannot be found by its ref or agent, so no campaign would seal this finding.
	case run.Withheld():
		return ""
	case r.Ref != "" && slices.Contains(run.Refs, r.Ref):
		return IsRecalled
	case r.Agent != "" && !slices.ContainsFunc(run.Items, func(item dbom.Item) bool { return item.Type == dbom.TypeAgent && item.Name == run.Agent }):
		return versionRule(r.Agent, &dbom.Item{Name: run.Agent}, WasAgent)
	}
	return ""
}

// BlindSpots returns those that can hide a use of the cause.
func (s *Subject) BlindSpots() []usage.BlindSpot {
	switch r := s.Recall; {
	case s.Asset != "" || r == nil:
		return []usage.BlindSpot{usage.HidesData}
	case usage.IsEmbedder(r.Model):
		return []usage.BlindSpot{usage.HidesCalls, usage.HidesModel, usage.HidesEmbedder}
	case r.Model != "":
		return []usage.BlindSpot{usage.HidesCalls, usage.HidesModel}
	case r.Tool != "":
		return []usage.BlindSpot{usage.HidesCalls}
	case r.Agent != "":
		return []usage.BlindSpot{usage.HidesAgent, usage.HidesCalls}
	case strings.HasPrefix(r.Prompt, "@"):
		return []usage.BlindSpot{usage.HidesPrompt, usage.HidesPromptVersion, usage.HidesCalls}
	case r.Prompt != "":
		return []usage.BlindSpot{usage.HidesPrompt, usage.HidesPromptName, usage.HidesCalls}
	case r.Instructions != nil:
		return []usage.BlindSpot{usage.HidesInstructions, usage.HidesCalls}
	case r.Document != "":
		return documentSpots(r)
	}
	return nil
}

// hidden returns why a run may have used the cause and not show it, or no finding.
func (s *Subject) hidden(run *usage.Run) Finding {
	for _, spot := range s.BlindSpots() {
		if !run.Has(spot) {
			continue
		}
		switch spot {
		case usage.HidesData:
			return hiddenDependency(run)
		case usage.HidesCalls:
			return Finding{State: Unknown, Reason: HiddenCall, Gaps: usage.CallHidingGaps(run.Gaps)}
		case usage.HidesModel, usage.HidesEmbedder:
			return Because(ModelUnseen)
		case usage.HidesAgent:
			return Because(AgentUnnamed)
		case usage.HidesInstructions:
			return Because(InstructionsUnknown)
		case usage.HidesDocuments:
			return Because(DocumentsUnknown)
		case usage.HidesDocumentSources, usage.HidesDocumentIDs:
			return Because(DocumentsUnlike)
		default:
			return Because(PromptUnnamed)
		}
	}
	if s.underOtherKey(run) {
		return Because(OtherKey)
	}
	return Finding{}
}
