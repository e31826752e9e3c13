package gate

import (
	"reflect"
	"slices"
	"strings"
)

// Facts are values by name. A fact that is left out is unknown, which is not the
// same as empty. Each value has the Go type of the fact's declaration.
type Facts map[string]any

// A Fact declares something that rules can read.
type Fact struct {
	Name string
	// Empty gives the type: bool, int, string, []string, map[string]int,
	// map[string]string or map[string]any.
	Empty any
	About string
	// Private facts can hold content, and so are never recorded.
	Private bool
}

var (
	aBool   = false
	aNumber = 0
	aString = ""
	aList   = []string{}
)

var commonFacts = []Fact{
	{Name: "actor.name", Empty: aString, About: "who asks"},
	{Name: "request.operation", Empty: aString, About: "the tool or action"},
	{Name: "request.effect", Empty: aString, About: "read, write or remove"},
	{Name: "policy.sensitive", Empty: aList, About: "the labels that the packs list as sensitive"},
	{Name: "asset.urn", Empty: aString, About: "the target, or '' if the request names none"},
	{Name: "asset.name", Empty: aString, About: "its name in the URN"},
	{Name: "asset.type", Empty: aString, About: "its entity type, such as dataset"},
	{Name: "asset.environment", Empty: aString, About: "such as PROD, or '' if its URN has none"},
	{Name: "asset.exists", Empty: aBool, About: "the catalog has it"},
	{Name: "asset.labels", Empty: aList, About: "the names of its tags and glossary terms"},
	{Name: "asset.tags", Empty: aList, About: "the names of its tags"},
	{Name: "asset.column_labels", Empty: aList, About: "the labels of all its columns"},
	{Name: "asset.owners", Empty: aList, About: "the URNs of its owners"},
	{Name: "asset.domains", Empty: aList, About: "the URNs and names of its domains"},
	{Name: "asset.deprecated", Empty: aBool, About: "it is deprecated"},
	{Name: "asset.properties", Empty: map[string]string{}, About: "its custom properties", Private: true},
	{Name: "asset.incidents", Empty: aNumber, About: "its active incidents, other than Counterfoil's"},
	{Name: "column.name", Empty: aString, About: "the column that the request names, or ''"},
	{Name: "column.exists", Empty: aBool, About: "the catalog's schema has that column"},
	{Name: "column.labels", Empty: aList, About: "that column's labels"},
	{Name: "lineage.direct", Empty: aNumber, About: "the consumers one hop away"},
	{Name: "lineage.total", Empty: aNumber, About: "the consumers at any distance"},
	{Name: "lineage.nearest", Empty: map[string]int{}, About: "by entity type, the hops to the nearest consumer"},
}

// Vocabulary returns the facts that the rules for a kind of request can read.
func Vocabulary(kind string) []Fact {
	return slices.Concat(commonFacts, map[string][]Fact{KindCall: callFacts, KindChange: changeFacts, KindRights: rightsFacts}[kind])
}

// EmptyFacts returns those facts of a kind whose names start with one of
// prefixes, each known and empty.
func EmptyFacts(kind string, prefixes ...string) Facts {
	facts := Facts{}
	for _, fact := range Vocabulary(kind) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(fact.Name, prefix) }) {
			facts[fact.Name] = fact.Empty
		}
	}
	return facts
}

// read makes a value of the fact's type with a decoder.
func (f Fact) read(decode func(out any) error) (any, error) {
	value := reflect.New(reflect.TypeOf(f.Empty))
	err := decode(value.Interface())
	return value.Elem().Interface(), err
}

// Get returns a fact, and whether it is known.
func Get[T any](facts Facts, name string) (T, bool) {
	value, known := facts[name].(T)
	return value, known
}
