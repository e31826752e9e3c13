// Package witness sends a log's checkpoint to C2SP witnesses and to RFC 3161 timestamp
// authorities, and keeps what they sign. It holds no lock that a writer of the log needs.
package witness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/cosignature"
	"github.com/counterfoil-dev/counterfoil/internal/format/timestamp"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/evidence"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

const timeout = 10 * time.Second

// A Client submits the checkpoints of one ledger.
type Client struct {
	ledger *ledger.Ledger
	policy func() (*trust.Policy, error)
	peers  []peer
	http   *http.Client
}

// New returns a client that reads the policy anew for each round.
func New(s Settings, l *ledger.Ledger, policy func() (*trust.Policy, error)) (*Client, error) {
	peers, err := s.peers()
	if err != nil {
		return nil, err
	}
	// A redirect would send the checkpoint to a host that nobody chose.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{l, policy, peers, &http.Client{Timeout: timeout, CheckRedirect: stay}}, nil
}

// An Answer is the state of a witness or an authority.
type Answer struct {
	evidence.Source
	// Kind is "witness" or "timestamp".
	Kind string `json:"kind"`
}

// The kinds of answer.
const (
	KindWitness   = "witness"
	KindTimestamp = "timestamp"
)

// A Round is one submission of the checkpoint to everyone.
type Round struct {
	Checkpoint receipt.Checkpoint
	Answers    []Answer
	// Witnesses have cosigned the checkpoint, now or before, and the policy demands Quorum of them.
	Witnesses []string
	Quorum    int
}

// HasConflict reports whether a witness has seen another history.
func (r *Round) HasConflict() bool {
	return slices.ContainsFunc(r.Answers, func(a Answer) bool { return a.Conflict != "" })
}

// Succeeded reports whether everyone signed, apart from witnesses that the quorum can spare.
func (r *Round) Succeeded() bool {
	missed := func(a Answer) bool { return a.Failure != "" && (a.Kind == KindTimestamp || r.Quorum == 0) }
	return len(r.Witnesses) >= r.Quorum && !r.HasConflict() && !slices.ContainsFunc(r.Answers, missed)
}

// Answers returns how everyone last answered, and asks no one.
func (c *Client) Answers(ctx context.Context) ([]Answer, error) {
	answers := make([]Answer, len(c.peers))
	for i, p := range c.peers {
		source, err := evidence.ReadSource(c.ledger.Read(ctx), p.name())
		if err != nil {
			return nil, err
		}
		answers[i] = Answer{source, KindTimestamp}
		if p.isWitness {
			answers[i].Kind = KindWitness
		}
	}
	return answers, nil
}

// A submission is a round under way.
type submission struct {
	*Client
	policy *trust.Policy
	head   receipt.Checkpoint
	// signed is the checkpoint, and text is that without its signature.
	signed []byte
	text   string

	mu           sync.Mutex
	cosignatures []*cosignature.Cosignature
	timestamps   [][]byte
}

// Submit sends the head of the log to everyone at once. Their failures are in the
// round's answers, and are no error. An empty log gives [ledger.ErrEmpty].
func (c *Client) Submit(ctx context.Context) (*Round, error) {
	// Rounds that overlapped could reach a witness out of order.
	unlock, err := c.ledger.Lock(ctx, "witness round")
	if err != nil {
		return nil, err
	}
	defer unlock()
	s, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	answers, err := c.Answers(ctx)
	if err != nil {
		return nil, err
	}
	var asking sync.WaitGroup
	for i, p := range c.peers {
		asking.Go(func() { s.ask(ctx, p, &answers[i].Source) })
	}
	asking.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return s.finish(ctx, answers)
}

func (c *Client) begin(ctx context.Context) (s *submission, err error) {
	s = &submission{Client: c}
	if s.signed, err = c.ledger.Checkpoint(ctx); err != nil {
		return nil, err
	}
	if s.policy, err = c.policy(); err != nil {
		return nil, err
	}
	if s.head, err = verify.Checkpoint(s.signed, s.policy); err != nil {
		return nil, fmt.Errorf("the head of the log cannot be trusted: %w; run counterfoil doctor", err)
	}
	s.text, _, err = cosignature.Split(s.signed)
	return s, err
}

func (s *submission) ask(ctx context.Context, p peer, state *evidence.Source) {
	request := s.stamp
	if p.isWitness {
		request = s.cosign
	}
	err := request(ctx, p.url, state.Size)
	switch {
	case err == nil:
		state.Size, state.Failure, state.Conflict = s.head.Size, "", ""
	case errors.Is(err, errConflict):
		state.Failure, state.Conflict = "", err.Error()
	default:
		state.Failure = err.Error()
	}
}

func (s *submission) finish(ctx context.Context, answers []Answer) (*Round, error) {
	round := &Round{Checkpoint: s.head, Answers: answers, Quorum: s.policy.MinWitnesses}
	err := s.ledger.Write(ctx, func(tx db.Session) error {
		for _, answer := range answers {
			if err := answer.Store(tx); err != nil {
				return err
			}
		}
		return evidence.Add(tx, s.policy, s.signed, s.cosignatures, s.timestamps)
	})
	if err != nil {
		return nil, err
	}
	record, err := evidence.For(s.ledger.Read(ctx), s.signed)
	if err != nil {
		return nil, err
	}
	result, err := verify.Evidence(record.Evidence(), s.policy)
	round.Witnesses = result.Witnesses
	return round, err
}

// post returns the status and the body of a reply. Its error does not quote the URL.
func (c *Client) post(ctx context.Context, address *url.URL, contentType string, body []byte) (status int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, errors.New("its URL cannot be used")
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("User-Agent", "counterfoil")
	response, err := c.http.Do(request)
	if err != nil {
		return 0, nil, fmt.Errorf("it cannot be reached: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(io.LimitReader(response.Body, timestamp.MaxBytes))
	if err != nil {
		return 0, nil, fmt.Errorf("its answer broke off: %w", err)
	}
	return response.StatusCode, reply, nil
}
