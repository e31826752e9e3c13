package transfer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/retention"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// A Refusal says that a bundle was understood, and is not accepted.
type Refusal struct{ error }

// An Import is a bundle that has been verified. Its receipts wait in a
// temporary file, so a bad bundle never holds up the ledger's writers, and what
// is admitted is what was verified. It must be closed.
type Import struct {
	// Admissible receipts are whole, or are pruned and have their record of pruning in
	// the bundle. The Skipped ones lack items for no recorded reason.
	Admissible, Skipped int64

	origin string
	source *trust.Policy
	// latest has the last time that each issuer's receipts claim.
	latest map[string]time.Time
	// unexplained holds the receipts with no item shown that no record has named so far.
	unexplained map[string]claim
	// trimmed is a campaign's part that lacks items. Without it, the runs that it flags would pass for clean.
	trimmed string
	spool   *os.File
}

// A claim is who issued a receipt, and when it says that it ended.
type claim struct {
	issuer string
	ended  time.Time
}

// Verify reads a bundle, which must be valid under the policy of its source.
func Verify(ctx context.Context, bundle io.Reader, source *trust.Policy) (*Import, error) {
	spool, err := os.CreateTemp("", "counterfoil-import-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder with room for the bundle", err)
	}
	_ = os.Remove(spool.Name()) // Where this works, not even a crash leaves the file.
	im := &Import{source: source, latest: map[string]time.Time{}, unexplained: map[string]claim{}, spool: spool}
	if err := im.read(ctx, bundle); err != nil {
		im.Close()
		return nil, err
	}
	return im, nil
}

// Close removes the temporary file.
func (im *Import) Close() {
	im.spool.Close()
	os.Remove(im.spool.Name())
}

func (im *Import) read(ctx context.Context, bundle io.Reader) error {
	out := bufio.NewWriterSize(im.spool, 64<<10)
	var firstBad string
	result, err := verify.Bundle(ctx, bundle, im.source, verify.BundleOptions{}, func(e verify.Entry) error {
		switch r := e.InLog.Receipt; {
		case firstBad != "":
		case r == nil:
			firstBad = fmt.Sprintf("\nOn line %d, %v", e.Line, e.InLog.Err())
		case r.Shown() < r.Header().Size && r.Header().Kind == dbom.KindCampaign:
			im.trimmed = r.ID()
		case r.Shown() < r.Header().Size && (r.Shown() > 0 || retention.Check(r) != nil):
			im.Skipped++
		default:
			im.count(r)
			_, _ = out.Write(r.Bytes()) // The error sticks.
			return out.WriteByte('\n')
		}
		return nil
	})
	if err != nil {
		return err
	}
	if result.Verdict == verify.Valid && im.trimmed != "" {
		return Refusal{fmt.Errorf("the bundle withholds items of %s, a campaign that flags its runs, so they would lose their quarantine here; export it again with --all-findings", im.trimmed)}
	}
	if result.Verdict == verify.Valid {
		im.Skipped += int64(len(im.unexplained))
		im.origin = result.Checkpoint.Origin
		return out.Flush()
	}
	switch result.Reasons[0].Code {
	case "malformed-bundle":
		return fmt.Errorf("this is not a bundle: %s; import reads what counterfoil export writes", result.Reasons[0].Detail)
	case "unknown-log":
		return Refusal{errors.New("the bundle is untrusted: unknown-log: it comes from a log that the policy does not list; name its issuer's policy with --trust")}
	}
	return Refusal{fmt.Errorf("%w%s", result.Err(), firstBad)}
}

// count notes a receipt that is whole or shows no item. A record of pruning comes
// after the receipts that it names.
func (im *Import) count(r *receipt.Receipt) {
	admit := func(c claim) {
		im.Admissible++
		if !c.ended.Before(im.latest[c.issuer]) && !keyring.IsFarAhead(c.ended) {
			im.latest[c.issuer] = c.ended
		}
	}
	h := r.Header()
	if r.Shown() < h.Size {
		im.unexplained[r.ID()] = claim{h.Issuer, h.Ended}
		return
	}
	admit(claim{h.Issuer, h.Ended})
	for _, id := range retention.Named(r) {
		if pruned, ok := im.unexplained[id]; ok {
			delete(im.unexplained, id)
			admit(pruned)
		}
	}
}

