package verifycmd

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// verifyBundle reports nothing until the bundle has been read to its end,
// because only then is it known which receipts the log vouches for.
func (r *run) verifyBundle(ctx context.Context, name string, in io.Reader) error {
	if err := r.loose.Flush(); err != nil {
		return err
	}
	held := &heldEntries{spool: spool{memoryLimit: 8 << 20}}
	held.encoder = jsontext.NewEncoder(&held.spool, heldOptions)
	defer held.spool.close()
	again := r.newRecomputation()
	defer again.close()
	kept := map[int64]*receipt.Receipt{}
	bundle, err := verify.Bundle(ctx, in, r.policy, r.demands, func(e verify.Entry) error {
		r.queued++
		if r.queued <= maxDescribed || r.isOpened(e.InLog.ID) {
			kept[e.Position] = e.InLog.Receipt
		}
		if err := again.add(e); err != nil {
			return err
		}
		return held.put(e)
	})
	if err != nil {
		return err
	}
	err = held.replay(func(e verify.Entry, g gist) error {
		o := &outcome{subject: ofReceipt, file: name, line: e.Line, Result: bundle.Final(e), later: bundle.Later[e.InLog.ID]}
		if o.Verdict == verify.Valid {
			o.gist, o.Receipt = g, kept[e.Position]
			o.document = documentOf(o.Receipt)
			if e.Position < bundle.Vouched {
				o.bundle, o.position = bundle, e.Position
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return r.emit(o)
	})
	if err != nil {
		return err
	}
	result := verify.Result{Verdict: bundle.Verdict, Reasons: bundle.Reasons, NotChecked: bundle.NotChecked}
	err = r.emit(&outcome{subject: ofBundle, file: name, Result: result, bundle: bundle, demands: r.demands})
	if err != nil || again == nil || bundle.Verdict != verify.Valid {
		return err
	}
	return r.emitCampaigns(ctx, again, name)
}

// heldEntries keeps a bundle's entries in about 200 bytes each.
type heldEntries struct {
	spool   spool
	encoder *jsontext.Encoder
	count   int
	last    [2]heldResult
}

var heldOptions = json.JoinOptions(json.OmitZeroStructFields(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

type heldEntry struct {
	ID       string
	Position int64
	Line     int
	Gist     gist
	// Results is empty when they are those of the entry before.
	Results []heldResult
}

type heldResult struct {
	Verdict                    verify.Verdict
	Reasons, NotChecked, Notes []verify.Reason
	Signers                    []string
}

func hold(r verify.Result) heldResult {
	return heldResult{r.Verdict, r.Reasons, r.NotChecked, r.Notes, r.Signers}
}

func (h heldResult) release(id string) verify.Result {
	return verify.Result{Verdict: h.Verdict, ID: id, Reasons: h.Reasons, NotChecked: h.NotChecked, Notes: h.Notes, Signers: h.Signers}
}

func (h heldResult) equal(other heldResult) bool {
	return h.Verdict == other.Verdict && slices.Equal(h.Reasons, other.Reasons) && slices.Equal(h.NotChecked, other.NotChecked) &&
		slices.Equal(h.Notes, other.Notes) && slices.Equal(h.Signers, other.Signers)
}

func (h *heldEntries) put(e verify.Entry) error {
	entry := heldEntry{ID: e.InLog.ID, Position: e.Position, Line: e.Line, Gist: gistOf(e.InLog.Receipt)}
	if results := [2]heldResult{hold(e.InLog), hold(e.Alone)}; !slices.EqualFunc(results[:], h.last[:], heldResult.equal) {
		h.last = results
		entry.Results = h.last[:]
	}
	h.count++
	return json.MarshalEncode(h.encoder, &entry, heldOptions)
}

func (h *heldEntries) replay(each func(verify.Entry, gist) error) error {
	in, err := h.spool.reader()
	if err != nil {
		return err
	}
	decoder := jsontext.NewDecoder(in, heldOptions)
	var results []heldResult
	for range h.count {
		var e heldEntry
		if err := json.UnmarshalDecode(decoder, &e, heldOptions); err != nil {
			return fmt.Errorf("reading results back from a temporary file: %w", err)
		}
		if len(e.Results) > 0 {
			results = e.Results
		}
		if err := each(verify.Entry{Position: e.Position, Line: e.Line, InLog: results[0].release(e.ID), Alone: results[1].release(e.ID)}, e.Gist); err != nil {
			return err
		}
	}
	return nil
}

// A spool moves to a temporary file what outgrows its memory limit. Where no
// file can be made, as on a read-only system, it stays in memory.
type spool struct {
	memoryLimit int
	memory      bytes.Buffer
	file        *os.File
	noFile      bool
}

func (s *spool) Write(p []byte) (int, error) {
	s.memory.Write(p)
	if s.memory.Len() < s.memoryLimit || s.noFile {
		return len(p), nil
	}
	if s.file == nil {
		if s.file, _ = os.CreateTemp("", "counterfoil-verify-"); s.file == nil {
			s.noFile = true
			return len(p), nil
		}
		// Where an open file can lose its name, not even a kill leaves it behind.
		_ = os.Remove(s.file.Name())
	}
	if _, err := s.memory.WriteTo(s.file); err != nil {
		return 0, fmt.Errorf("keeping results in a temporary file (TMPDIR says where): %w", err)
	}
	return len(p), nil
}

func (s *spool) reader() (io.Reader, error) {
	if s.file == nil {
		return &s.memory, nil
	}
	_, err := s.file.Seek(0, io.SeekStart)
	return io.MultiReader(bufio.NewReader(s.file), &s.memory), err
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
