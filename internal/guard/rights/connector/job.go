package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
)

const (
	jobConnector   = "job"
	defaultTimeout = 10 * time.Minute
)

type job struct {
	*Job
	action string
}

func (j job) Target() string { return jobConnector + " " + j.action }

func (j job) Describe() (apply, undo string) {
	if j.Job.Undo != nil {
		undo = describeJob(j.Job.Undo)
	}
	return describeJob(j.Job), undo
}

func describeJob(j *Job) string {
	start := fmt.Sprintf("run %q", j.Command)
	probe := fmt.Sprintf("%q", j.Probe.Command)
	if j.Webhook != "" {
		start = "post to " + j.Webhook
	}
	return start + ", and probe with " + cmp.Or(j.Probe.URL, probe)
}

// Preview starts nothing of the team's, not even the probe.
func (j job) Preview(_ context.Context, run *Run) (string, error) {
	for _, command := range [][]string{j.Command, j.Job.Probe.Command} {
		if len(command) > 0 {
			if _, err := exec.LookPath(program(command, run)); err != nil {
				return "", err
			}
		}
	}
	_, err := run.secret(j.SecretFile)
	return "the job can be started", err
}

func (j job) Apply(ctx context.Context, run *Run) (bool, error) {
	if run.Done && j.Probe(ctx, run).Passed {
		return false, nil
	}
	return true, start(ctx, j.Job, run)
}

func (j job) Probe(ctx context.Context, run *Run) Probe {
	return check(ctx, j.Job.Probe, run, timeout(j.Job))
}

func (j job) Undo(ctx context.Context, run *Run) (bool, error) {
	if j.Job.Undo == nil {
		return permanent("a job with no undo")
	}
	return true, start(ctx, j.Job.Undo, run)
}

func (j job) ProbeRestored(ctx context.Context, run *Run) Probe {
	if j.Job.Undo == nil {
		return failed(jobConnector, "the job has no undo")
	}
	return check(ctx, j.Job.Undo.Probe, run, timeout(j.Job.Undo))
}

func timeout(j *Job) time.Duration { return cmp.Or(j.Timeout, defaultTimeout) }

// start returns when a command has ended. A webhook only begins its job, so then
// it waits for the probe, and leaves it to the caller's own to report a failure.
func start(ctx context.Context, j *Job, run *Run) error {
	if j.Webhook == "" {
		return execute(ctx, j.Command, run, timeout(j))
	}

	body, err := json.Marshal(run.Task)
	if err != nil {
		return err
	}
	if err := run.Post(ctx, j.Webhook, func() (string, error) { return run.secret(j.SecretFile) }, run.Key, body); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, timeout(j))
	defer cancel()
	backoff := retry.Backoff{First: 100 * time.Millisecond, Longest: 15 * time.Second}
	for failures := 1; !check(waiting, j.Probe, run, timeout(j)).Passed && retry.After(waiting, backoff.Delay(failures, nil)); {
		failures++
	}
	return ctx.Err()
}

func check(ctx context.Context, c *Check, run *Run, limit time.Duration) Probe {
	if c.URL != "" {
		// 202 is how a job says that it has not finished.
		return expectStatus(ctx, jobConnector, c.URL, c.TokenFile, run, func(status int) bool {
			return status == http.StatusOK || status == http.StatusNoContent
		})
	}
	err := execute(ctx, c.Command, run, limit)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return failed(jobConnector, "the probe exited with %d", exit.ExitCode())
	} else if err != nil {
		return blind(jobConnector, err)
	}
	return passed(jobConnector, "the probe exited with 0")
}

// program finds a bare name on the PATH, and any other from the run's folder.
func program(command []string, run *Run) string {
	if strings.ContainsAny(command[0], `/\`) {
		return run.path(command[0])
	}
	return command[0]
}

func execute(ctx context.Context, command []string, run *Run, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, program(command, run), command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = run.Dir, run.Output, run.Output, 5*time.Second
	// A job has no business with our ledger or DataHub's token.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "COUNTERFOIL_") || strings.HasPrefix(variable, "DATAHUB_GMS_TOKEN=")
	})
	cmd.Env = append(cmd.Env, "RIGHTS_ASSET="+run.Asset, "RIGHTS_ACTION="+run.Action, "RIGHTS_EVENT_ID="+run.Event,
		"RIGHTS_SOURCE_URN="+run.Source, "RIGHTS_REPLACEMENT_SOURCE_URN="+run.Replacement, "RIGHTS_IDEMPOTENCY_KEY="+run.Key)
	switch err := cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%s did not end within %s; raise the job's timeout", command[0], limit)
	default:
		return fmt.Errorf("%s: %w; apply --show-output shows what it prints", command[0], err)
	}
}
