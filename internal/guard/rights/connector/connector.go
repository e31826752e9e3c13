// Package connector does to real things what a rights plan decided, and looks at
// them afterwards. A connector keeps no state: what it needs to resume or to undo
// goes through a [Run].
package connector

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// The actions that the built-in connectors know.
const (
	Freeze     = "freeze"
	Quarantine = "quarantine"
	Purge      = "purge"
)

// requestTimeout bounds one look at an artifact.
const requestTimeout = 30 * time.Second

// A Connector does one action to one thing. Apply and Undo can be repeated, at
// any point of an earlier attempt.
type Connector interface {
	// Target names the thing and what is done to it. Connectors with one target
	// share what they save.
	Target() string
	// Describe says what Apply and Undo do, from the binding alone. Undo is empty
	// for an action that cannot be undone.
	Describe() (apply, undo string)
	// Preview reads the thing, and says what Apply would find.
	Preview(ctx context.Context, run *Run) (string, error)
	Apply(ctx context.Context, run *Run) (changed bool, err error)
	// Probe passes only if it saw the action's effect on the thing itself.
	Probe(ctx context.Context, run *Run) Probe
	Undo(ctx context.Context, run *Run) (changed bool, err error)
	// ProbeRestored passes only if it saw the thing serve again.
	ProbeRestored(ctx context.Context, run *Run) Probe
}

// A Probe is what one look showed. It goes into receipts, so it holds no path,
// URL, row or output.
type Probe struct {
	Connector string `json:"connector"`
	Passed    bool   `json:"passed"`
	Observed  string `json:"observed"`
	// Cause is why the look itself failed. It is for the operator, and is not stored.
	Cause error `json:"-"`
}

func passed(connector, format string, args ...any) Probe {
	return Probe{Connector: connector, Passed: true, Observed: fmt.Sprintf(format, args...)}
}

func failed(connector, format string, args ...any) Probe {
	return Probe{Connector: connector, Observed: fmt.Sprintf(format, args...)}
}

func blind(connector string, cause error) Probe {
	return Probe{Connector: connector, Observed: "could not look", Cause: cause}
}

// A Task is what a team's job is told.
type Task struct {
	Asset       string `json:"asset"`
	Action      string `json:"action"`
	Event       string `json:"event_id"`
	Source      string `json:"source_urn"`
	Replacement string `json:"replacement_source_urn,omitempty"`
	// Key is the same for every attempt at one step.
	Key string `json:"idempotency_key"`
}

// A Run is one use of a connector.
type Run struct {
	Task
	// Dir is where commands run, and what relative paths start from.
	Dir string
	// Output, unless it is nil, gets what commands print.
	Output io.Writer
	// Done is set if this action on this target has been applied before.
	Done bool
	// Saved is what Save was last given for the target. Save makes it durable.
	Saved []byte
	Save  func([]byte) error
	Post  Poster
}

// A Poster sends a signed message to a webhook.
type Poster func(ctx context.Context, url string, secret func() (string, error), id string, body []byte) error

func (r *Run) path(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.Dir, path)
}

func (r *Run) secret(file string) (string, error) { return textfile.Secret("", r.path(file)) }

func (r *Run) load(value any) error {
	if len(r.Saved) > 0 && json.Unmarshal(r.Saved, value) != nil {
		return fmt.Errorf("what the ledger saved about %s is damaged; restore it from a backup", r.Asset)
	}
	return nil
}

func (r *Run) store(value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := r.Save(data); err != nil {
		return err
	}
	r.Saved = data
	return nil
}

// For returns the connectors that do an action: the team's job if there is one,
// and otherwise each built-in one that can. None means a manual task.
func For(b Binding, action string) (all []Connector) {
	if own := b.Jobs[action]; own != nil {
		return []Connector{job{own, action}}
	}
	withholds := action == Freeze || action == Quarantine
	if b.HTTP != nil && withholds {
		all = append(all, service{b.HTTP})
	}
	switch {
	case b.Postgres == nil:
	case withholds && len(b.Postgres.Roles) > 0:
		all = append(all, grants{table{b.Postgres}})
	case action == Purge:
		all = append(all, rows{table{b.Postgres}})
	}
	switch {
	case b.Files == nil:
	case action == Quarantine:
		all = append(all, move{tree{b.Files}})
	case action == Purge:
		all = append(all, removal{tree{b.Files}})
	}
	return all
}

// Kinds are the names that connectors have in probes. Unlike a target, a kind holds no
// path or URL, and so can go into a receipt.
var Kinds = []string{HTTPTarget, postgresConnector, filesConnector, jobConnector}

// KindOf returns the kind of the connectors that have a target.
func KindOf(target string) string {
	if kind, _, _ := strings.Cut(target, " "); kind != HTTPTarget {
		return kind
	}
	return target
}

// TargetOf returns the target of a kind of connector for an action, where that needs no
// binding. Otherwise it returns the kind itself, which no connector can undo.
func TargetOf(kind, action string) string {
	if kind == jobConnector {
		return job{action: action}.Target()
	}
	return kind
}

// Works probes an asset that is still allowed, in each way that its binding gives.
func Works(ctx context.Context, b Binding, run *Run) (probes []Probe) {
	if b.HTTP != nil {
		probes = append(probes, service{b.HTTP}.ProbeRestored(ctx, run))
	}
	if b.Postgres != nil {
		probes = append(probes, table{b.Postgres}.ProbeRestored(ctx, run))
	}
	if b.Files != nil {
		probes = append(probes, tree{b.Files}.ProbeRestored(ctx, run))
	}
	if b.Works != nil {
		probes = append(probes, check(ctx, b.Works, run, defaultTimeout))
	}
	return probes
}

// permanent gives an irreversible connector its Undo.
func permanent(what string) (bool, error) { return false, fmt.Errorf("%s cannot be undone", what) }
