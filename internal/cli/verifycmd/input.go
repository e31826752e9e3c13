package verifycmd

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// An inputError spoils one input and leaves the others to be verified. Any
// other error ends the run.
type inputError struct {
	error
	// otherJSON is set for a file that a folder may well hold beside receipts.
	otherJSON bool
}

// inputReader marks the errors of reading, to tell them from those of writing.
type inputReader struct{ io.Reader }

func (r inputReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = inputError{error: withoutPath(err)}
	}
	return n, err
}

func (r *run) verifyPath(ctx context.Context, path string) error {
	if path == "-" {
		// A pipe lets an interrupt end a read that would otherwise wait for good.
		in, out := io.Pipe()
		defer in.Close()
		defer context.AfterFunc(ctx, func() { out.CloseWithError(ctx.Err()) })()
		go func() { _, err := io.Copy(out, r.stdin); out.CloseWithError(err) }()
		return r.excuse("standard input", r.verifyStream(ctx, "standard input", in))
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return r.verifyFolder(ctx, path)
	}
	return r.excuse(path, r.verifyFile(ctx, path))
}

// excuse reports an inputError and passes on any other.
func (r *run) excuse(name string, err error) error {
	if _, ok := errors.AsType[inputError](err); !ok {
		return err
	}
	r.unreadable = true
	r.say("error: %s: %v", name, err)
	return nil
}

func (r *run) verifyFolder(ctx context.Context, folder string) error {
	tried, passedOver := 0, 0
	// The separator makes the walk enter a folder that is named through a link.
	err := filepath.WalkDir(folder+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return r.excuse(path, inputError{error: withoutPath(err)})
		}
		if entry.IsDir() {
			return nil
		}
		name := strings.ToLower(entry.Name())
		if !isJSONName(name) || !isFile(path) {
			passedOver++
			return nil
		}
		err = r.verifyFile(ctx, path)
		if problem, ok := errors.AsType[inputError](err); ok && problem.otherJSON && !strings.HasSuffix(name, ".dbom.json") {
			r.say("skipped %s: %v", path, err)
			return nil
		}
		tried++
		return r.excuse(path, err)
	})
	switch {
	case err != nil:
		return err
	case tried == 0:
		return r.excuse(folder, inputError{error: errors.New("the folder holds no receipts in .json or .jsonl files [no-receipts]")})
	case passedOver > 0:
		r.say("skipped in %s, as not .json or .jsonl: %s", folder, plural(passedOver, "file"))
	}
	return nil
}

func isJSONName(name string) bool {
	// macOS leaves a "._" twin of each file in archives and on other file systems.
	extension := filepath.Ext(name)
	return !strings.HasPrefix(name, "._") && (extension == ".json" || extension == ".jsonl" || extension == ".ndjson")
}

// isFile is false for pipes and devices, which could block the walk.
func isFile(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

func (r *run) verifyFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return inputError{error: withoutPath(err)}
	}
	defer file.Close()
	return r.verifyStream(ctx, path, file)
}

func (r *run) verifyStream(ctx context.Context, name string, in io.Reader) error {
	// The decoder alone would ask the system for 4 KB at a time.
	text := bufio.NewReader(textfile.NewReader(bufio.NewReaderSize(inputReader{in}, 64<<10)))
	if dossier, err := isDossier(text); err != nil {
		return err
	} else if dossier {
		return r.verifyDossier(ctx, name, text)
	}
	pieces := strictjson.NewSplitter(text, receipt.MaxBytes)
	data, line, err := pieces.Next()
	if errors.Is(err, io.EOF) {
		return inputError{errors.New("it is empty, so there is no receipt to verify [no-receipts]"), true}
	} else if err != nil {
		return err
	}
	if bundle, err := classify(data); err != nil {
		return err
	} else if bundle {
		blankLines := bytes.NewReader(bytes.Repeat([]byte("\n"), min(line-1, 1<<20)))
		return r.verifyBundle(ctx, name, io.MultiReader(blankLines, bytes.NewReader(data), pieces.Rest()))
	}
	for !errors.Is(err, io.EOF) {
		if err != nil {
			return err
		}
		r.queued++
		if err := cmp.Or(r.loose.Add(piece{name, line, data, r.queued <= maxDescribed}, len(data)), ctx.Err()); err != nil {
			return err
		}
		data, line, err = pieces.Next()
	}
	return nil
}

// otherFiles tells, by a member's name, what else someone may have meant to pass.
var otherFiles = map[string]string{
	"dbom_trust":     "it is a trust policy, not a receipt; pass it with --trust",
	"schema_version": "it is not a receipt; if it is a trust policy, pass it with --trust",
	"dbom_opening":   "it is an opening, not a receipt; pass it with --opening, beside the receipt that it opens",
	"resourcespans":  "it is a trace, not a receipt; `counterfoil compile` makes receipts from it",
	"payloadtype":    "it is a DSSE envelope, not a receipt; verify the receipt or bundle that it was exported from",
}

// classify looks at the first piece of a file. What resembles a receipt is
// judged as one, however damaged, so that damage cannot get it skipped.
func classify(first []byte) (bundle bool, err error) {
	switch {
	case bytes.HasPrefix(first, []byte("\x1f\x8b")), bytes.HasPrefix(first, []byte("\x28\xb5\x2f\xfd")), bytes.HasPrefix(first, []byte("PK\x03\x04")):
		return false, inputError{error: errors.New("it is compressed; unpack it, or pipe it to standard input")}
	case first[0] == 0:
		return false, inputError{error: errors.New("it looks like UTF-16 with no byte-order mark; save it as UTF-8")}
	case first[0] == '[':
		return false, inputError{errors.New("it is a JSON array; receipts go one after another, as `jq -c '.[]'` writes them"), true}
	case first[0] != '{' && bytes.Contains(first, []byte("\n— ")):
		return false, inputError{error: errors.New("it is a checkpoint, not a receipt; pass it with --since, beside a bundle")}
	case first[0] != '{':
		return false, inputError{error: errors.New("it does not start with a JSON object, so it is neither a receipt nor a bundle")}
	}
	hint := "it is JSON, but neither a receipt nor a bundle"
	for name := range memberNames(first) {
		switch {
		case name == "checkpoint" || name == "dbom_bundle":
			return true, nil
		case name == damaged || name == "header" || name == "withheld" || name == "spec_version":
			return false, nil
		case name == "signatures" && hint != otherFiles["payloadtype"]:
			return false, nil
		case otherFiles[name] != "":
			hint = otherFiles[name]
		}
	}
	return false, inputError{errors.New(hint), true}
}

// damaged is no name in lower case.
const damaged = "DAMAGED"

// memberNames yields an object's names in lower case, reading no further than
// it must, and ends with damaged if the JSON breaks off.
func memberNames(object []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(object))
		for _, err := decoder.ReadToken(); err == nil; err = decoder.SkipValue() {
			name, err := decoder.ReadToken()
			if err != nil {
				break
			}
			if name.Kind() == '}' || !yield(strings.ToLower(name.String())) {
				return
			}
		}
		yield(damaged)
	}
}
