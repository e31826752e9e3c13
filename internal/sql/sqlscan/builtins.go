package sqlscan

import (
	"embed"
	"slices"
	"strings"
	"sync"
)

// Each file lists the functions of one engine. A "!" marks one that runs SQL, or
// reads a table or file that its arguments name.
//
//go:embed builtins/*.txt
var builtinFiles embed.FS

// A functionKind says what calling a function may read.
type functionKind uint8

const (
	userFunction functionKind = iota
	pureFunction              // its arguments and nothing else
	opaqueFunction
)

type functionList map[string]functionKind

// builtins loads an engine's list when it is first needed.
var builtins = func() (lists [engineCount]func() functionList) {
	for e := range engineCount {
		lists[e] = sync.OnceValue(func() functionList {
			list := readFunctions("standard", engines[e].name)
			if e == anyEngine {
				addSharedFunctions(list)
			}
			return list
		})
	}
	return lists
}()

func readFunctions(files ...string) functionList {
	list := functionList{}
	for _, file := range files {
		data, _ := builtinFiles.ReadFile("builtins/" + file + ".txt") // A test reads each.
		for line := range strings.Lines(string(data)) {
			line, _, _ = strings.Cut(line, "#")
			for name := range strings.FieldsSeq(line) {
				if opaque, marked := strings.CutPrefix(name, "!"); marked {
					list[opaque] = opaqueFunction
				} else {
					list[name] = pureFunction
				}
			}
		}
	}
	return list
}

// addSharedFunctions adds the names that two engines have. A name that only one has
// is as likely to be a user's function in another.
func addSharedFunctions(list functionList) {
	seen := map[string]bool{}
	for _, e := range engines[anyEngine+1:] {
		for name, kind := range readFunctions(e.name) {
			if kind == opaqueFunction || seen[name] {
				list[name] = max(list[name], kind)
			}
			seen[name] = true
		}
	}
}

// combinators are the endings that ClickHouse allows on any aggregate function.
var combinators = []string{"if", "array", "map", "simplestate", "state", "merge", "foreach", "distinct", "ordefault", "ornull", "resample"}

// kindOfFunction looks up the name that runs from first to last.
func (p *parser) kindOfFunction(first, last *token) functionKind {
	name := p.text[first.start:last.end]
	switch {
	case first == last && first.kind == quotedName:
		// Quotes keep the case, and other engines look among the user's functions.
		name = p.unquoted(first)
		if p.dialect != postgres || name != strings.ToLower(name) {
			return userFunction
		}
	case first == last && first.key != "":
		name = first.key
	case first.key == "pg_catalog" && p.dialect.in(postgres|unknown), first.key == "safe" && p.dialect.in(bigquery|unknown):
		name = strings.ToLower(name[strings.IndexByte(name, '.')+1:])
	default:
		name = strings.ToLower(name)
	}
	list := builtins[p.engine]()
	for p.engine == clickhouseEngine && list[name] == userFunction {
		shorter := withoutCombinator(name)
		if shorter == name {
			break
		}
		name = shorter
	}
	return list[name]
}

func withoutCombinator(name string) string {
	for _, ending := range combinators {
		if shorter, found := strings.CutSuffix(name, ending); found {
			return shorter
		}
	}
	return name
}

// maxFunctions bounds the names that one text reports.
const maxFunctions = 64

// noteUserFunction reports the function whose name ends before the current token.
func (p *parser) noteUserFunction(first *token) {
	start := p.pos - 1
	for &p.tokens[start] != first {
		start--
	}
	var name strings.Builder
	for i := start; i < p.pos; i++ {
		name.WriteString(p.unquoted(&p.tokens[i]))
	}
	switch {
	case slices.Contains(p.functions, name.String()):
	case len(p.functions) == maxFunctions:
		p.unreadable = true
	default:
		p.functions = append(p.functions, name.String())
	}
}
