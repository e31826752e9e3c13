package keyring_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/app/pipeline"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A stoppableService signs with keys that follow from their URLs, when before lets it.
type stoppableService struct {
	keyring.Service
	before func(location string) error
}

func (s *stoppableService) Find(_ context.Context, url string) (keyfile.Reference, error) {
	return keyfile.Reference{Location: url, Public: rt.Key(url).Public().(ed25519.PublicKey)}, nil
}

func (s *stoppableService) Sign(location string, message []byte) ([]byte, error) {
	if strings.HasPrefix(location, keyring.SchemeAWS) && len(message) > keyring.MaxAWSMessage {
		return nil, retry.Permanent(errors.New("it is too long"))
	}
	if s.before != nil {
		if err := s.before(location); err != nil {
			return nil, err
		}
	}
	return ed25519.Sign(rt.Key(location), message), nil
}

type remoteHome struct {
	*pipeline.Pipeline
	service *stoppableService
	ledger  *ledger.Ledger
	keys    *keyring.Keys
}

func newRemoteHome(t *testing.T, database string) *remoteHome { return newHomeIn(t, "test", database) }

func newHomeIn(t *testing.T, scheme, database string) *remoteHome {
	settings := rt.Must(config.Load(t.TempDir(), "--database="+database, "--datahub=none"))
	h := &remoteHome{Pipeline: &pipeline.Pipeline{Config: settings}, service: new(stoppableService)}
	t.Cleanup(func() { h.Close() })
	settings.Services[scheme] = h.service
	require.NoError(t, settings.CreateRemote(t.Context(), scheme+"://issuer", scheme+"://log"))
	rt.Must(settings.Create())
	var err error
	h.ledger, h.keys, err = h.Writer(t.Context())
	require.NoError(t, err)
	return h
}

func (h *remoteHome) append(t *testing.T, n int) error {
	entry, err := h.keys.Seal(t.Context(), rt.Run(n, 1))
	if err != nil {
		return err
	}
	_, err = h.ledger.Append(t.Context(), h.keys, entry)
	return err
}

func (h *remoteHome) signedSize(t *testing.T) int64 {
	return rt.Must(receipt.ParseCheckpoint(rt.Must(h.ledger.Checkpoint(t.Context())))).Size
}

func (h *remoteHome) stopLogKey() {
	h.service.before = func(location string) error {
		if strings.HasSuffix(location, "log") {
			return errors.New("it is down")
		}
		return nil
	}
}

func TestOthersAppendWhileAServiceSignsTheHead(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := newRemoteHome(t, database)
		var overtaken atomic.Bool
		h.service.before = func(location string) error {
			if strings.HasSuffix(location, "log") && !overtaken.Swap(true) {
				// This would wait for good if the head were locked.
				require.NoError(t, h.append(t, 1))
			}
			return nil
		}
		require.NoError(t, h.append(t, 0))
		stored := rt.Must(receipt.ParseCheckpoint(rt.Must(h.ledger.StoredCheckpoint(t.Context()))))
		require.EqualValues(t, 2, stored.Size, "the late signature replaced a newer one")
	})
}

func TestAnOutageDelaysTheCheckpointAndLosesNothing(t *testing.T) {
	t.Parallel()
	h := newRemoteHome(t, "")
	require.NoError(t, h.append(t, 0))
	h.stopLogKey()
	require.NoError(t, h.append(t, 1))
	require.NoError(t, h.append(t, 2))
	require.EqualValues(t, 1, h.signedSize(t))

	h.service.before = func(string) error { return errors.New("it is down") }
	err := h.append(t, 3)
	require.ErrorIs(t, err, keyring.ErrUnavailable)
	require.False(t, retry.IsPermanent(err))
	restarted := &pipeline.Pipeline{Config: h.Config}
	defer restarted.Close()
	rt.Must(restarted.Live(t.Context(), slog.New(slog.DiscardHandler)))

	h.service.before = nil
	report := rt.Must(audit.Run(t.Context(), h.ledger, audit.Options{Policy: h.Config.ReadPolicy}))
	require.NoError(t, report.Err())
	require.EqualValues(t, 3, report.Receipts)
	require.EqualValues(t, 3, h.signedSize(t))
}

func TestAnEditedPendingHeadIsNeverSigned(t *testing.T) {
	t.Parallel()
	h := newRemoteHome(t, "")
	require.NoError(t, h.append(t, 0))
	h.stopLogKey()
	require.NoError(t, h.append(t, 1))
	h.service.before = nil
	tx := rt.Must(h.ledger.Begin(t.Context()))
	require.NoError(t, tx.Exec(`UPDATE log_head SET frontier = (SELECT id FROM receipts WHERE seq = 0)`))
	require.NoError(t, tx.Commit())

	require.ErrorContains(t, h.append(t, 2), "cannot be trusted")
	require.EqualValues(t, 1, h.signedSize(t))
	require.Error(t, rt.Must(audit.Run(t.Context(), h.ledger, audit.Options{Policy: h.Config.ReadPolicy})).Err())
}

func TestManyChangesAreSealedWithAKeyThatSignsLittle(t *testing.T) {
	t.Parallel()
	h, ctx := newHomeIn(t, keyring.SchemeAWS, ""), t.Context()
	run := datahubtest.Run("pricing", 1, datahubtest.Orders)
	run.Items[0].Via, run.Items[0].Columns, run.Items[0].ColumnCoverage = "db-span", []string{"column_59"}, "complete"
	entry := rt.Must(h.keys.Seal(ctx, run))
	rt.Must(h.ledger.Append(ctx, h.keys, entry))
	digest, now := strings.Repeat("a", 64), time.Now()
	var many []change.Change
	var fields []string
	for i := range 60 {
		fields = append(fields, fmt.Sprint("column_", i))
		many = append(many, change.Change{Asset: datahubtest.Orders, Kind: change.FieldRemoved, Field: fields[i], OccurredAt: now, Before: digest, After: digest})
	}
	nested := change.Change{Asset: datahubtest.Customers, Kind: change.FieldRetyped, Field: "address", OccurredAt: now, OldType: strings.Repeat("x", 5000)}
	rt.Must(feed.AddSets(ctx, h.ledger, "test", rt.Must(change.NewSet(many...)), rt.Must(change.NewSet(nested))))

	e := &impact.Engine{Ledger: h.ledger, Keyring: rt.Must(h.Config.NewKeyring()), Settings: h.Config.Impact}
	changes, stale := 0, 0
	for _, c := range rt.Must(e.Drain(ctx)) {
		changes += len(c.Changes)
		stale += c.Counts.Stale
	}
	require.Equal(t, []int{61, 1}, []int{changes, stale})
	rebuilder := &impact.Rebuilder{Ledger: h.ledger, Authority: func() (impact.Authority, error) { return impact.AuthorityOf(h.keys), nil }}
	require.NoError(t, rebuilder.Check(ctx, func(detail string) { t.Error(detail) }))
	_, _, err := e.Recall(ctx, impact.RecallRequest{Asset: datahubtest.Orders, Fields: fields})
	require.ErrorContains(t, err, "in several steps")
}
