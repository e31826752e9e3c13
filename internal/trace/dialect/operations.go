package dialect

import (
	"slices"
	"strings"
)

// This file says what an operation does to a collection, where no SQL shows it.

// These begin the names of operations, in lower case.
var (
	readVerbs = strings.Fields(`select find get batchget transactget mget search msearch query scan scroll count estimated distinct
		aggregate exists fetch retrieve peek list describe read watch knn recommend hybrid near`)
	addVerbs    = strings.Fields(`insert add put create drop upsert index upload`)
	changeVerbs = strings.Fields(`update delete findandmodify findoneand`)
)

func startsWithAny(operation string, verbs []string) bool {
	return slices.ContainsFunc(verbs, func(verb string) bool { return strings.HasPrefix(operation, verb) })
}

// rolesOf returns how an operation uses its collection. A change reads it to find what to
// change, and an operation that is not known may do both.
func rolesOf(operation string) []string {
	switch {
	case startsWithAny(operation, addVerbs):
		return []string{RoleTarget}
	case startsWithAny(operation, changeVerbs):
	case operation == "" || startsWithAny(operation, readVerbs):
		return []string{RoleInput}
	}
	return []string{RoleInput, RoleTarget}
}

// mongoCommand reads a statement that starts with its command, as PyMongo's do.
func mongoCommand(statement string) string {
	command, _, _ := strings.Cut(statement, " ")
	if !IsIdentifier(command) {
		return ""
	}
	return strings.ToLower(command)
}

// otherCollectionStages are those with which a MongoDB pipeline leaves its own collection.
var otherCollectionStages = []string{"$lookup", "$graphLookup", "$unionWith", "$out\"", "$out'", "$merge\"", "$merge'"}

// usesOtherCollections also holds for a pipeline whose stages were not recorded.
func usesOtherCollections(system, operation, statement string) bool {
	hidden := system == "mongodb" && operation == "aggregate" && !strings.Contains(statement, "$")
	return hidden || containsAny(statement, otherCollectionStages)
}
