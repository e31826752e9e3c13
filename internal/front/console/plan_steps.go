package console

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
)

const stepsPerPage = 50

type stepsView struct {
	Steps []stepView
	// Earlier and Later are the first steps of the pages around this one, or 0.
	Earlier, Later int
	Hazards        []string
	// Ended counts the steps by their status, and Left has those not done, by why.
	Ended map[string]int
	Left  []leftView
}

type leftView struct {
	Why, Steps string
	Count      int
}

type stepView struct {
	plan.Step
	Number int
	// Decision is set in a recovery.
	Decision *recovery.Subject
	Label    string
	Lines    []line
	// Unreadable says why there are no lines.
	Unreadable string
	Status     string
	// Why says why it was not done.
	Why                        string
	Outcome, Successor, Answer string
}

type line struct {
	Text string
	Code bool
}

var breakable = lazy.Regexp(`[^,/]*[,/]|[^,/]+`)

// Parts are what may wrap apart, so that a URN or an address breaks between its words.
func (l line) Parts() []string { return breakable.FindAllString(l.Text, -1) }

var datasetURN = lazy.Regexp(`urn:li:dataset:\(urn:li:dataPlatform:([^,()]+),([^,()]+),(\w+)\)`)

// describe joins the lines that executors mark as quoted code.
func (c *Console) describe(f *plan.File, step plan.Step) (lines []line, err error) {
	texts, err := plan.Describe(c.planner.Executors, f, step)
	for _, text := range texts {
		text, code := strings.CutPrefix(text, "  | ")
		if last := len(lines) - 1; code && last >= 0 && lines[last].Code {
			lines[last].Text += "\n" + text
		} else if arguments, found := strings.CutPrefix(text, "with {"); found && step.Action == "call" {
			laidOut := jsontext.Value("{" + arguments)
			_ = laidOut.Indent(jsontext.WithIndent("  ")) // On an error it stays as it is.
			lines = append(lines, line{Text: "with these arguments:"}, line{string(laidOut), true})
		} else {
			// Commands, variables and conditions are shown to the letter.
			if !code && (lines == nil || step.Action == "revoke" || f.Plan.Kind == schemagate.Kind || strings.HasPrefix(text, "review [")) {
				if kind := urn.Type(step.Subject); kind != "" && kind != "dataset" {
					text = strings.ReplaceAll(text, step.Subject, nameWithKind(step.Subject))
				}
				text = datasetURN.ReplaceAllString(text, "$2 ($1, $3)")
			}
			// A value must not pass for further lines of the plan.
			lines = append(lines, line{strings.ReplaceAll(text, "\n", " ↵ "), code})
		}
	}
	return lines, err
}

// pageOfSteps cuts only a list that the page also sums up whole, so that no approver
// misses a step that is unlike the others.
func (v *planView) pageOfSteps(from int) (first, last int) {
	steps := v.Record.Plan.Steps
	if v.Recovery == nil && !v.Gathering || steps[0].Action == "replay" || slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Action != steps[0].Action }) {
		return 1, len(steps)
	}
	first = min(max(from, 1), len(steps))
	last = min(first+stepsPerPage-1, len(steps))
	if first > 1 {
		v.Earlier = max(first-stepsPerPage, 1)
	}
	if last < len(steps) {
		v.Later = last + 1
	}
	return first, last
}

func (c *Console) describeSteps(ctx context.Context, view *planView, from int, failures map[int]string) error {
	steps := view.Record.Plan.Steps
	first, last := view.pageOfSteps(from)
	progress, err := c.planner.ProgressOf(ctx, view.Record, first, last)
	if err != nil {
		return err
	}
	view.Ended = map[string]int{}
	for i, step := range steps {
		view.Hazards = append(view.Hazards, step.Hazards...)
		if progress[i].Status != "" {
			view.Ended[progress[i].Status]++
		}
	}
	view.Hazards = slices.Compact(slices.Sorted(slices.Values(view.Hazards)))
	view.Left = groupLeftovers(view.Record.Leftovers())
	for _, p := range progress[first-1 : last] {
		step := c.describeStep(view, p.Number)
		step.Status = p.Status
		if step.Unreadable != "" {
			view.Unshown = fmt.Sprintf("Step %d cannot be shown, so the plan cannot be approved.", p.Number)
		}
		if step.Decision != nil {
			if step.Label, err = c.read.Label(ctx, step.Subject); err != nil {
				return err
			}
		}
		if p.Outcome != nil {
			stated := statement.ReadOutcome(p.Outcome.Header())
			step.Outcome, step.Successor, step.Answer = p.Outcome.ID(), stated.Successor, stated.Answer
			step.Why = strings.TrimSpace(view.Explain(stated.Cause) + " " + failures[p.Number])
		} else if view.Record.State == plan.Finished || leftOut(view.Record, p.Number) {
			step.Status = plan.NotApproved
		}
		view.Steps = append(view.Steps, step)
	}
	return nil
}

