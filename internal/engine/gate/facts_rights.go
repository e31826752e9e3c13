package gate

var rightsFacts = []Fact{
	{Name: "rights.lost", Empty: aList, About: "the purposes that the event takes away in every environment"},
	{Name: "rights.reached", Empty: aBool, About: "lineage leads from the source to the asset"},
	{Name: "rights.resolved", Empty: aBool, About: "no path to it has an edge that the catalog cannot account for"},
	{Name: "rights.class", Empty: aString, About: "its artifact class, or unknown"},
	{Name: "rights.purposes", Empty: aList, About: "what the catalog says that it is used for"},
	{Name: "rights.purposes_missing", Empty: aBool, About: "the event takes something away, and the asset states no known purpose"},
	{Name: "rights.affected", Empty: aBool, About: "it, or something between it and the source, uses a lost purpose"},
	{Name: "rights.restorable", Empty: aBool, About: "the event names a replacement, and the asset is rebuildable"},
	{Name: "rights.exposure", Empty: aString, About: "public, internal or offline"},
	{Name: "rights.criticality", Empty: aString, About: "high, medium or low"},
}

var rightsSteps = []string{"freeze", "quarantine", "purge", "rebuild", "retrain", "replace"}
