package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A selection is the flags that choose receipts.
type selection struct {
	search      query.Search
	from, until moment
}

func (s *selection) register(flags *pflag.FlagSet) {
	flags.StringVar(&s.search.Agent, "agent", "", "only runs of the agent or sub-agent with this `name`")
	flags.StringVar(&s.search.Asset, "asset", "", "only receipts that depend on the asset with this `name` or URN")
	flags.StringVar(&s.search.Table, "table", "", "only receipts that depend on a table whose `name` ends so")
	flags.StringVar(&s.search.Column, "column", "", "only runs that read a column with this `name`")
	flags.StringVar(&s.search.Model, "model", "", "only runs that called the model with this `name`")
	flags.StringVar(&s.search.Prompt, "prompt", "", "only runs that used the prompt `name@version`; either side can be left out")
	flags.StringVar(&s.search.Tool, "tool", "", "only runs that called the tool with this `name`")
	flags.StringVar(&s.search.Effect, "effect", "", "only runs that called a tool with this `effect`: read, reversible, irreversible or unknown")
	flags.StringVar(&s.search.Document, "document", "", "only runs that retrieved the document with this `id` or source")
	flags.StringVar(&s.search.Conversation, "conversation", "", "only runs in the conversation with this `id`")
	flags.StringVar(&s.search.Kind, "kind", "", "only receipts of this `kind`, such as run")
	flags.StringVar(&s.search.Gap, "gap", "", "only receipts with the gap that has this `code`")
	flags.StringVar(&s.search.Trace, "trace", "", "only runs in the trace with this `id`")
	flags.StringVar(&s.search.Ref, "ref", "", "only runs that the application gave this `key` as dbom.ref")
	flags.Var((*personID)(&s.search.Subject), "subject", "only runs made on behalf of the person with this `id`: user.id, enduser.id or dbom.subject")
	flags.StringVar((*string)(&s.search.State), "state", "", "only runs in this `state`: stale, at-risk, unknown, superseded or unaffected")
	flags.Var(&s.from, "from", "only receipts that started at or after a date, a time or an age such as 7d")
	flags.Var(&s.until, "until", "only receipts that started before a date, a time or an age")
}

// A personID refuses to be empty, which would select everyone's runs.
type personID string

func (p *personID) Type() string   { return "string" }
func (p *personID) String() string { return string(*p) }

func (p *personID) Set(id string) error {
	if id == "" {
		return errors.New("give the id of a person")
	}
	*p = personID(id)
	return nil
}

// resolve gives the filter for all the flags but --state, which follows from campaigns.
func (s *selection) resolve(ctx context.Context, e *env) (ledger.Filter, error) {
	s.search.From, s.search.Until = s.from.Time, s.until.Time
	service, err := e.queryAbout(ctx, s.search.Asset)
	if err != nil {
		return ledger.Filter{}, err
	}
	return service.Filter(ctx, s.search)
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
		service, err := e.app.LedgerQuery(ctx)
		if err != nil {
			return err
		}
		filter, err := chosen.resolve(ctx, e)
		if err != nil {
			return err
		}
		filter.Limit = limit
		if !cmd.Flags().Changed("limit") && !e.json {
			filter.Limit = defaultPage
		}
		return list(ctx, e, service, filter, chosen.search.State, before)
	})
	chosen.register(cmd.Flags())
	cmd.Flags().IntVarP(&limit, "limit", "n", 0, "the most receipts to list, or 0 for all (default 50, and all with --json)")
	cmd.Flags().StringVar(&before, "before", "", "continue after the receipt with this `id`")
	return cmd
}

func list(ctx context.Context, e *env, service *query.Service, filter ledger.Filter, state materiality.State, before string) error {
	rows := e.listing("ID", "STARTED", "KIND", "AGENT", "STATUS", "GAPS", "LABEL")
	last := ""
	more, err := service.EachReceipt(ctx, filter, state, before, func(s status.Summary) error {
		outcome := cmp.Or(s.Status, "-")
		last = shortID(s.ID)
		if s.AmendedBy != nil {
			outcome = "amended"
		}
		return rows.add(s, last, formatTime(s.Started), safe(s.Kind), safe(cmp.Or(s.Agent, "-")), safe(outcome), safe(cmp.Or(strings.Join(s.Gaps, ","), "-")), safe(cmp.Or(s.Label, "-")))
	})
	if err = cmp.Or(err, rows.table.Flush()); err != nil {
		return err
	}
	if last == "" {
		e.notef("No receipt matches. Receipts come from counterfoil compile and counterfoil serve.")
	} else if more {
		e.notef("There are more: add --before %s", last)
	}
	return nil
}

// A listing is a table, or with --json an object a line. Its table must be flushed.
type listing struct {
	e       *env
	table   *tabwriter.Writer
	heading []string
	rows    int
}

func (e *env) listing(heading ...string) *listing {
	return &listing{e: e, table: tabwriter.NewWriter(e.stdout, 0, 0, 2, ' ', 0), heading: heading}
}

func (l *listing) add(value any, cells ...string) error {
	// Columns line up within so many rows, so that a long list streams.
	const stretch = 256
	if l.e.json {
		return l.e.printJSON(value)
	}
	if l.rows == 0 {
		fmt.Fprintln(l.table, strings.Join(l.heading, "\t"))
	}
	fmt.Fprintln(l.table, strings.Join(cells, "\t"))
	l.rows++
	if l.rows%stretch == 0 {
		return l.table.Flush()
	}
	return nil
}
