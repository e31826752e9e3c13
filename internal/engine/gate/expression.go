package gate

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"

	"github.com/counterfoil-dev/counterfoil/internal/base/yamlfile"
)

// Each fact is a variable of its own, with a dot in its name. So CEL checks names
// and types at load, has() cannot probe for one, and reading an unknown one is an
// error, which && and || treat as the third truth value.
var environments = sync.OnceValue(func() map[string]*cel.Env {
	all := map[string]*cel.Env{}
	for _, kind := range kinds {
		options := append(functions(), functionCosts(), ext.Strings(), cel.ASTValidators(cel.ValidateRegexLiterals()))
		for _, fact := range Vocabulary(kind) {
			options = append(options, cel.Variable(fact.Name, fact.celType()))
		}
		env, err := cel.NewEnv(options...)
		if err != nil {
			panic(fmt.Sprintf("gate: the facts of a %s are malformed: %v", kind, err))
		}
		all[kind] = env
	}
	return all
})

func (f Fact) celType() *cel.Type {
	switch f.Empty.(type) {
	case bool:
		return cel.BoolType
	case int:
		return cel.IntType
	case string:
		return cel.StringType
	case []string:
		return cel.ListType(cel.StringType)
	case map[string]int:
		return cel.MapType(cel.StringType, cel.IntType)
	case map[string]string:
		return cel.MapType(cel.StringType, cel.StringType)
	case map[string]any:
		return cel.MapType(cel.StringType, cel.DynType)
	}
	panic(fmt.Sprintf("gate: the fact %s cannot be a %T", f.Name, f.Empty))
}

// Type returns the fact's type as CEL writes it.
func (f Fact) Type() string { return f.celType().String() }

func functions() []cel.EnvOption {
	list := cel.ListType(cel.StringType)
	hops := cel.MapType(cel.StringType, cel.IntType)
	return []cel.EnvOption{
		cel.Function("hasAny", cel.MemberOverload("list_hasAny", []*cel.Type{list, list}, cel.BoolType,
			cel.BinaryBinding(func(names, wanted ref.Val) ref.Val { return types.Bool(len(among(texts(names), texts(wanted))) > 0) }))),
		cel.Function("among", cel.MemberOverload("list_among", []*cel.Type{list, list}, list,
			cel.BinaryBinding(func(names, wanted ref.Val) ref.Val {
				return types.DefaultTypeAdapter.NativeToValue(among(texts(names), texts(wanted)))
			}))),
		cel.Function("within", cel.MemberOverload("map_within", []*cel.Type{hops, cel.IntType, list}, cel.BoolType,
			cel.FunctionBinding(func(args ...ref.Val) ref.Val {
				return types.Bool(slices.ContainsFunc(texts(args[2]), func(entityType string) bool {
					found, _ := args[0].(traits.Mapper).Find(types.String(entityType))
					nearest, ok := found.(types.Int)
					return ok && nearest <= args[1].(types.Int)
				}))
			}))),
	}
}

func texts(list ref.Val) (all []string) {
	for items := list.(traits.Lister).Iterator(); items.HasNext() == types.True; {
		all = append(all, fmt.Sprint(items.Next().Value()))
	}
	return all
}

// among returns the names that match one of wanted, in any case and with any
// punctuation. The last part of a name such as Classification.PII also counts.
func among(names, wanted []string) (found []string) {
	folded := make([]string, len(wanted))
	for i, name := range wanted {
		folded[i] = fold(name)
	}
	for _, name := range names {
		last := name[strings.LastIndexAny(name, ".:/")+1:]
		if (slices.Contains(folded, fold(name)) || slices.Contains(folded, fold(last))) && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	return found
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsPunct(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

type expression struct {
	program cel.Program
	// facts are those that it reads.
	facts []string
}

// compile checks source, which is all or part of the text at a node.
func compile(kind, source string, at yamlfile.Node, want *cel.Type) (*expression, error) {
	env := environments()[kind]
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		cause := strings.Replace(first.Message, " (in container '')", "", 1)
		if strings.HasPrefix(cause, "undeclared reference") {
			cause += "; counterfoil gate rules --facts lists what a " + kind + " has"
		}
		return nil, at.Below(first.Location.Line()).Errorf("%s", cause)
	}
	if got := checked.OutputType(); want != nil && !got.IsExactType(want) {
		return nil, at.Errorf("the condition gives a %s, and must give true or false", got)
	}
	if err := checkCost(env, checked); err != nil {
		return nil, at.Errorf("%w", err)
	}
	e := new(expression)
	for _, reference := range checked.NativeRep().ReferenceMap() {
		if slices.ContainsFunc(Vocabulary(kind), func(fact Fact) bool { return fact.Name == reference.Name }) {
			e.facts = union(e.facts, []string{reference.Name})
		}
	}
	var err error
	if e.program, err = env.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.CostLimit(maxCost)); err != nil {
		return nil, at.Errorf("%w", err)
	}
	return e, nil
}

// A scope is layers of facts, of which the first that has a name gives its value.
type scope []Facts

func (s scope) ResolveName(name string) (any, bool) {
	for _, facts := range s {
		if value, known := facts[name]; known {
			return value, true
		}
	}
	return nil, false
}

func (s scope) Parent() cel.Activation { return nil }

// A template is text with expressions in double braces.
type template struct {
	// literals has one more element than values, which go between them.
	literals []string
	values   []*expression
}

func compileTemplate(kind, text string, at yamlfile.Node) (t template, err error) {
	for text = strings.TrimSpace(text); ; {
		literal, rest, found := strings.Cut(text, "{{")
		t.literals = append(t.literals, literal)
		if !found {
			return t, nil
		}
		source, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return t, at.Errorf("a {{ has no }}")
		}
		value, err := compile(kind, source, at, nil)
		if err != nil {
			return t, err
		}
		t.values = append(t.values, value)
		text = after
	}
}

func (t template) render(facts scope, m *meter) string {
	var b strings.Builder
	for i, literal := range t.literals {
		b.WriteString(literal)
		if i == len(t.values) {
			break
		}
		if value, err := m.eval(t.values[i], facts); err != nil {
			b.WriteString("unknown")
		} else {
			b.WriteString(phrase(value))
		}
	}
	return b.String()
}

// phrase writes a value as it would stand in a sentence.
func phrase(value ref.Val) string {
	switch value := value.(type) {
	case traits.Lister:
		return listed(texts(value))
	case traits.Mapper:
		if hops, err := value.ConvertToNative(reflect.TypeFor[map[string]int]()); err == nil {
			return distances(hops.(map[string]int))
		}
	}
	return fmt.Sprint(value.Value())
}
