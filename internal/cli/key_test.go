package cli_test

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyadmin"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/tools/loadgen"
	"github.com/counterfoil-dev/counterfoil/trust"
)

func keys(t *testing.T, h *lt.Home) []keyadmin.Entry {
	return clitest.Lines[keyadmin.Entry](t, h.OK(t, "key", "list", "--json"))
}

// eachAtOnce runs a test that mostly waits for keys to be reloaded.
func eachAtOnce(t *testing.T, test func(*testing.T, *lt.Home)) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		test(t, lt.New(t, database))
	})
}

func TestRotationUnderARunningServer(t *testing.T) {
	testenv.Long(t)
	eachAtOnce(t, func(t *testing.T, h *lt.Home) {
		fast := h.NextRun(1)
		fast.Header.Ended = time.Now().AddDate(0, 0, 3)
		h.Add(t, fast)
		s := servetest.StartIn(t, h.Home, "--quiet-period", "10ms")
		shape := rt.Must(loadgen.ReadShape(corpus.Named(t, "vercel-ai5-basic").Dir))
		rotated := make(chan clitest.Result, 1)
		go func() { rotated <- h.Run("key", "rotate", "--grace", "0s") }()
		sent := 1
		for ; len(rotated) == 0; sent++ {
			s.Send(t, shape.Append(nil))
			if _, err := h.Config.ReadKeys(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(20 * time.Millisecond)
		}
		if result := <-rotated; result.Status != 0 {
			t.Fatalf("%+v", result)
		}
		s.Send(t, shape.Append(nil))
		all, listed := s.Receipts(t, sent+1), keys(t, h)
		if listed[0].Status != trust.StatusRetired || listed[0].File != "" || all[0].Header().Issuer != listed[0].Key || all[sent].Header().Issuer != listed[2].Key {
			t.Errorf("the keys are %+v", listed)
		}
		if strings.Contains(s.Logs(), "ERROR") {
			t.Error(s.Logs())
		}
		h.OK(t, "verify", "--complete", h.Out(t, "export"))
		h.OK(t, "doctor")
	})
}

func TestRevocationKeepsHistoryAndStopsAThief(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, h *lt.Home) {
		ids, stolen := h.Fill(t, 5), h.Keys()
		kept := h.Out(t, "checkpoint")
		h.Fill(t, 2)
		later := h.Out(t, "checkpoint")
		change := clitest.Lines[keyadmin.Replacement](t, h.OK(t, "key", "revoke", "issuer", "--json"))[0]
		if change.TrustedThrough.Size != 7 || change.Replacement == "" || change.Untrusted != 0 {
			t.Fatalf("%+v", change)
		}
		h.Fill(t, 9)
		h.OK(t, "verify", "--complete", h.Out(t, "export"))
		h.OK(t, "verify", h.Out(t, "export", ids[1]))

		backdated := h.AddAs(t, stolen, stolen.Issuer, h.NextRun(1))[0]
		h.Fails(t, 1, "key-revoked", "verify", lt.File(t, h.OK(t, "show", "--json", backdated)))
		h.Fails(t, 1, "key-revoked", "verify", h.Out(t, "export", backdated))
		h.Fails(t, 0, "position 16 ("+backdated+") is untrusted", "doctor")

		h.Fails(t, 2, "names several keys", "key", "revoke", "issuer")
		h.Fails(t, 0, "Now untrusted: 3 receipts", "key", "revoke", change.Key, "--checkpoint", kept)
		h.Fails(t, 2, "would trust more", "key", "revoke", change.Key[8:16], "--checkpoint", later)
		h.OK(t, "key", "revoke", change.Key)
		if keys(t, h)[0].TrustedThrough.Size != 5 {
			t.Error("revoking again moved the pin")
		}
	})
}

func TestRevokingTheLogKey(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, h *lt.Home) {
		h.Fill(t, 3)
		stolen, kept, old := h.Keys(), h.Out(t, "checkpoint"), h.Out(t, "export")
		h.Fill(t, 2)
		h.Fails(t, 2, "key revoke", "key", "rotate", "log")
		h.OK(t, "key", "revoke", "log", "--checkpoint", kept)
		h.OK(t, "verify", "--complete", "--since", kept, old, h.Out(t, "export"))
		h.OK(t, "doctor", "--since", kept)
		h.Fill(t, 1)

		rt.Must(0, h.Ledger.SignAgain(t.Context(), stolen))
		h.Fails(t, 1, "log-key-revoked", "verify", h.Out(t, "export"))
		h.Fails(t, 1, "log-key-revoked", "doctor")
		traces := corpus.Named(t, "vercel-ai5-basic").Dir
		h.Fails(t, 2, "a revoked log key signed it", "compile", traces)
		revoked := slices.IndexFunc(keys(t, h), func(k keyadmin.Entry) bool { return k.Status == trust.StatusRevoked })
		h.OK(t, "key", "revoke", keys(t, h)[revoked].Short())
		h.OK(t, "compile", traces)
	})
}

