package receipt

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
)

// Evidence says by when a checkpoint existed, and so every receipt below its size.
type Evidence struct {
	// Checkpoint is a signed note, with any cosignatures of witnesses.
	Checkpoint string `json:"checkpoint"`
	// Timestamps are RFC 3161 responses for the checkpoint's text, in DER.
	Timestamps [][]byte `json:"timestamps"`
}

// AddEvidence writes evidence for a checkpoint that is no later than the bundle's. It
// dates the receipts below its size that are added after it.
func (b *BundleWriter) AddEvidence(e Evidence) error {
	head, err := ParseCheckpoint([]byte(e.Checkpoint))
	if err != nil {
		return err
	}
	if head.Origin != b.checkpoint.Origin || head.Size <= b.written.Size() || head.Size > b.checkpoint.Size {
		return fmt.Errorf("the checkpoint of size %d is of another log, or covers nothing that the bundle has yet to show", head.Size)
	}
	line, err := json.Marshal(map[string]Evidence{"evidence": e})
	if err != nil {
		return err
	}
	i, _ := slices.BinarySearch(b.splits, head.Size)
	b.splits = slices.Insert(b.splits, i, head.Size)
	return b.writeLine(line)
}
