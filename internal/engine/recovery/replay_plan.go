package recovery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/sandbox"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Replay asks to run an agent again.
type Replay struct {
	Image string
	// Inputs is a folder. For several runs it has a folder for each, named by the
	// start of its receipt's id or by its trace id.
	Inputs string
	// Env has NAME=VALUE entries, or a bare NAME for a secret that is taken from
	// the environment of whoever applies the plan.
	Env          []string
	Endpoints    []sandbox.Endpoint
	Limits       sandbox.Limits
	AllowEffects bool
}

type replayParams struct {
	// Image is the digest of its manifest.
	Image     string   `json:"image"`
	Endpoints []string `json:"endpoints"`
	Limits    limits   `json:"limits"`
	// Setup is the held JSON of a setup.
	Setup string `json:"setup"`
}

// limits are [sandbox.Limits] in whole numbers, which is all that a receipt holds.
type limits struct {
	Memory       int64 `json:"memory"`
	Processes    int   `json:"processes"`
	Millicores   int64 `json:"millicores"`
	Milliseconds int64 `json:"milliseconds"`
	Output       int64 `json:"output"`
}

func (l limits) sandbox() sandbox.Limits {
	return sandbox.Limits{
		Memory: l.Memory, Processes: l.Processes, CPU: float64(l.Millicores) / 1000,
		Time: time.Duration(l.Milliseconds) * time.Millisecond, Output: l.Output,
	}
}

// A setup is the part of a replay that has paths and values in it.
type setup struct {
	// Source is the image as it was named, so that a tag which has moved shows.
	Source string   `json:"source"`
	Dir    string   `json:"dir"`
	Inputs []input  `json:"inputs"`
	Env    []string `json:"env"`
}

func (p *replayParams) setup(f *plan.File) (s setup, err error) {
	err = f.Decode(p.Setup, &s, errors.New("this Counterfoil does not understand the replay's setup; upgrade it"))
	return s, err
}

type replayPlanner struct {
	*Replay
	params      replayParams
	source, dir string
	// several means that dir has one of folders for each run.
	several bool
	folders []os.DirEntry
}

func newReplayPlanner(ctx context.Context, replay *Replay, several bool) (*replayPlanner, error) {
	l := replay.Limits
	if err := errors.Join(l.Validate(), sandbox.ValidateEndpoints(replay.Endpoints)); err != nil {
		return nil, err
	}
	image, err := sandbox.Resolve(ctx, replay.Image)
	if err != nil {
		return nil, err
	}
	p := &replayPlanner{Replay: replay, several: several, source: absolute(replay.Image), params: replayParams{
		Image:  image.Digest,
		Limits: limits{l.Memory, l.Processes, int64(l.CPU * 1000), l.Time.Milliseconds(), l.Output},
	}}
	for _, endpoint := range replay.Endpoints {
		p.params.Endpoints = append(p.params.Endpoints, endpoint.String())
	}
	slices.Sort(p.params.Endpoints)
	if p.dir, err = filepath.Abs(replay.Inputs); err != nil || !several {
		return p, err
	}
	p.folders, err = os.ReadDir(p.dir)
	return p, err
}

// absolute lets a layout be found from whichever folder the plan is applied in.
func absolute(image string) string {
	path, isLayout := strings.CutPrefix(image, "oci:")
	if _, err := os.Stat(path); !isLayout && err != nil {
		return image
	}
	if whole, err := filepath.Abs(path); err == nil {
		return "oci:" + whole
	}
	return image
}

