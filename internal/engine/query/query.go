// Package query is the one read service behind the command line, the API, the
// console and the MCP server. It changes nothing.
//
// A search does a bounded amount of work, however large the ledger, and its [Page]
// says whether that was enough. The work of a what-if follows the runs that it
// affects. The methods named Each read to the end, and are for the command line.
package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Service is safe for concurrent use.
type Service struct {
	Ledger *ledger.Ledger
	// Files give the trust policy, which is read anew for each verification.
	Files    *keyring.Files
	Settings impact.Settings
	// Catalog may be nil, and Publisher is nil without DataHub.
	Catalog   *catalog.Catalog
	Publisher Publisher

	// hideLabels is set by [Service.WithoutLabels].
	hideLabels bool
	// halvings is set by [Service.Tight].
	halvings int
}

// A Publisher tells how far receipts have come into a catalog.
type Publisher interface {
	// Backlog lists up to limit troubled jobs of each kind.
	Backlog(ctx context.Context, limit int) (jobs.Backlog, error)
	// Document returns a receipt's URN in the catalog, even if it fails to say whether that exists.
	Document(ctx context.Context, id string) (urn string, exists bool, err error)
	Check(ctx context.Context) (version string, documents bool, err error)
}

// Tight returns the service with a 64th of its budgets, so that a small ledger meets every bound.
func (s *Service) Tight() *Service {
	tight := *s
	tight.halvings = 6
	return &tight
}

func (s *Service) bound(budget int) int { return budget >> s.halvings }

// An InputError says what is wrong with a question. It is safe to show.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

// BadInput returns an [InputError].
func BadInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// IsBadInput reports whether the question was at fault.
func IsBadInput(err error) bool {
	return errors.As(err, new(InputError)) || errors.As(err, new(impact.InputError)) || errors.As(err, new(hashid.Error))
}

// IsNotFound reports whether an id names nothing.
func IsNotFound(err error) bool {
	return errors.Is(err, ledger.ErrNotFound) || errors.Is(err, impact.ErrNotFound)
}

// The sizes of a page.
const (
	DefaultLimit = 50
	MaxLimit     = 200
)

// Paging asks for one page. The zero value is the first.
type Paging struct {
	// Cursor is the Next of the page before, for the same question.
	Cursor string
	// Limit is DefaultLimit if zero, and at most MaxLimit.
	Limit int
}

// A Page says how far an answer goes.
type Page struct {
	// ScanComplete is false if the bound on work ended the search, so that an
	// empty page or a count proves nothing about the rest.
	ScanComplete bool `json:"scan_complete"`
	// Truncated is set if more may follow, and Next is then the cursor for it.
	Truncated bool   `json:"truncated"`
	Next      string `json:"next,omitempty"`
}

var errCursor = BadInput("the cursor is not one that this question gave; start again without it")

// open returns the limit, and reads the cursor, if there is one, into numbers.
func (p Paging) open(numbers ...*int64) (limit int, err error) {
	if p.Limit < 0 {
		return 0, BadInput("the limit is negative; give 1 to %d", MaxLimit)
	}
	if p.Cursor != "" && numbers != nil {
		parts := strings.Split(p.Cursor, "_")
		if len(parts) != len(numbers) {
			return 0, errCursor
		}
		for i, part := range parts {
			if *numbers[i], err = strconv.ParseInt(part, 36, 64); err != nil {
				return 0, errCursor
			}
		}
	}
	return min(cmp.Or(p.Limit, DefaultLimit), MaxLimit), nil
}

// continueAt marks the page as cut, at the place that [Paging.open] will read.
func (p *Page) continueAt(numbers ...int64) {
	parts := make([]string, len(numbers))
	for i, n := range numbers {
		parts[i] = strconv.FormatInt(n, 36)
	}
	p.Truncated = true
	p.Next = strings.Join(parts, "_")
}

// A Proof says what stands behind an answer.
type Proof string

// The states of proof.
const (
	// VerifiedNow: signatures, trust and the place in the log were checked for this answer.
	VerifiedNow Proof = "verified-now"
	// VerifiedAtIngestion: it comes from receipts that were checked as they entered the ledger.
	VerifiedAtIngestion Proof = "verified-at-ingestion"
	// Failed: the receipt was checked for this answer, and is invalid or untrusted.
	Failed Proof = "failed"
)

// checkNames refuses text that no name can be, and that PostgreSQL would refuse.
func checkNames(texts ...string) error {
	for _, text := range texts {
		if strings.ContainsRune(text, 0) || strings.ToValidUTF8(text, "") != text {
			return BadInput("a name holds a NUL or is not UTF-8; check how it was encoded")
		}
	}
	return nil
}
