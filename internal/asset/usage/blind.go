package usage

import (
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// A BlindSpot is something that a run's receipt does not show. The values are stored.
type BlindSpot uint8

// The blind spots.
const (
	// HidesData is that of an opaque run, which may have used any asset at all.
	HidesData BlindSpot = iota
	// HidesPast is that of a run whose links or times are not known.
	HidesPast
	HidesCalls
	HidesPrompt
	HidesPromptName
	HidesPromptVersion
	HidesInstructions
	HidesDocuments
	HidesAgent
	// MayHideTurns is that of a run which points to earlier ones. The ledger may lack them.
	MayHideTurns
	// HidesModel is that of a run which may have called a model unseen, as when a client has no instrumentation.
	HidesModel
	// These are of a run with a retrieval that lists only ids, or only sources.
	HidesDocumentSources
	HidesDocumentIDs
	// HidesEmbedder is that of a run which searched, and shows no model that searches use.
	HidesEmbedder
)

// dataGaps hide what a call read, and not that it was made.
var dataGaps = []string{
	"opaque-tool", "opaque-retrieval", "opaque-query", "opaque-service", "truncated-sql", "unreadable-sql", "unnamed-dependency", "invalid-attribute",
}

// CallHidingGaps returns those of a run's gaps that can hide a call.
func CallHidingGaps(gaps []string) []string {
	hiding := slices.DeleteFunc(HidingGaps(gaps), func(gap string) bool { return slices.Contains(dataGaps, gap) })
	if len(hiding) == 0 {
		return nil
	}
	return hiding
}

// BlindSpots returns those of the run.
func (r *Run) BlindSpots() (spots []BlindSpot) {
	for spot := range HidesEmbedder + 1 {
		if r.Has(spot) {
			spots = append(spots, spot)
		}
	}
	return spots
}

// Has reports whether the run has a blind spot.
func (r *Run) Has(spot BlindSpot) bool {
	unnamed := func(item *dbom.Item) bool { return item.Name == "" }
	switch spot {
	case HidesData:
		return r.Withheld() || HidingGaps(r.Gaps) != nil || r.any(dbom.TypeDependency, Nameless)
	case HidesPast:
		return r.Withheld() || r.EarlyProfile() || r.InvalidTimes() || r.LostSpans()
	case HidesCalls:
		return CallHidingGaps(r.Gaps) != nil || r.any(dbom.TypeTool, unnamed) ||
			r.any(dbom.TypeModel, func(item *dbom.Item) bool { return item.Name == "" && item.ResponseModel == "" })
	case HidesModel:
		return r.hidesModel()
	case HidesEmbedder:
		return r.hidesEmbedder()
	case HidesPrompt:
		return !r.any(dbom.TypePrompt, func(*dbom.Item) bool { return true }) || r.hidesSomePrompt() || r.hasUnrecordedModel() ||
			r.any(dbom.TypeAgent, func(agent *dbom.Item) bool { return agent.Parent != "" && !r.namesPrompt(agent) && r.isSilent(agent) })
	case HidesPromptName:
		return r.any(dbom.TypePrompt, unnamed)
	case HidesPromptVersion:
		return r.any(dbom.TypePrompt, func(item *dbom.Item) bool { return item.Version == "" })
	case HidesInstructions:
		return r.hidesInstructions()
	case HidesDocuments:
		return r.any(dbom.TypeRetrieval, func(item *dbom.Item) bool { return item.KeyCoverage != "complete" }) || r.any(dbom.TypeDependency, r.hidesDocuments)
	case HidesDocumentSources:
		return r.any(dbom.TypeRetrieval, func(item *dbom.Item) bool { return item.Via == ByID })
	case HidesDocumentIDs:
		return r.any(dbom.TypeRetrieval, func(item *dbom.Item) bool { return item.Via == BySource })
	case HidesAgent:
		return r.Agent == "" || r.any(dbom.TypeAgent, unnamed)
	}
	return r.any(dbom.TypeDependency, func(item *dbom.Item) bool { return citedReceipt(item) != "" }) ||
		r.any(dbom.TypeLink, func(item *dbom.Item) bool { return item.Via != dbom.LinkConversation && item.Via != dbom.LinkAnchor })
}

func (r *Run) any(itemType string, holds func(*dbom.Item) bool) bool {
	for i := range r.Items {
		if r.Items[i].Type == itemType && holds(&r.Items[i]) {
			return true
		}
	}
	return false
}

// hidesInstructions takes an agent's instructions for those of its model calls.
func (r *Run) hidesInstructions() bool {
	var instructed []string
	for i := range r.Items {
		if item := &r.Items[i]; item.Type == dbom.TypeAgent && item.Instructions != "" {
			instructed = append(instructed, item.SpanID)
		}
	}
	if instructed == nil && !r.showsModel() || r.hasUnrecordedModel() ||
		r.any(dbom.TypeAgent, func(agent *dbom.Item) bool { return agent.Instructions == "" && r.isSilent(agent) }) {
		return true
	}
	return r.any(dbom.TypeModel, func(item *dbom.Item) bool {
		return item.Instructions == "" && !slices.Contains(instructed, item.Parent)
	})
}

// hidesSomePrompt looks for a model call that no prompt accounts for. A call's own prompt also
// holds for those with the same instructions, an agent's for the calls while it ran, and that
// of any other span for the calls from then on.
func (r *Run) hidesSomePrompt() bool {
	prompts := map[string]*dbom.Item{}
	for i := range r.Items {
		if r.Items[i].Type == dbom.TypePrompt {
			prompts[r.Items[i].SpanID] = &r.Items[i]
		}
	}
	var unnamed []*dbom.Item
	var named, agents []string
	for i := range r.Items {
		switch item := &r.Items[i]; {
		case item.Type == dbom.TypeAgent:
			agents = append(agents, item.SpanID)
		case item.Type != dbom.TypeModel:
		case prompts[item.SpanID] != nil:
			named = append(named, item.Instructions)
			delete(prompts, item.SpanID)
		case !IsEmbedder(item.Name):
			unnamed = append(unnamed, item)
		}
	}
	return slices.ContainsFunc(unnamed, func(call *dbom.Item) bool {
		for span, prompt := range prompts {
			over := call.Started.After(prompt.Ended) && slices.Contains(agents, span)
			if !over && !call.Ended.Before(prompt.Started) {
				return false
			}
		}
		return call.Instructions == "" || !slices.Contains(named, call.Instructions)
	})
}
