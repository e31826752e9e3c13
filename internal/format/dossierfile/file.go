package dossierfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// MaxBytes bounds a dossier, which a browser holds in memory several times over.
const MaxBytes = 64 << 20

// Start is how a dossier begins.
const Start = "<!doctype html>"

// The proof is the lines between these two. No line has a "<", so no parser can end it elsewhere.
const (
	proofStart = `<script id="proof" type="application/x-ndjson">` + "\n"
	proofEnd   = "</script>"
)

// sealStatus is the status of the outcome that signs a dossier. It enters no log.
const sealStatus = "dossier"

// Write puts a proof into a page that has none, and has its digest signed.
func Write(page string, contents Contents, bundle []byte, sign func(*dbom.Document) (*receipt.Receipt, error)) ([]byte, error) {
	contents.Version = 1
	line, err := json.Marshal(contents)
	if err != nil {
		return nil, err
	}
	signed := escape(slices.Concat(line, []byte("\n"), bundle))
	now := time.Now().UTC()
	seal, err := sign(&dbom.Document{
		Header: dbom.Header{Kind: dbom.KindOutcome, Status: sealStatus, Started: now, Ended: now},
		Items:  []dbom.Item{statement.Step{Action: sealStatus, Subject: digest(signed), Params: []byte("{}")}.Item()},
	})
	if err != nil {
		return nil, err
	}
	before, after, _ := strings.Cut(page, proofStart)
	file := slices.Concat([]byte(before+proofStart), escape(seal.Bytes()), []byte("\n"), signed, []byte(after))
	if len(file) > MaxBytes {
		return nil, fmt.Errorf("the dossier would be larger than the limit of %d MiB; choose fewer values with --item", MaxBytes>>20)
	}
	return file, nil
}

// escape keeps the meaning of JSON, in which a "<" can only be part of a string.
func escape(lines []byte) []byte { return bytes.ReplaceAll(lines, []byte("<"), []byte(`\u003c`)) }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// PageDigest identifies a page that has no proof in it.
func PageDigest(page string) string { return digest([]byte(strings.TrimSpace(page))) }

// A File is a dossier that has been read, and not checked.
type File struct {
	Contents Contents
	Bundle   []byte

	seal []byte
	// These are the digests of the page around the proof, and of the proof after the seal.
	page, signed string
}

// Read takes a dossier apart. Its error is a [*receipt.Error].
func Read(data []byte) (*File, error) {
	malformed := func(detail string) error { return &receipt.Error{Code: "malformed-dossier", Detail: detail} }
	if len(data) > 2*MaxBytes {
		return nil, &receipt.Error{Code: "too-large", Detail: fmt.Sprintf("it is larger than the limit of %d MiB", MaxBytes>>20)}
	}
	text := bytes.ReplaceAll(textfile.Decode(data), []byte("\r\n"), []byte("\n"))
	before, rest, _ := bytes.Cut(text, []byte(proofStart))
	proof, after, found := bytes.Cut(rest, []byte(proofEnd))
	if !found {
		return nil, malformed("it is a web page with no whole proof in it; ask for the file that `counterfoil dossier` wrote")
	}
	if bytes.ContainsAny(proof, "<\r\x00") {
		return nil, malformed("its proof holds markup, or a character that a browser would change")
	}
	seal, signed, _ := bytes.Cut(proof, []byte("\n"))
	line, bundle, _ := bytes.Cut(signed, []byte("\n"))
	f := &File{Bundle: bundle, seal: seal, signed: digest(signed), page: PageDigest(string(before) + proofStart + proofEnd + string(after))}
	if json.Unmarshal(line, &f.Contents) != nil || f.Contents.Version < 1 || len(f.Contents.Decisions) == 0 {
		return nil, malformed("the second line of its proof is not a list of contents")
	}
	return f, nil
}
