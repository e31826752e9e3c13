package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/counterfoil-dev/counterfoil/internal/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/status"
)

// A selection is the flags that choose receipts.
type selection struct {
	filter      ledger.Filter
	trace, ref  string
	from, until moment
}

func (s *selection) register(flags *pflag.FlagSet) {
	flags.StringVar(&s.filter.Agent, "agent", "", "only runs of the agent or sub-agent with this `name`")
	flags.StringVar(&s.filter.Asset, "asset", "", "only receipts that depend on this `URN`")
	flags.StringVar(&s.filter.Table, "table", "", "only receipts that depend on a table whose `name` ends so")
	flags.StringVar(&s.filter.Kind, "kind", "", "only receipts of this `kind`, such as run")
	flags.StringVar(&s.filter.Gap, "gap", "", "only receipts with the gap that has this `code`")
	flags.StringVar(&s.trace, "trace", "", "only runs in the trace with this `id`")
	flags.StringVar(&s.ref, "ref", "", "only runs that the application gave this `key` as dbom.ref")
	flags.Var(&s.from, "from", "only receipts that started at or after a date, a time or an age such as 7d")
	flags.Var(&s.until, "until", "only receipts that started before a date, a time or an age")
}

func (s *selection) resolve(e *env) (ledger.Filter, error) {
	filter := s.filter
	filter.From, filter.Until = s.from.Time, s.until.Time
	if s.trace != "" {
		trace, err := status.ParseTraceID(s.trace)
		if err != nil {
			return filter, fmt.Errorf("--trace: %w", err)
		}
		filter.Trace = &trace
	}
	if s.ref != "" {
		key, err := e.app.Config.ReadCommitmentKey()
		if err != nil {
			return filter, err
		}
		filter.Ref = key.Ref(s.ref)
	}
	return filter, nil
}

const defaultPage = 50

func listCommand(e *env) *cobra.Command {
	var chosen selection
	var before string
	var limit int
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Find receipts, the newest first",
		Example: "  counterfoil list --table commerce.orders --from 7d",
		Args:    noArguments,
	}
	cmd.RunE = e.action(func(ctx context.Context, _ []string) error {
		l, err := e.app.Ledger(ctx)
		if err != nil {
			return err
		}
		filter, err := chosen.resolve(e)
		if err != nil {
			return err
		}
		if before != "" {
			record, err := l.Find(ctx, before)
			if err != nil {
				return err
			}
			filter.BeforeSeq = &record.Seq
		}
		if !cmd.Flags().Changed("limit") && !e.json {
			limit = defaultPage
		}
		return list(ctx, e, l, filter, limit)
	})
	chosen.register(cmd.Flags())
	cmd.Flags().IntVarP(&limit, "limit", "n", 0, "the most receipts to list, or 0 for all (default 50, and all with --json)")
	cmd.Flags().StringVar(&before, "before", "", "continue after the receipt with this `id`")
	return cmd
}

func list(ctx context.Context, e *env, l *ledger.Ledger, filter ledger.Filter, limit int) error {
	if filter.Newest = true; limit > 0 {
		filter.Limit = limit + 1 // The extra one shows whether there is another page.
	}
	var page []*ledger.Record
	listed, last := 0, ""
	flush := func() error {
		summaries, err := status.Summarize(ctx, l, page)
		if err == nil {
			err = printSummaries(e, summaries, listed == len(page))
		}
		page = page[:0]
		return err
	}
	for record, err := range l.Records(ctx, filter) {
		if err != nil {
			return err
		}
		if limit > 0 && listed == limit {
			defer e.notef("There are more: add --before %s", shortID(last))
			break
		}
		if page, listed, last = append(page, record), listed+1, record.ID; len(page) == 256 {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if listed == 0 {
		e.notef("No receipt matches. Receipts come from counterfoil compile and counterfoil serve.")
		return nil
	}
	return flush()
}

func printSummaries(e *env, summaries []status.Summary, heading bool) error {
	table := tabwriter.NewWriter(e.stdout, 0, 0, 2, ' ', 0)
	if heading && !e.json {
		fmt.Fprintln(table, "ID\tSTARTED\tKIND\tAGENT\tSTATUS\tGAPS")
	}
	for _, s := range summaries {
		if e.json {
			if err := e.printJSON(s); err != nil {
				return err
			}
			continue
		}
		if s.AmendedBy != nil {
			s.Status = "amended"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", shortID(s.ID), formatTime(s.Started), safe(s.Kind),
			safe(cmp.Or(s.Agent, "-")), safe(cmp.Or(s.Status, "-")), safe(cmp.Or(strings.Join(s.Gaps, ","), "-")))
	}
	return table.Flush()
}
