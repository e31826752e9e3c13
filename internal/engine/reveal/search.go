package reveal

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Search looks through traces for the value of each target's first member.
type Search struct {
	compiler *compiler.Compiler
	targets  []*Target
	// found has every commitment that is wanted, with nil until its value turns up.
	found   map[dbom.Commitment]*secret
	missing int
}

type secret struct {
	nonce [32]byte
	value []byte
}

// NewSearch takes the commitment key of the home that compiled the runs.
func NewSearch(key *dbom.CommitmentKey, targets ...*Target) (*Search, error) {
	comp, err := compiler.New(key, compiler.Settings{})
	s := &Search{compiler: comp, targets: targets, found: map[dbom.Commitment]*secret{}}
	for _, t := range targets {
		s.found[t.members[0].Commitment] = nil
	}
	s.missing = len(s.found)
	return s, err
}

// Done reports whether every value has been found.
func (s *Search) Done() bool { return s.missing == 0 }

// Read searches a trace file. The error is the first part that could not be read, if a
// value is still missing.
func (s *Search) Read(ctx context.Context, file io.Reader) (firstErr error) {
	reader := tracefile.NewReader(file)
	defer reader.Close()
	for ctx.Err() == nil && !s.Done() {
		err := s.readChunk(reader)
		if errors.Is(err, io.EOF) {
			return firstErr
		}
		if _, damaged := errors.AsType[*tracefile.Error](err); err != nil && !damaged {
			return err
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	return ctx.Err()
}

// readChunk also searches what is left of a chunk that is damaged.
func (s *Search) readChunk(reader *tracefile.Reader) error {
	chunk, err := reader.Next()
	if err != nil {
		return err
	}
	request, err := chunk.Request()
	s.compiler.EachValue(request, s.take)
	return err
}

func (s *Search) take(commitment dbom.Commitment, nonce [32]byte, value []byte) {
	if known, wanted := s.found[commitment]; wanted && known == nil {
		s.found[commitment] = &secret{nonce, slices.Clone(value)}
		s.missing--
	}
}

// Openings returns those of the values that were found, and the targets of the others.
func (s *Search) Openings() (openings []*receipt.Opening, missing []*Target) {
	for _, t := range s.targets {
		if found := s.found[t.members[0].Commitment]; found != nil {
			openings = append(openings, &receipt.Opening{Receipt: t.receipt.ID(), Item: t.index, Member: t.members[0].name, Nonce: found.nonce, Value: found.value})
		} else {
			missing = append(missing, t)
		}
	}
	return openings, missing
}
