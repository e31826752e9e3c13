package reveal

import (
	"errors"
	"fmt"
	"io"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// ReadReceipt returns the one intact receipt in a file, which may be a bundle. It
// does not say whether the receipt's signers deserve trust.
func ReadReceipt(file io.Reader) (found *receipt.Receipt, err error) {
	pieces := strictjson.NewSplitter(textfile.NewReader(file), receipt.MaxBytes)
	for {
		piece, line, err := pieces.Next()
		switch {
		case errors.Is(err, io.EOF) && found == nil:
			return nil, errors.New("it holds no receipt")
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, err
		}
		r, err := receipt.Parse(piece)
		if err != nil && isBundleFrame(piece) {
			continue
		}
		if err != nil {
			return nil, notIntact(line, err)
		}
		if err := r.CheckSignatures(); err != nil {
			return nil, notIntact(line, err)
		}
		if found != nil {
			return nil, errors.New("it holds several receipts; put the one that you mean in a file of its own, or give its id")
		}
		found = r
	}
}

// isBundleFrame reports whether a line is a bundle's header, or stands for a receipt that it withholds.
func isBundleFrame(line []byte) bool {
	v, _ := strictjson.Canonical(line)
	return v.Has("checkpoint", "dbom_bundle") || v.Has("hash", "withheld")
}

func notIntact(line int, err error) error {
	return fmt.Errorf("line %d is not an intact receipt: %w", line, err)
}
