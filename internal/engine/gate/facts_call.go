package gate

var callFacts = []Fact{
	{Name: "call.listed", Empty: aBool, About: "a pack lists the tool, or a trusted server says that it only reads"},
	{Name: "call.arguments", Empty: map[string]any{}, About: "the call's arguments", Private: true},
	{Name: "catalog.readable", Empty: aBool, About: "the catalog answered; for a write it is asked anew"},
	{Name: "actor.recent_calls", Empty: aNumber, About: "the actor's earlier calls in the rate limit's period"},
	{Name: "actor.rate_limit", Empty: aNumber, About: "the most calls in that period, or 0 for no limit"},
}
