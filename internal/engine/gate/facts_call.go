package gate

var callFacts = []Fact{
	{Name: "call.listed", Empty: aBool, About: "a pack lists the tool, a trusted server says that it only reads, or it is the agent's own"},
	{Name: "call.effect", Empty: aString, About: "what is declared of an agent's own tool: read, reversible, irreversible or unknown; else ''"},
	{Name: "call.agent", Empty: aString, About: "the agent that the caller says it is, or ''"},
	{Name: "call.arguments", Empty: map[string]any{}, About: "the call's arguments", Private: true},
	{Name: "catalog.readable", Empty: aBool, About: "the catalog answered, or the call needs none; for a write it is asked anew"},
	{Name: "actor.recent_calls", Empty: aNumber, About: "the actor's earlier calls in the rate limit's period"},
	{Name: "actor.rate_limit", Empty: aNumber, About: "the most calls in that period, or 0 for no limit"},
	{Name: "recall.state", Empty: aString, About: "the worst that any campaign makes of the calling run: unaffected, unknown, at-risk or stale"},
	{Name: "recall.quarantined", Empty: aBool, About: "a campaign will put the calling run in quarantine"},
	{Name: "recall.causes", Empty: aList, About: "what the run itself used that is recalled or has changed: asset, model, prompt, document, tool, agent or decision"},
	{Name: "recall.campaigns", Empty: aList, About: "the ids of the campaigns that affect the run"},
	{Name: "follows.state", Empty: aString, About: "the worst state among the earlier runs that it rests on, and that no one has accepted"},
	{Name: "follows.chain", Empty: aList, About: "the receipts that lead from that run to this one"},
}