// leftOut reports whether a plan has its approvals, and they do not cover a step.
func leftOut(r *plan.Record, step int) bool {
	_, covered := slices.BinarySearch(r.Granted(), step)
	return r.Granted() != nil && !covered
}

func (c *Console) describeStep(view *planView, n int) stepView {
	step := stepView{Step: view.Record.Plan.Steps[n-1], Number: n}
	if view.Concealed && view.Kind != schemagate.Kind {
		step.Lines = []line{{Text: view.Title}}
		return step
	}
	lines, err := c.describe(view.Record.File, step.Step)
	if view.Recovery != nil {
		step.Decision = &view.Recovery.Subjects[n-1]
	}
	switch {
	case err != nil:
		step.Unreadable = sentence(err.Error())
	case view.Recovery != nil && step.Action == "accept":
		// Its reason and its campaigns are given once, for all steps.
	case view.Kind == schemagate.Kind && step.Action == "override":
		step.Lines = lines[:1] // The SQL is listed whole, with its lines numbered.
	default:
		step.Lines = lines
	}
	return step
}

func groupLeftovers(left []plan.Leftover) (groups []leftView) {
	var causes []string
	steps := map[string][]int{}
	for _, each := range left {
		if steps[each.Cause] == nil {
			causes = append(causes, each.Cause)
		}
		steps[each.Cause] = append(steps[each.Cause], each.Step)
	}
	for _, cause := range causes {
		groups = append(groups, leftView{cause, formatSteps(steps[cause]), len(steps[cause])})
	}
	return groups
}

type sqlLine struct {
	Number int
	Text   string
	// Held is set where a statement starts that the gate objects to.
	Held bool
}

// numberLines takes nil if nothing is known of the statements.
func numberLines(sql string, in *schemagate.Inspection) (lines []sqlLine) {
	for text := range strings.Lines(sql) {
		lines = append(lines, sqlLine{Number: len(lines) + 1, Text: strings.TrimRight(text, "\r\n")})
	}
	if in == nil {
		return lines
	}
	for _, c := range in.Changes {
		if c.Line >= 1 && c.Line <= len(lines) {
			lines[c.Line-1].Held = true
		}
	}
	return lines
}

// HeldStatements returns the start of each, up to its first semicolon or some lines.
func (v *planView) HeldStatements() (starts []sqlLine) {
	const most = 12
	for i, start := range v.SQL {
		if !start.Held {
			continue
		}
		for _, next := range v.SQL[i+1 : min(i+most, len(v.SQL))] {
			if strings.Contains(start.Text, ";") {
				break
			}
			start.Text += "\n" + next.Text
		}
		starts = append(starts, start)
	}
	return starts
}

// grounds are why a call was held, from its step's parameters, which hold no content.
type grounds struct {
	Rules   []string `json:"rules"`
	Grounds struct {
		Hits []gate.Hit `json:"hits"`
	} `json:"grounds"`
	Recalls []struct {
		Campaign string   `json:"campaign"`
		About    string   `json:"about"`
		State    string   `json:"state"`
		Chain    []string `json:"chain"`
	} `json:"recalls"`
}

// groundsOf returns nil for a plan that is not a held call.
func groundsOf(r *plan.Record) *grounds {
	g := new(grounds)
	if step := r.Plan.Steps[0]; step.Action != "call" || json.Unmarshal(step.Params, g) != nil {
		return nil
	}
	for _, hit := range g.Grounds.Hits {
		if !slices.Contains(g.Rules, hit.Rule) {
			g.Rules = append(g.Rules, hit.Rule)
		}
	}
	return g
}
