package receipt

import (
	"fmt"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

const maxUnknown = 16

// kindMembers lists the kinds, and the header members that each adds to the
// common ones.
var kindMembers = map[string][]string{
	dbom.KindRun:      ruleNames(runRules),
	dbom.KindVerdict:  {"request", "actor", "operation", "effect", "verdict", "severity", "rules", "policy", "score", "plan", "shadow", "authenticated", "trace_id", "span_id"},
	dbom.KindCampaign: {"campaign", "change_set", "rules", "asset", "changes", "since", "quarantine", "part", "previous", "log_size", "counts", "downstream", "unfinished", "recall", "closed_by", "rebuilt_at"},
	dbom.KindApproval: {"plan", "decision", "scope", "expires", "requester", "approver", "hazards", "attested", "approvers", "authenticated", "requester_authenticated"},
	dbom.KindOutcome:  {"plan", "approvals", "status", "supersedes", "successor", "step", "hazards", "cause", "answer", "accepts", "campaigns", "approvers"},
}

// typeMembers lists the item types of kinds other than runs, and the members
// that are known only in each.
var typeMembers = map[string][]string{
	"finding":    {"receipt", "reason", "change", "field", "item", "used", "path", "gaps", "accepted_in", "started_by", "chain", "links", "origin", "skipped", "irreversible", "released_by"},
	"lineage":    {"sources", "reach", "column_keys"},
	"recorded":   {"runs"},
	"reason":     nil,
	"request":    {"facts"},
	"target":     {"facts", "hits"},
	"step":       {"subject", "params"},
	"comparison": {"of", "item", "successor_item", "given", "result"},
	"isolation":  {"exit", "exit_code", "observed", "connections"},
}

var commonMembers = ruleNames(slices.Concat(coreRules, commonRules))

func ruleNames(rules []headerRule) (names []string) {
	for _, rule := range rules {
		names = append(names, rule.name)
	}
	return names
}

func isHeaderMember(kind, name string) bool {
	return slices.Contains(commonMembers, name) || slices.Contains(kindMembers[kind], name)
}

func isItemType(name string) bool {
	switch name {
	case dbom.TypeAgent, dbom.TypeModel, dbom.TypeTool, dbom.TypeDependency,
		dbom.TypeRetrieval, dbom.TypeEvaluation, dbom.TypePrompt, dbom.TypeLink, dbom.TypePause, dbom.TypeSubject, dbom.TypeOutput:
		return true
	}
	_, known := typeMembers[name]
	return known
}

// CheckUnderstood returns an [*Error] if the receipt must not be relied on by
// this version: its format version, its kind or a critical member is unknown.
func (r *Receipt) CheckUnderstood() error {
	const advice = "; a newer verifier may know it"
	if r.version != dbom.Version {
		return &Error{"unknown-version", fmt.Sprintf("format version %d is unknown"+advice, r.version), r.id}
	}
	if _, known := kindMembers[r.header.Kind]; !known {
		return &Error{"unknown-kind", fmt.Sprintf("the kind %.64q is unknown"+advice, r.header.Kind), r.id}
	}
	for _, name := range r.header.Critical {
		if !isHeaderMember(r.header.Kind, name) {
			return &Error{"unknown-critical", fmt.Sprintf("the critical member %.64q is unknown"+advice, name), r.id}
		}
	}
	return nil
}

// NotUnderstood describes the first few header members, item types and item
// members that this version does not know. The hashes cover them all the same.
func (r *Receipt) NotUnderstood() []string { return r.unknown }

func (r *Receipt) noteUnknown(what string, name strictjson.Value) {
	if len(r.unknown) == maxUnknown {
		return
	}
	if note := fmt.Sprintf("%s %.64q", what, name.Text()); !slices.Contains(r.unknown, note) {
		r.unknown = append(r.unknown, note)
	}
}

func (r *Receipt) noteUnknownItem(item strictjson.Value) {
	itemType := item.Get("type").Text()
	if !isItemType(itemType) {
		r.noteUnknown("item type", item.Get("type"))
		return
	}
	for name := range item.Members() {
		if !isItemMember(name) && !slices.Contains(typeMembers[itemType], name.Text()) {
			r.noteUnknown("item member", name)
		}
	}
}
