package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/sources"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

func applyChangesCommand(e *env) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "apply FILE...",
		Short: "Store what dbt, OpenLineage or DataHub has reported, and run its campaigns",
		Long: `Reads dbt's run_results.json or sources.json, with manifest.json beside it, OpenLineage
events, or DataHub's MetadataChangeLog events. Events can also come from standard input,
for -. It stores the changes, rebuilds and lineage that are new, and runs their
campaigns. An event of DataHub's that cannot be read is kept, shown and skipped.` + changesExitStatus,
		Args: takes(1, -1, "a file of dbt's results or of events, or - for standard input"),
		RunE: e.action(func(ctx context.Context, paths []string) error {
			if err := e.keepLineage(ctx, dryRun); err != nil {
				return err
			}
			all, err := e.readReports(ctx, paths, dryRun)
			if err != nil {
				return err
			}
			e.notef("Read %s.", count(all.Events, "event"))
			if all.Warnings > 0 {
				e.notef("%s only warned, which is no failure. Give a test the severity error if decisions rest on it.", count(all.Warnings, "check"))
			}
			err = e.deliver(ctx, feed.File, all, dryRun)
			if len(all.Unreadable) == 0 || err != nil && !errors.As(err, new(exitStatus)) {
				return err
			}
			if !dryRun {
				e.notef("Kept %s that cannot be read; see counterfoil changes unreadable.", count(len(all.Unreadable), "event"))
			}
			// An event that could not be read may have been a change.
			return cmp.Or(err, error(couldNotTell))
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, dryRunUsage)
	return cmd
}

// readReports reads all of the files before it stores anything.
func (e *env) readReports(ctx context.Context, paths []string, dryRun bool) (*feed.Delivery, error) {
	pipelines, err := e.app.Pipelines()
	if err != nil {
		return nil, err
	}
	all, lineage := new(feed.Delivery), pipelines.NewEvents()
	for _, path := range paths {
		d, err := readReport(e.stdin, path, pipelines, lineage)
		if err != nil {
			return nil, err
		}
		for _, event := range d.Unreadable[:min(len(d.Unreadable), 10)] {
			e.notef("%s: skipped %s", path, safe(event.Reason))
		}
		all.Join(d)
	}
	d, err := lineage.Delivery(nil)
	if err != nil {
		return nil, err
	}
	if lineage.Len() > 0 && !dryRun {
		store, err := e.app.Feeds(ctx)
		if err != nil {
			return nil, err
		}
		if d, err = store.JoinRuns(ctx, lineage); err != nil {
			return nil, err
		}
	}
	all.Join(d)
	return all, nil
}

// readReport adds OpenLineage events to lineage, since one run can be in several files.
func readReport(stdin io.Reader, path string, pipelines sources.Pipelines, lineage sources.Events) (*feed.Delivery, error) {
	// Whatever is wrong with a file of another kind, the reader of DataHub's events says it.
	switch kind, _ := sources.KindOf(path); kind {
	case sources.DbtResults:
		return pipelines.DbtResults(path)
	case sources.OpenLineage:
		return new(feed.Delivery), lineage.AddValue(path)
	case sources.DbtManifest:
		return nil, fmt.Errorf("%s is a catalog; give run_results.json or sources.json, or compare two catalogs with changes diff", path)
	}
	data, err := readAll(stdin, path)
	if err != nil {
		return nil, err
	}
	d := new(feed.Delivery)
	switch kind, _ := sources.KindOfText(data); kind {
	case sources.DbtResults:
		err = errors.New("dbt's results need the manifest.json beside them; name the file in the target folder")
	case sources.OpenLineage:
		err = lineage.Add(data)
	default:
		d, err = events.ReadFile(bytes.NewReader(data))
	}
	if errors.Is(err, events.ErrNoEvents) {
		err = fmt.Errorf("%w; or give OpenLineage events, or dbt's run_results.json or sources.json", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return d, nil
}

func readAll(stdin io.Reader, path string) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(stdin)
	}
	if sources.Name(path) != path {
		return nil, fmt.Errorf("%s is no file; to follow a database, give it to counterfoil serve with --catalog", sources.Name(path))
	}
	return os.ReadFile(path)
}
