// Package materiality decides what a change to an asset means for one run. It is
// pure: the same receipt and subject always give the same finding. The table is
// in docs/guides/changes.md.
package materiality

// Version names the rule table. It is part of every campaign's id, and goes up
// whenever a rule would give another state.
const Version = 1

// A State says whether a decision can still be trusted.
type State string

// The states.
const (
	Unaffected State = "unaffected"
	Unknown    State = "unknown"
	AtRisk     State = "at-risk"
	Stale      State = "stale"
	Superseded State = "superseded"
)

var severity = map[State]int{Unaffected: 1, Unknown: 2, AtRisk: 3, Stale: 4, Superseded: 5}

// Outranks reports whether s wins where s and other both apply.
func (s State) Outranks(other State) bool { return severity[s] > severity[other] }

// Affected reports whether there is evidence against a decision in this state.
func (s State) Affected() bool { return s == Stale || s == AtRisk }

// A Reason is the code of a rule.
type Reason string

// The reasons. They are signed into campaigns, so none is ever renamed.
const (
	Replaced          Reason = "replaced"
	ItemsWithheld     Reason = "items-withheld"
	NotMaterial       Reason = "not-material"
	RanAfterChange    Reason = "ran-after-change"
	CauseEnded        Reason = "cause-ended"
	OnlyShown         Reason = "only-shown"
	OnlyWritten       Reason = "only-written"
	FieldUnused       Reason = "field-unused"
	UpstreamChanged   Reason = "upstream-changed"
	ColumnsFromLater  Reason = "columns-from-other-schema"
	OnlyNamed         Reason = "only-named"
	ColumnsIncomplete Reason = "columns-incomplete"
	NameMatch         Reason = "name-match"
	NotObserved       Reason = "not-observed"
	TargetChanged     Reason = "target-changed"
	QueryFailed       Reason = "query-failed"
	FieldIsNew        Reason = "field-is-new"
	RoleUnproven      Reason = "role-unproven"
	ConstraintChanged Reason = "constraint-changed"
	UsedFieldChanged  Reason = "used-field-changed"
	UsedAssetChanged  Reason = "used-asset-changed"
	HiddenDependency  Reason = "hidden-dependency"
	NotADependency    Reason = "not-a-dependency"
)

var rules = map[Reason]struct {
	state   State
	meaning string
}{
	Replaced:          {Superseded, "a later receipt stands in its place"},
	ItemsWithheld:     {Unknown, "its items were pruned or withheld"},
	NotMaterial:       {Unaffected, "the change leaves the data as it was"},
	RanAfterChange:    {Unaffected, "it started after the change"},
	CauseEnded:        {Unaffected, "the cause has ended, and it did not run while that lasted"},
	OnlyShown:         {Unknown, "a tool's result only named the asset"},
	OnlyWritten:       {Unaffected, "it wrote to the asset and read nothing from it"},
	FieldUnused:       {Unaffected, "all the columns that it used are known, and this is not one"},
	UpstreamChanged:   {AtRisk, "it read something that is built from the asset"},
	ColumnsFromLater:  {AtRisk, "its query names such a column, and was read against another schema"},
	OnlyNamed:         {Unknown, "its queries did not use the field, but it also passed the asset's URN to a tool"},
	ColumnsIncomplete: {AtRisk, "it used the asset, and not all of its columns are known"},
	NameMatch:         {AtRisk, "it used a table of this name, which no catalog confirmed"},
	NotObserved:       {AtRisk, "its use of the asset was declared or inferred, not observed"},
	TargetChanged:     {AtRisk, "what it wrote to has changed shape or is gone"},
	QueryFailed:       {AtRisk, "its query on the asset failed, perhaps because of the change"},
	FieldIsNew:        {AtRisk, "it used the field before the catalog had it"},
	RoleUnproven:      {AtRisk, "it used the asset, but not as a stated constraint or policy"},
	ConstraintChanged: {Stale, "it used the asset as a constraint or policy"},
	UsedFieldChanged:  {Stale, "it used the field"},
	UsedAssetChanged:  {Stale, "it used the asset"},
	HiddenDependency:  {Unknown, "it may have used data that its trace does not show"},
	NotADependency:    {Unaffected, "all that it used is known, and the asset is not among it"},
}

// State returns the state that the rule gives.
func (r Reason) State() State { return rules[r].state }

// Meaning explains the rule, in a clause about the run.
func (r Reason) Meaning() string { return rules[r].meaning }
