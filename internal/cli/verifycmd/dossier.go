package verifycmd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/dossierfile"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

const ofDossier = "dossier"

// isDossier looks at the start of a file. Any web page is judged as one, so that an edit
// cannot make it pass for a file of no concern.
func isDossier(in *bufio.Reader) (bool, error) {
	start, err := in.Peek(len(dossierfile.Start))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.HasPrefix(strings.TrimSpace(string(start)), "<"), err
}

// verifyDossier reports a dossier's receipts as any others, and then the whole.
func (r *run) verifyDossier(ctx context.Context, name string, in io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(in, 2*dossierfile.MaxBytes+1))
	if err != nil {
		return err
	}
	o := &outcome{subject: ofDossier, file: name}
	file, err := dossierfile.Read(data)
	if broken, ok := errors.AsType[*receipt.Error](err); ok {
		o.Result = verify.Result{Verdict: verify.Invalid, Reasons: []verify.Reason{{Code: broken.Code, Detail: broken.Detail}}}
		return r.emit(o)
	}
	// Its values are listed with their receipts, and judged with the whole.
	given := r.openings
	defer func() { r.openings = given }()
	for _, value := range file.Contents.Values {
		opened := value.Opening()
		r.openings = append(r.openings, &opening{opened, name, verify.Opening(opened, verify.Result{})})
	}
	if err := r.verifyBundle(ctx, name, bytes.NewReader(file.Bundle)); err != nil {
		return err
	}
	o.dossier = &file.Contents
	o.Result, err = file.Check(ctx, r.policy)
	if err != nil {
		return err
	}
	return r.emit(o)
}

var standingWords = map[string]string{
	dossierfile.Stands:   "stands",
	dossierfile.Accepted: "was flagged, and has been accepted",
	dossierfile.Flagged:  "is flagged, and should not be relied on",
	dossierfile.Replaced: "has been replaced",
	dossierfile.Unknown:  "may or may not stand",
}

func dossierRows(o *outcome) []row {
	if o.Verdict != verify.Valid {
		return reasonRows("Fails", o.Reasons)
	}
	rows := []row{
		{"Holds", fmt.Sprintf("signed by %q on %s, and unchanged since then", strings.Join(o.Signers, " and "), o.Receipt.Header().Ended.Format(time.RFC3339))},
		{"Holds", "the page is Counterfoil's own, and shows only its proof, with " + plural(len(o.dossier.Values), "value")},
	}
	for _, decision := range o.dossier.Decisions {
		rows = append(rows, row{"States", decision.Receipt + " " + standingWords[decision.Standing]})
	}
	return append(rows, reasonRows("Not checked", o.NotChecked)...)
}
