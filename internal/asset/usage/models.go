package usage

import (
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// This file finds the signs of a model call that a receipt does not name.

const gapUnrecordedModel = "unrecorded-model"

// embedderMarks are in the names of the models that turn text into vectors, or rank it.
var embedderMarks = []string{"embed", "rerank", "bge-", "e5-", "gte-", "minilm", "mpnet", "voyage"}

// IsEmbedder reports whether a model's name is that of one which searches use.
func IsEmbedder(model string) bool {
	model = strings.ToLower(model)
	return slices.ContainsFunc(embedderMarks, func(mark string) bool { return strings.Contains(model, mark) })
}

func (r *Run) showsModel() bool { return r.any(dbom.TypeModel, func(*dbom.Item) bool { return true }) }

func (r *Run) hasUnrecordedModel() bool { return slices.Contains(r.Gaps, gapUnrecordedModel) }

func (r *Run) hidesModel() bool {
	return !r.showsModel() || r.hasUnrecordedModel() || r.any(dbom.TypeModel, isRouted) || r.any(dbom.TypeAgent, r.isSilent)
}

// hidesEmbedder holds for a search, since few instrumentations record the call that embeds its query.
func (r *Run) hidesEmbedder() bool {
	return r.any(dbom.TypeRetrieval, func(*dbom.Item) bool { return true }) &&
		!r.any(dbom.TypeModel, func(call *dbom.Item) bool { return IsEmbedder(call.Name) || IsEmbedder(call.ResponseModel) })
}

// isRouted reports whether a call left the choice of its model to a gateway, and does not say which answered.
func isRouted(call *dbom.Item) bool {
	if call.ResponseModel != "" && call.ResponseModel != call.Name {
		return false
	}
	switch ModelName(call.Name) {
	case "auto", "default", "model-router":
		return true
	}
	return strings.Contains(call.Name, ":application-inference-profile/") || strings.Contains(call.Name, ":provisioned-model/")
}

// isSilent reports whether an agent shows no model call of its own, though it does more than
// run other agents. One that took no time was only named.
func (r *Run) isSilent(agent *dbom.Item) bool {
	var acts, delegates bool
	for i := range r.Items {
		item := &r.Items[i]
		own := item.Parent == agent.SpanID
		switch item.Type {
		case dbom.TypeModel:
			// Some frameworks put a call beside its agent.
			beside := item.Parent == agent.Parent && !item.Started.Before(agent.Started) && !item.Started.After(agent.Ended)
			if own || beside || item.SpanID == agent.SpanID {
				return false
			}
		case dbom.TypeTool:
			if item.SpanID == agent.SpanID {
				return false
			}
			acts = acts || own
		case dbom.TypeAgent:
			delegates = delegates || own
		}
	}
	return agent.Ended.After(agent.Started) && (acts || !delegates)
}

// HeldUntil returns when the last call ended that may have had a prompt: one with no prompt of its own.
func (r *Run) HeldUntil(prompt *dbom.Item) time.Time {
	_, until := r.TimesOf(prompt)
	for i := range r.Items {
		call := &r.Items[i]
		if call.Type == dbom.TypeModel && call.Ended.After(until) && !r.namesPrompt(call) {
			until = call.Ended
		}
	}
	return until
}

func (r *Run) namesPrompt(item *dbom.Item) bool {
	return r.any(dbom.TypePrompt, func(prompt *dbom.Item) bool { return prompt.SpanID == item.SpanID })
}
