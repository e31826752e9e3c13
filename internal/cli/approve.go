package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/guard/action"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

func approveCommand(e *env) *cobra.Command { return decisionCommand(e, false) }
func rejectCommand(e *env) *cobra.Command  { return decisionCommand(e, true) }

type decisionOptions struct {
	terms                   plan.Terms
	key, out, from, opening string
}

func decisionCommand(e *env, reject bool) *cobra.Command {
	options := decisionOptions{terms: plan.Terms{Reject: reject, Lifetime: 24 * time.Hour}}
	verb, short := "approve", "Sign an approval of a plan"
	if reject {
		verb, short = "reject", "Sign a rejection of a plan, which ends it"
	}
	cmd := &cobra.Command{
		Use:   verb + " PLAN --key FILE",
		Short: short,
		Long: short + `, with a key that has the role approver.

PLAN is an id, or a file that "plans --out" wrote. With a file, nothing but the key
is needed: --out writes the signed decision, and back at the ledger --from enters it.`,
		Example: "  counterfoil " + verb + " 3fa9 --key approver.pem\n  counterfoil " + verb +
			" plan.json --key approver.pem --out decision.json\n  counterfoil " + verb + " 3fa9 --from decision.json",
		Args: takes(1, 1, "the id or file of one plan"),
		RunE: e.action(func(ctx context.Context, args []string) error { return e.refused(decide(ctx, e, args[0], options)) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&options.key, "key", os.Getenv("COUNTERFOIL_APPROVER_KEY"), "`file` with the approver's private key")
	flags.StringVarP(&options.out, "out", "o", "", "write the signed decision to a `file`, and not to the ledger")
	flags.StringVar(&options.from, "from", "", "enter the decision in a `file` that was signed elsewhere")
	flags.StringVar(&options.terms.Reason, "reason", "", "`text` that the decision commits to, and that other reviewers can read")
	flags.StringVar(&options.opening, "opening", "", "`file` for the proof of the reason (default ID.opening.json); with --from, the proof to enter")
	if !reject {
		flags.IntSliceVar(&options.terms.Steps, "step", nil, "approve only the steps with these `numbers`")
		flags.DurationVar(&options.terms.Lifetime, "expires", options.terms.Lifetime, "how long the approval holds")
		flags.BoolVar(&options.terms.AcceptHazards, "allow-effects", false, "approve steps that may repeat irreversible or unknown effects")
	}
	return cmd
}

// readPlanFile returns nil if the argument is an id and not a file.
func readPlanFile(arg string) (*plan.File, error) {
	if info, err := os.Stat(arg); (err != nil || info.IsDir()) && !strings.ContainsAny(arg, `./\`) {
		return nil, nil //nolint:nilerr // Then it can only be an id.
	}
	data, err := os.ReadFile(arg)
	if err != nil {
		return nil, err
	}
	file, err := plan.ParseFile(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", arg, err)
	}
	return file, nil
}

func decide(ctx context.Context, e *env, arg string, options decisionOptions) error {
	file, err := readPlanFile(arg)
	if err != nil {
		return err
	}
	var service *plan.Service
	if file == nil || options.out == "" {
		if !e.app.Config.Exists() {
			return fmt.Errorf("there is no home in %s; away from the ledger, give the plan's file and --out", e.app.Config.Dir)
		}
		if service, err = e.app.Plans(ctx, nil); err != nil {
			return err
		}
	}
	if file == nil {
		r, err := service.Find(ctx, arg)
		if err != nil {
			return err
		}
		file, arg = r.File, r.ID
	} else {
		arg = file.Plan.ID()
	}
	var signed []byte
	var reason *receipt.Opening
	if options.from != "" {
		signed, reason, err = readDecision(options)
	} else {
		signed, reason, err = sign(e, file, options)
	}
	if err != nil {
		return err
	}
	if options.out != "" {
		if err := atomicfile.Write(options.out, append(indented(signed), '\n'), 0o644); err != nil {
			return err
		}
		e.notef("Signed. At the ledger: counterfoil approve %s --from %s", shortID(arg), options.out)
		return nil
	}
	return enterDecision(ctx, e, service, arg, signed, reason)
}

// readDecision reads one that was signed elsewhere, and its reason if --opening names that.
func readDecision(options decisionOptions) ([]byte, *receipt.Opening, error) {
	signed, err := os.ReadFile(options.from)
	if err != nil || options.opening == "" {
		return signed, nil, err
	}
	proof, err := os.ReadFile(options.opening)
	if err != nil {
		return nil, nil, err
	}
	reason, err := receipt.ParseOpening(proof)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", options.opening, err)
	}
	return signed, reason, nil
}

// sign shows the plan, and signs nothing that it cannot show.
func sign(e *env, file *plan.File, options decisionOptions) ([]byte, *receipt.Opening, error) {
	if options.key == "" {
		return nil, nil, errors.New("name the approver's private key with --key; counterfoil key add --help shows how to make one")
	}
	signer, err := keyfile.ReadSigner(options.key)
	if err != nil {
		return nil, nil, err
	}
	shown, err := newPlanJSON(&plan.Record{File: file}, nil)
	if err != nil {
		return nil, nil, err
	}
	if !e.json {
		e.notef("%s", shown.text())
	}
	if policy, err := e.app.Config.ReadPolicy(); err == nil {
		if key, _ := trust.KeyOf(signer); policy.Signer(key) != nil {
			options.terms.Approver = policy.Signer(key).Name
		}
	}
	decision, opening, err := plan.Decide(&file.Plan, options.terms, signer, time.Now())
	if err != nil {
		return nil, nil, err
	}
	if opening == nil {
		return decision.Bytes(), opening, nil
	}
	proof, err := opening.Marshal()
	if err != nil {
		return nil, nil, err
	}
	path := cmp.Or(options.opening, shortID(decision.ID())+".opening.json")
	if err := atomicfile.Write(path, append(proof, '\n'), 0o600); err != nil {
		return nil, nil, err
	}
	e.notef("The decision only commits to the reason. Keep %s, which proves it.", path)
	return decision.Bytes(), opening, nil
}

func enterDecision(ctx context.Context, e *env, service *plan.Service, id string, signed []byte, reason *receipt.Opening) error {
	r, err := service.AdmitWithReason(ctx, id, signed, reason)
	if err != nil {
		return err
	}
	if r.Plan.Kind == schemagate.Kind {
		e.mirrorReviews(ctx)
	}
	if e.json {
		return e.printPlan(r, nil)
	}
	e.printf("%s: %s", r.State, r.ID)
	switch {
	case r.State == plan.Rejected:
	case r.State != plan.Approved:
		e.notef("Not ready: %s", safe(r.Obstacle.Error()))
	case r.Plan.Kind == schemagate.Kind && r.Plan.Justify:
		// Only an override asks for a reason, and its approval is all that the gate needs.
		e.notef("Next: run the same counterfoil gate sql again")
	case r.Plan.Kind == action.Kind:
		e.notef("Next: the agent asks again, and makes the call itself")
	default:
		e.notef("Next: counterfoil apply %s", shortID(r.ID))
	}
	return nil
}
