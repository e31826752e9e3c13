package gate

var rightsFacts = []Fact{}

var rightsSteps = []string{"freeze", "quarantine", "purge", "rebuild", "retrain", "replace"}
