package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/witness"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyadmin"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/trust"
)

func witnessCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "witness",
		Short: "Have the checkpoint cosigned and timestamped",
		Long: `Sends the head of the log to the configured witnesses and timestamp authorities,
and keeps what they sign. serve does this by itself. They get the log's name, size
and hash, and no receipt.

Exit status: 0 if the policy's quorum cosigned, or every witness if it has none, and
every authority stamped; 1 if a witness has seen another history; otherwise 2.`,
		Example: `  counterfoil witness add 'witness.example.org+1a2b3c4d+BK...'
  counterfoil witness --witness https://witness.example.org`,
		Args: takes(0, 0, "no arguments, or one of: list, add, add-authority, remove, quorum"),
		RunE: e.action(func(ctx context.Context, _ []string) error {
			if !e.app.Config.Witness.Enabled() {
				return errors.New("there is nowhere to send the checkpoint; set witness.urls or witness.timestamp_urls, as docs/guides/witnesses.md says")
			}
			round, err := e.submitCheckpoint(ctx)
			if errors.Is(err, ledger.ErrEmpty) {
				return e.refuse(err)
			}
			if err != nil {
				return err
			}
			return printRound(e, round)
		}),
	}
	settingFlags(cmd.Flags(), "witness", "timestamp-authority")
	cmd.AddCommand(witnessListCommand(e), witnessAddCommand(e), witnessAddAuthorityCommand(e), witnessRemoveCommand(e), witnessQuorumCommand(e))
	return cmd
}

func (e *env) submitCheckpoint(ctx context.Context) (*witness.Round, error) {
	client, err := e.app.Witnesses(ctx)
	if err != nil {
		return nil, err
	}
	return client.Submit(ctx)
}

func printRound(e *env, round *witness.Round) error {
	for _, answer := range round.Answers {
		result := answerResult(answer)
		if !e.json {
			e.printf("%-8s  %s: %s", result, safe(answer.URL), describeAnswer(answer))
			continue
		}
		err := e.printJSON(struct {
			witness.Answer
			Result string `json:"result"`
		}{answer, result})
		if err != nil {
			return err
		}
	}
	if round.Quorum > 0 {
		e.notef("The checkpoint of size %d has %d of the %d cosignatures that the policy demands.", round.Checkpoint.Size, len(round.Witnesses), round.Quorum)
	}
	switch {
	case round.HasConflict():
		e.notef("%s", conflictAdvice)
		return answerNo
	case !round.Succeeded():
		return couldNotTell
	}
	return nil
}

const conflictAdvice = "Either this ledger was rolled back, or someone else signs with its log key. See Conflicts in docs/guides/witnesses.md."

func answerResult(a witness.Answer) string {
	switch {
	case a.Conflict != "":
		return "conflict"
	case a.Failure != "":
		return "failed"
	case a.Kind == witness.KindTimestamp:
		return "stamped"
	}
	return "cosigned"
}

func describeAnswer(a witness.Answer) string {
	return safe(cmp.Or(a.Conflict, a.Failure, fmt.Sprintf("the checkpoint of size %d", a.Size)))
}

func witnessListCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the policy's witnesses and authorities, and the log key that they need",
		Args:  noArguments,
		RunE: e.action(func(context.Context, []string) error {
			policy, err := e.homePolicy()
			if err != nil {
				return err
			}
			return printWitnesses(e, policy)
		}),
	}
}