func TestThresholds(t *testing.T) {
	testenv.Long(t)
	eachAtOnce(t, func(t *testing.T, h *lt.Home) {
		h.Fill(t, 1)
		h.Fails(t, 2, "key add --cosigner", "key", "threshold", "2")
		h.Fails(t, 2, "part of a file's name", "key", "add", "--cosigner", "--name", "../x")
		h.OK(t, "key", "add", "--cosigner", "--name", "second")
		cosigned := h.Out(t, "export", h.Fill(t, 1)[0])
		h.Fails(t, 2, "1 in the ledger would become untrusted", "key", "threshold", "2")
		h.OK(t, "key", "threshold", "2", "--force")
		h.OK(t, "verify", cosigned)
		h.Fails(t, 1, "too-few-signatures", "verify", h.Out(t, "export"))
		h.Fails(t, 2, "does not count as a co-signer", "key", "rotate", "second")
		h.Fails(t, 0, "Now untrusted: 1 receipt", "key", "revoke", "second")
		h.Fails(t, 1, "cosigner-revoked", "verify", cosigned)
		h.Fails(t, 1, "[cosigner-revoked]", "doctor")
		h.OK(t, "verify", h.Out(t, "export", h.Fill(t, 1)[0]))
	})
}

// A keyService has the key elsewhere, as a KMS does.
type keyService struct{ key ed25519.PrivateKey }

func (s keyService) Public() crypto.PublicKey { return s.key.Public() }

func (s keyService) Sign(_ io.Reader, message []byte, options crypto.SignerOpts) ([]byte, error) {
	return s.key.Sign(nil, message, options)
}

func TestAKeyThatLivesElsewhere(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, h *lt.Home) {
		service := keyService{rt.Key("kms")}
		public := lt.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: rt.Must(x509.MarshalPKIXPublicKey(service.Public()))})))
		h.OK(t, "key", "add", public, "--name", "kms")
		h.Fails(t, 2, "lists that key already", "key", "add", public, "--name", "again")
		h.AddAs(t, h.Keys(), service, h.NextRun(2))
		h.OK(t, "key", "rotate", "kms")
		h.Fails(t, 0, `"signers":["kms"]`, "verify", "--json", "--complete", h.Out(t, "export"))
	})
}

func TestAddingKeys(t *testing.T) {
	t.Parallel()
	h, private := lt.New(t, ""), filepath.Join(t.TempDir(), "dana.pem")
	h.OK(t, "key", "add", "--generate", private, "--name", "dana", "--role", "approver")
	if signer := h.Keys().Policy.Signer(rt.Must(trust.KeyOf(rt.Must(keyfile.ReadSigner(private))))); !slices.Equal(signer.Roles, []trust.Role{trust.RoleApprover}) {
		t.Errorf("%+v", signer)
	}
	key := rt.Must(trust.KeyOf(rt.Issuer)).String()
	h.Fails(t, 2, "never overwritten", "key", "add", "--generate", private, "--name", "x")
	h.Fails(t, 2, "holds a private key", "key", "add", private, "--name", "x")
	h.Fails(t, 2, "small order", "key", "add", "ed25519:"+strings.Repeat("0", 64), "--name", "x")
	h.Fails(t, 2, "--name", "key", "add", key)
	h.Fails(t, 2, "issuer or approver", "key", "add", key, "--name", "x", "--role", "admin")
	h.Fails(t, 2, "exactly one of", "key", "add", "--name", "x")
	h.Fails(t, 2, "has no key", "key", "revoke", "nobody")

	var editors sync.WaitGroup
	for i := range 12 {
		editors.Go(func() { h.Run("key", "add", rt.Must(trust.KeyOf(rt.Key(strconv.Itoa(i)))).String(), "--name", "many") })
	}
	editors.Wait()
	if len(keys(t, h)) != 16 {
		t.Errorf("an edit was lost: %+v", keys(t, h))
	}
}

func TestServeRefusesAKeyThatThePolicyDoesNot(t *testing.T) {
	t.Parallel()
	h := lt.New(t, "")
	rt.Must(0, os.WriteFile(h.Config.Trust, bytes.Replace([]byte(lt.Read(h.Config.Trust)), []byte("active"), []byte("revoked"), 1), 0o600))
	h.Fails(t, 2, "lists it as revoked", "serve", "--otlp-http", "127.0.0.1:0", "--otlp-grpc", "127.0.0.1:0", "--listen", "127.0.0.1:0")
	h.OK(t, "key", "revoke", "issuer")
	h.Fill(t, 1)
}

func TestReadOnlyKeysChangeNothing(t *testing.T) {
	t.Parallel()
	if os.Geteuid() <= 0 {
		t.Skip("permissions do not bind this user")
	}
	h := lt.New(t, "")
	before := lt.Read(h.Config.Trust)
	for _, dir := range []string{h.Config.Keys, h.Dir} {
		rt.Must(0, os.Chmod(dir, 0o500))
		t.Cleanup(func() { rt.Must(0, os.Chmod(dir, 0o700)) })
	}
	h.Fails(t, 2, "read-only here", "key", "rotate")
	rt.Must(0, os.Chmod(h.Dir, 0o700))
	h.Fails(t, 2, "read-only here", "key", "rotate")
	if lt.Read(h.Config.Trust) != before {
		t.Error("the policy was changed")
	}
}

func FuzzReadPublicKey(f *testing.F) {
	f.Add([]byte(rt.Must(trust.KeyOf(rt.Issuer)).String()))
	f.Add(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: rt.Must(x509.MarshalPKIXPublicKey(rt.Issuer.Public()))}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if key, err := keyadmin.ReadPublicKey(lt.File(t, string(data))); err == nil && rt.Must(trust.ParseKey(key.String())) != key {
			t.Errorf("%s is not a valid key", key)
		}
	})
}
