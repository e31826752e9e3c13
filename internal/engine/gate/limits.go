package gate

import (
	"errors"
	"fmt"
	"io"
	"os"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/counterfoil-dev/counterfoil/internal/base/yamlfile"
)

// These hold for all of a user's packs together.
const (
	maxPackBytes   = 1 << 20
	maxExpressions = 5000
)

// Costs are in CEL's units, of which a comparison takes about one.
const (
	// maxCost is for one evaluation of one expression.
	maxCost = 1_000_000
	// maxRequestCost is for all evaluations for a request, beyond freeCost each. So the
	// number of targets alone never uses it up.
	maxRequestCost = 5_000_000
	freeCost       = 200
	// assumedSize stands for the length of each list, map and text at load. It is small, so
	// that only what would fail on ordinary facts is refused then.
	assumedSize = 8
)

// An allowance is what the packs that are still to be read may take.
type allowance struct{ bytes, expressions int }

func newAllowance() *allowance { return &allowance{maxPackBytes, maxExpressions} }

// readPackFile reads no more than it takes to tell that a file is too large.
func readPackFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxPackBytes+1))
}

// parse charges for a file's size, or for what its aliases expand to if that is more.
func (a *allowance) parse(file string, data []byte) (yamlfile.Node, error) {
	tooLarge := fmt.Errorf("%s: with this file the packs are over %d MiB, counting what aliases stand for; remove some rules", file, maxPackBytes>>20)
	if len(data) > a.bytes {
		return yamlfile.Node{}, tooLarge
	}
	root, err := yamlfile.Parse(file, data)
	if err != nil {
		return root, err
	}
	a.bytes -= max(len(data), root.Size(a.bytes))
	if a.bytes < 0 {
		return root, tooLarge
	}
	return root, nil
}

func (a *allowance) takeExpressions(at yamlfile.Node, n int) error {
	a.expressions -= n
	if a.expressions < 0 {
		return at.Errorf("with this rule the packs have over %d expressions; merge rules, for example with hasAny", maxExpressions)
	}
	return nil
}

// functionCosts are those of our own functions, which would otherwise count as one step.
func functionCosts() cel.EnvOption {
	pairs := cost.EvalCost(cost.Mul(cost.Sum(cost.Target(), cost.Const(1)), cost.Sum(cost.Arg(0), cost.Const(1))))
	return cel.CostModel(
		cost.MemberOverload("list_hasAny", pairs),
		cost.MemberOverload("list_among", pairs, cost.ResultSize(cost.Target())),
		cost.MemberOverload("map_within", cost.EvalCost(cost.Sum(cost.Arg(1), cost.Const(1)))),
	)
}

// smallFacts is the estimator that gives everything the assumed size.
type smallFacts struct{}

func (smallFacts) EstimateSize(cost.AstNode) *cost.SizeEstimate {
	return &cost.SizeEstimate{Max: assumedSize}
}

func (smallFacts) EstimateCallCost(string, string, *cost.AstNode, []cost.AstNode) *cost.CallEstimate {
	return nil
}

func checkCost(env *cel.Env, checked *cel.Ast) error {
	estimate, err := env.EstimateCost(checked, smallFacts{})
	if err != nil || estimate.Max <= maxCost {
		return err
	}
	return fmt.Errorf("the expression could cost %d steps even on small facts, and the limit is %d; nest fewer loops such as all() and exists()", estimate.Max, maxCost)
}

var errTooCostly = errors.New("the expression costs too much")

// A meter adds up what the evaluations for one request cost.
type meter struct{ spent uint64 }

func (m *meter) eval(e *expression, facts scope) (ref.Val, error) {
	if m.spent > maxRequestCost {
		return nil, errTooCostly
	}
	value, details, err := e.program.Eval(facts)
	if _, stopped := errors.AsType[interpreter.EvalCancelledError](err); stopped {
		m.spent += maxCost
		return nil, errTooCostly
	}
	if actual := details.ActualCost(); actual != nil {
		m.spent += cost.SafeSubtract(*actual, freeCost)
	}
	return value, err
}