// Adopt makes a policy accept the issuers of the bundle's receipts, and returns
// the entries that it added or changed. They are retired as of their last
// receipt, so that they cannot co-sign or approve anything here. A revoked key is
// never adopted, since its pin means nothing in another log.
func (im *Import) Adopt(policy *trust.Policy) (adopted []trust.Signer) {
	for _, signer := range im.source.Keys {
		latest, issued := im.latest[signer.Key.String()]
		if !issued || signer.Status == trust.StatusRevoked {
			continue
		}
		signer.Name, signer.Status = im.origin+"/"+signer.Name, trust.StatusRetired
		signer.LoggedThrough = nil // It is a place in the other log.
		signer.NotAfter = latest.Truncate(time.Second).Add(time.Second)
		switch ours := policy.Signer(signer.Key); {
		case ours == nil:
			policy.Keys = append(policy.Keys, signer)
			adopted = append(adopted, signer)
		case ours.Name == signer.Name && ours.Status == trust.StatusRetired && ours.NotAfter.Before(signer.NotAfter):
			ours.NotAfter = signer.NotAfter
			adopted = append(adopted, signer)
		}
	}
	return adopted
}

// A NotAccepted error says that the home's policy does not accept a receipt.
type NotAccepted struct{ error }

// Admit appends the receipts that the ledger lacks, all or none. The policy must
// accept each, as whoever verifies this ledger's exports will use it. If
// beforeCommit fails, none is added. Answers that they can change are refused until
// [audit.Rebuild] has run.
func (im *Import) Admit(ctx context.Context, l *ledger.Ledger, notary ledger.HeadSigner, policy *trust.Policy, progress func(int), beforeCommit func() error) (added int, err error) {
	if _, err := im.spool.Seek(0, io.SeekStart); err != nil {
		return 0, err
	}
	admission := *policy
	admission.RequireLog = false
	err = l.Update(ctx, notary, func(tx *ledger.Tx) error {
		var batch []*ledger.Entry
		size, outdated := 0, map[audit.Subject]bool{}
		flush := func() error {
			n, err := tx.Append(batch...)
			if n > 0 {
				noteSubjects(outdated, batch)
			}
			progress(len(batch))
			added, batch, size = added+n, batch[:0], 0
			return err
		}
		err := im.eachEntry(ctx, &admission, func(entry *ledger.Entry) error {
			batch = append(batch, entry)
			size += len(entry.Receipt().Bytes())
			if len(batch) < 512 && size < 8<<20 {
				return nil
			}
			return flush()
		})
		if err != nil {
			return err
		}
		if err := flush(); err != nil {
			return err
		}
		for subject := range outdated {
			if err := subject.Outdate(tx.Session); err != nil {
				return err
			}
		}
		return beforeCommit()
	})
	return added, err
}

// noteSubjects adds the answers that entries can change. A new run changes none, since
// runs that campaigns have not come to are assessed when someone asks.
func noteSubjects(outdated map[audit.Subject]bool, entries []*ledger.Entry) {
	for _, entry := range entries {
		h := entry.Receipt().Header()
		if h.Kind == dbom.KindCampaign || h.Kind == dbom.KindOutcome || len(h.Amends) > 0 {
			outdated[audit.Standing] = true
		}
		if o := statement.ReadOutcome(h); o.Step != nil && o.Accepts == "" && len(o.Supersedes) == 0 {
			outdated[audit.Holds] = true
		}
	}
}

func (im *Import) eachEntry(ctx context.Context, policy *trust.Policy, visit func(*ledger.Entry) error) error {
	type judged struct {
		entry *ledger.Entry
		err   error
	}
	bulk := verify.NewBulk(policy)
	queue := ordered.New(func(line []byte) judged {
		result := bulk.Receipt(line)
		if _, skipped := im.unexplained[result.ID]; skipped {
			return judged{}
		}
		entry, err := ledger.NewEntry(result)
		if err != nil {
			return judged{err: NotAccepted{fmt.Errorf("this home's policy does not accept %s: %w", result.ID, err)}}
		}
		entry.Imported = true
		return judged{entry: entry}
	}, func(j judged) error {
		if j.entry == nil {
			return j.err
		}
		return visit(j.entry)
	})
	lines := bufio.NewScanner(im.spool)
	lines.Buffer(make([]byte, 256<<10), receipt.MaxBytes+2)
	for lines.Scan() && ctx.Err() == nil {
		if err := queue.Add(slices.Clone(lines.Bytes()), len(lines.Bytes())); err != nil {
			return err
		}
	}
	if err := errors.Join(lines.Err(), ctx.Err()); err != nil {
		return err
	}
	return queue.Flush()
}
