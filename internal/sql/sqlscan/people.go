package sqlscan

import (
	"slices"
	"strings"
	"sync"

	"github.com/counterfoil-dev/counterfoil/internal/base/set"
)

// dataWords are frequent in the names of schemas and tables, in the singular.
var dataWords = wordSet(`account activity address agg analytics app archive article asset audit balance bank billing
	booking bronze budget campaign cart case catalog category claim client commerce company config contact contract core
	cost country course credit crm customer daily data db dbo deal default department detail dev dim document dw dwh
	employee entry erp event fact fct feedback finance gold history hr index info information inventory invoice issue
	item job lead ledger lending limit line list loan location log main map marketing mart member message meta metric
	monthly movie note ops order patient payment payroll plan policy post prod product production profile project price
	public purchase queue rate raw record ref refund region report reporting request result return revenue review risk
	role sale schema score session setting shipment shop silver snapshot staging stat status stg stock store student
	subscription summary supplier support sys table task tax tbl team temp tenant test ticket tmp total transaction type
	usage user vendor view visit warehouse weekly`)

// givenNames are frequent first names that are not also words.
var givenNames = wordSet(`aaron adam ahmed aisha alan alex alexander ali alice amanda amir amy ana andrea andrew angela
	ann anna anne anthony arjun barbara ben benjamin betty bob brian carlos carol catherine charles charlie chen chris
	christopher claire dan daniel dave david deborah diana diego donna elena elizabeth ella emily emma eric eva fatima
	francesco gary george giulia hannah hans harry helen henry hiroshi ian isabella ivan jack jacob james jan jane jason
	javier jean jeff jennifer jessica jim joe john jonathan jorge jose joseph joshua juan julia julie karen kate kenji
	kevin kim laura lena liam linda lisa luca lucas lucy luis maria marie marco margaret martin mary matt matthew mei
	melissa mia michael michelle miguel mike mohamed mohammed muhammad nancy natalia nicole nina noah olga oliver olivia
	omar pablo patricia patrick paul pedro peter pierre priya rachel rahul raj rebecca richard robert ryan sam samuel
	sandra sara sarah scott sofia sophia sophie stephanie stephen steve steven susan thomas tim timothy tom victor wei
	william yuki zoe`)

func wordSet(words string) func() map[string]bool {
	return sync.OnceValue(func() map[string]bool { return set.OfWords(words) })
}

// weighWords says whether the name of a table could be a person's.
func weighWords(name string) evidence {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("._- ", r) })
	if len(words) == 0 {
		return 0
	}
	given, data := givenNames()[words[0]], slices.ContainsFunc(words, isDataWord)
	switch {
	case given && !data:
		return person
	case len(words) == 2 && len(words[1]) > 1 && (given || !data):
		return twoWords
	}
	return 0
}

func isDataWord(word string) bool {
	if stem, found := strings.CutSuffix(word, "ies"); found && dataWords()[stem+"y"] {
		return true
	}
	return dataWords()[word] || dataWords()[strings.TrimSuffix(word, "s")] || dataWords()[strings.TrimSuffix(word, "es")]
}