func printWitnesses(e *env, policy *trust.Policy) error {
	logKeys, witnesses, authorities := []string{}, []string{}, []string{}
	for _, log := range policy.Logs {
		if log.Status != trust.StatusRevoked {
			logKeys = append(logKeys, log.Key)
		}
	}
	for _, w := range policy.Witnesses {
		witnesses = append(witnesses, w.Key)
	}
	for _, authority := range policy.TimestampAuthorities {
		authorities = append(authorities, authority.Name)
	}
	if keyadmin.IsQuorumWeak(policy) {
		e.notef("Warning: %s.", weakQuorum(policy))
	}
	if e.json {
		return e.printJSON(map[string]any{"log_keys": logKeys, "witnesses": witnesses, "min_witnesses": policy.MinWitnesses, "timestamp_authorities": authorities})
	}
	printEach := func(label string, values []string) {
		for _, value := range values {
			e.printf("%-10s  %s", label, safe(value))
		}
	}
	printEach("Log key", logKeys)
	printEach("Witness", witnesses)
	printEach("Authority", authorities)
	e.printf("%-10s  %d of %d", "Quorum", policy.MinWitnesses, len(keyadmin.WitnessNames(policy)))
	return nil
}

func weakQuorum(policy *trust.Policy) string {
	return fmt.Sprintf("two different histories could each get %d of the %d witnesses; raise the quorum with counterfoil witness quorum",
		policy.MinWitnesses, len(keyadmin.WitnessNames(policy)))
}

// editingWitnesses is editingKeys for work that may pin the log, and prints the result.
func (e *env) editingWitnesses(work func(context.Context, *keyadmin.Admin, *ledger.Ledger, []string) error) func(*cobra.Command, []string) error {
	return e.editingKeys(func(ctx context.Context, admin *keyadmin.Admin, args []string) error {
		l, err := e.app.Ledger(ctx)
		if err != nil {
			return err
		}
		if err := work(ctx, admin, l, args); err != nil {
			return err
		}
		return printWitnesses(e, admin.Policy)
	})
}

func witnessAddCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "add KEY",
		Short: "Accept a witness's key in the policy",
		Long:  "Adds a witness's verifier key, name+hash+base64, to the policy. Its URL goes in the\nsetting witness.urls, and its operator needs the log key that this prints.",
		Args:  takes(1, 1, "one witness's key"),
		RunE: e.editingWitnesses(func(ctx context.Context, admin *keyadmin.Admin, l *ledger.Ledger, args []string) error {
			return admin.AddWitness(ctx, l, args[0])
		}),
	}
}

func witnessAddAuthorityCommand(e *env) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "add-authority FILE --name NAME",
		Short: "Accept a timestamp authority's certificates in the policy",
		Long: `Adds a timestamp authority to the policy. FILE has its root certificate and any below
it, in PEM or DER. Its URL goes in the setting witness.timestamp_urls.`,
		Args: takes(1, 1, "one file of certificates"),
		RunE: e.editingWitnesses(func(ctx context.Context, admin *keyadmin.Admin, l *ledger.Ledger, args []string) error {
			file, err := e.readSmallInput(args[0], 1<<20, "a chain of certificates")
			if err != nil {
				return err
			}
			return admin.AddAuthority(ctx, l, name, file)
		}),
	}
	cmd.Flags().StringVar(&name, "name", "", "the `name` under which verifiers report its stamps")
	return cmd
}

func witnessRemoveCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Drop a witness or a timestamp authority from the policy",
		Long:  "Drops a witness or an authority. What it has signed then dates nothing, so keep one\nthat has merely closed down in the policy, and take only its URL out of the settings.",
		Args:  takes(1, 1, "one name; see counterfoil witness list"),
		RunE: e.editingWitnesses(func(_ context.Context, admin *keyadmin.Admin, _ *ledger.Ledger, args []string) error {
			return admin.RemoveSource(args[0])
		}),
	}
}

func witnessQuorumCommand(e *env) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "quorum N",
		Short: "Set how many witnesses must have cosigned a bundle's checkpoint",
		Args:  takes(1, 1, "the number of witnesses"),
		RunE: e.editingWitnesses(func(_ context.Context, admin *keyadmin.Admin, _ *ledger.Ledger, args []string) error {
			n, err := strconv.Atoi(args[0])
			if err != nil {
				return fmt.Errorf("the quorum is a number, and not %.40q", args[0])
			}
			return admin.SetQuorum(n, force)
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "accept a quorum of half the witnesses or fewer")
	return cmd
}
