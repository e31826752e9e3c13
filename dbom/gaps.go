package dbom

// gaps maps each reason code to what is missing and how to supply it.
var gaps = map[string][2]string{
	"no-agent-span": {"the calls have no agent span above them",
		"wrap each run in a span with gen_ai.operation.name=invoke_agent and gen_ai.agent.name"},
}

// DescribeGap says what a reason code in [Header.Gaps] means and which step
// would close the gap. Both are empty for a code that this version does not
// know.
func DescribeGap(code string) (meaning, remedy string) {
	gap := gaps[code]
	return gap[0], gap[1]
}