func (p *replayPlanner) plan(f *plan.File, key *dbom.CommitmentKey, held *run) (*replayParams, []string, error) {
	old, err := held.Parse()
	if err != nil {
		return nil, nil, err
	}
	hazards := hazardsOf(old)
	if len(hazards) > 0 && !p.AllowEffects {
		return nil, nil, plan.Refusef("effects-not-allowed",
			"the run has %s, which a replay could repeat; to plan it as such, add --allow-effects", strings.Join(hazards, " and "))
	}
	s := setup{Source: p.source, Dir: p.dir, Env: p.Env}
	if p.several {
		i := slices.IndexFunc(p.folders, func(entry os.DirEntry) bool {
			name := strings.ToLower(entry.Name())
			return name == old.Header().TraceID || len(name) >= 8 && strings.HasPrefix(old.ID(), hashid.Receipt+name)
		})
		if i < 0 {
			return nil, nil, plan.Refusef("no-inputs", "%s has no folder named by its trace id or by the first 8 or more digits of its id", p.Inputs)
		}
		s.Dir = filepath.Join(p.dir, p.folders[i].Name())
	}
	if s.Inputs, err = readInputs(s.Dir, newOriginal(old, key)); err != nil {
		return nil, nil, err
	}
	text, err := json.Marshal(s)
	if err != nil {
		return nil, nil, errors.New("the names of the inputs and the variables must be valid UTF-8")
	}
	params := p.params
	params.Setup = f.Hold(key, string(text))
	return &params, hazards, nil
}

var effectHidingGaps = []string{
	"missing-parent", "unattributed-call", "unreadable-spans", "late-spans", "dropped-attributes", "unrecorded-call", "unknown-span", "opaque-service",
}

// hazardsOf says what replaying a run could do again. A call that the receipt
// may not show counts as one of unknown effect.
func hazardsOf(r *receipt.Receipt) (hazards []string) {
	h := r.Header()
	unknown := r.Shown() < h.Size || slices.ContainsFunc(h.Gaps, func(gap string) bool {
		return slices.Contains(effectHidingGaps, gap)
	})
	irreversible := false
	declared := map[string]bool{}
	for _, tool := range itemsOf(r, dbom.TypeTool) {
		declared[tool.SpanID] = tool.Effect == "reversible" || tool.Effect == "irreversible"
		irreversible = irreversible || tool.Effect == "irreversible"
		unknown = unknown || !declared[tool.SpanID] && tool.Effect != "read"
	}
	for _, dep := range itemsOf(r, dbom.TypeDependency) {
		unknown = unknown || usage.Writes(&dep.Item) && !declared[dep.SpanID] && !declared[dep.Parent]
	}
	if irreversible {
		hazards = append(hazards, "irreversible-effects")
	}
	if unknown {
		hazards = append(hazards, "unknown-effects")
	}
	return hazards
}

func describeReplay(f *plan.File, step plan.Step, p *replayParams) ([]string, error) {
	s, err := p.setup(f)
	if err != nil {
		return nil, err
	}
	l := p.Limits.sandbox()
	lines := []string{
		"replay " + step.Subject + ", and supersede it if the new run is whole and unaffected",
		fmt.Sprintf("image %s, from %s", p.Image, s.Source),
		fmt.Sprintf("within %d MiB, %d processes, %g cores, %s and %d MiB of output", l.Memory>>20, l.Processes, l.CPU, l.Time, l.Output>>20),
	}
	if len(p.Endpoints) == 0 {
		lines = append(lines, "with no network")
	}
	for _, endpoint := range p.Endpoints {
		port, target, _ := strings.Cut(endpoint, "=")
		lines = append(lines, fmt.Sprintf("may reach %s, through a relay on its port %s", target, port))
	}
	for _, variable := range s.Env {
		if !strings.Contains(variable, "=") {
			variable += ", as set for whoever applies the plan"
		}
		lines = append(lines, "variable "+variable)
	}
	for _, in := range s.Inputs {
		state := "new or corrected"
		if in.Same != "" {
			state = "unchanged: " + in.Same
		}
		lines = append(lines, fmt.Sprintf("input %s, %d bytes, %s", filepath.Join(s.Dir, in.Path), in.Size, state))
	}
	return lines, nil
}
