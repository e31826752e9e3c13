// Package materiality decides what a change to an asset, or a recall, means for one run.
// It is pure: the same receipt and subject always give the same finding. The tables are
// in docs/guides/changes.md and docs/guides/recall.md.
package materiality

// Version names the rule table. It is part of every campaign's id, and goes up
// whenever a rule would give another state.
const Version = 2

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

// The reasons that version 2 added.
const (
	BeforeWindow        Reason = "before-window"
	BeforeFailure       Reason = "before-failure"
	ColumnsUnreached    Reason = "columns-unreached"
	GeneratedColumn     Reason = "generated-column"
	NotRebuilt          Reason = "not-rebuilt"
	RebuildUnknown      Reason = "rebuild-unknown"
	UnknownOrigin       Reason = "unknown-origin"
	EarlyProfile        Reason = "early-profile"
	TimesUnknown        Reason = "times-unknown"
	UsedModel           Reason = "used-model"
	UsedPrompt          Reason = "used-prompt"
	UsedInstructions    Reason = "used-instructions"
	UsedTool            Reason = "used-tool"
	UsedDocument        Reason = "used-document"
	WasAgent            Reason = "was-agent"
	IsRecalled          Reason = "is-recalled"
	NotUsed             Reason = "not-used"
	VersionUnknown      Reason = "version-unknown"
	SimilarTool         Reason = "similar-tool"
	SimilarModel        Reason = "similar-model"
	SimilarDocument     Reason = "similar-document"
	NamesakeDocument    Reason = "namesake-document"
	NotAssessed         Reason = "not-assessed"
	HiddenCall          Reason = "hidden-call"
	ModelUnseen         Reason = "model-unseen"
	PromptUnnamed       Reason = "prompt-unnamed"
	AgentUnnamed        Reason = "agent-unnamed"
	InstructionsUnknown Reason = "instructions-unknown"
	DocumentsUnknown    Reason = "documents-unknown"
	DocumentsUnlike     Reason = "documents-unlike"
	OtherKey            Reason = "other-key"
	RestsOnAffected     Reason = "rests-on-affected"
	RestsOnChanged      Reason = "rests-on-changed"
	RestsOnUnknown      Reason = "rests-on-unknown"
	MayRestOn           Reason = "may-rest-on"
	EarlierRunMissing   Reason = "earlier-run-missing"
	LinksHidden         Reason = "links-hidden"
	TooManyLinks        Reason = "too-many-links"
)

// blindReasons are those that need no sign of the cause in the run.
var blindReasons = []Reason{
	HiddenDependency, ItemsWithheld, UnknownOrigin, EarlyProfile, TimesUnknown, HiddenCall, ModelUnseen, PromptUnnamed, AgentUnnamed,
	InstructionsUnknown, DocumentsUnknown, DocumentsUnlike, OtherKey, EarlierRunMissing, LinksHidden, TooManyLinks,
}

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

	BeforeWindow:        {Unaffected, "it ran before the cause began"},
	BeforeFailure:       {AtRisk, "it used the asset before the check failed, and no earlier pass is known"},
	ColumnsUnreached:    {Unaffected, "it read something that is built from the asset, but no column that the change reaches"},
	GeneratedColumn:     {AtRisk, "it used a column that the database computes from the field"},
	NotRebuilt:          {AtRisk, "it read a table that had not been rebuilt since the asset was mended"},
	RebuildUnknown:      {Unknown, "it read a table downstream of which no build is reported; say when it was rebuilt with recall --close"},
	UnknownOrigin:       {Unknown, "it read a table that may be built from anything; add a catalog that describes it, or list it under catalog.source_tables"},
	EarlyProfile:        {Unknown, "its receipt is of profile 1, which shows neither links nor every call; amend it with compile --restate"},
	TimesUnknown:        {Unknown, "only its times would clear it, and they are invalid"},
	UsedModel:           {Stale, "it called the model"},
	UsedPrompt:          {Stale, "it used the prompt"},
	UsedInstructions:    {Stale, "it had the same system instructions"},
	UsedTool:            {Stale, "it called the tool"},
	UsedDocument:        {Stale, "it retrieved the document"},
	WasAgent:            {Stale, "it was or included the agent"},
	IsRecalled:          {Stale, "it is the decision that was recalled"},
	NotUsed:             {Unaffected, "all that it used is known, and the cause is not among it"},
	VersionUnknown:      {Unknown, "it has the name that was recalled, and does not say which version"},
	SimilarTool:         {Unknown, "it called a tool of that name, and does not say of which server; recall the name without its prefix"},
	SimilarModel:        {Unknown, "it called what may be a deployment or a variant of the model; if it is, recall that name too"},
	SimilarDocument:     {AtRisk, "it retrieved a document whose name differs only in its spelling"},
	NamesakeDocument:    {Unknown, "it retrieved a document of that name from another place, or another part of it; if that is wrong too, recall the name alone"},
	NotAssessed:         {Unknown, "a change or a recall that may bear on it is not sealed yet; see counterfoil campaigns --drain"},
	HiddenCall:          {Unknown, "it may have made a call that its receipt does not name"},
	ModelUnseen:         {Unknown, "it may have called a model that no span names; turn on the instrumentation of each model client"},
	PromptUnnamed:       {Unknown, "it does not name the prompt of each model call; set gen_ai.prompt.name and gen_ai.prompt.version"},
	AgentUnnamed:        {Unknown, "it does not name its agent; set gen_ai.agent.name"},
	InstructionsUnknown: {Unknown, "its system instructions were not captured"},
	DocumentsUnknown:    {Unknown, "it searched, or read a source that may hold documents, and did not list each result; set gen_ai.retrieval.documents on a retrieval span"},
	DocumentsUnlike:     {Unknown, "a retrieval gave only ids or only sources, and the document may be named by the other; give each result an id and a source"},
	OtherKey:            {Unknown, "its digests were made under another commitment key"},
	RestsOnAffected:     {AtRisk, "it rests on an earlier run that is affected"},
	RestsOnChanged:      {Stale, "it rests on an earlier run whose answer has changed"},
	RestsOnUnknown:      {Unknown, "it rests on an earlier run that is unknown"},
	MayRestOn:           {Unknown, "it came after an affected run in one trace, or read what such a run wrote"},
	EarlierRunMissing:   {Unknown, "it follows a turn or a trace that the ledger has no run for"},
	LinksHidden:         {Unknown, "it lacks spans that may have said which run it is, or which it follows"},
	TooManyLinks:        {Unknown, "it rests on more runs than one question follows"},
}

// State returns the state that the rule gives.
func (r Reason) State() State { return rules[r].state }

// Meaning explains the rule, in a clause about the run.
func (r Reason) Meaning() string { return rules[r].meaning }
