package recovery

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
)

// unchangedFolder holds the inputs that must be values of the original run.
const unchangedFolder = "unchanged/"

// An input is a file that a replay can read.
type input struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Tag is a keyed digest, since a short input could be guessed from a plain one.
	Tag string `json:"tag"`
	// Same names the value of the original run that the file equals, if any.
	Same string `json:"same,omitempty"`
}

// readInputs lists a folder's files, and checks each against the commitments of
// the original run.
func readInputs(dir string, old *original) (inputs []input, err error) {
	folder := os.DirFS(dir)
	err = fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if !entry.Type().IsRegular() {
			return fmt.Errorf("%s is not a plain file; copy what it stands for into the folder", path)
		}
		file, err := folder.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		in, err := readInput(path, file, old)
		if err != nil {
			return err
		}
		if in.Same == "" && strings.HasPrefix(path, unchangedFolder) {
			return plan.Refusef("input-changed", "%s is not a value that the original run committed to; if it is corrected, move it out of %s", path, unchangedFolder)
		}
		inputs = append(inputs, in)
		return nil
	})
	if err != nil && !isRefusal(err) {
		err = fmt.Errorf("cannot read the inputs in %s: %w", dir, err)
	}
	return inputs, err
}

func readInput(path string, file io.Reader, old *original) (input, error) {
	// A value is at most the size of a request. Anything longer is only hashed.
	head, err := io.ReadAll(io.LimitReader(file, 64<<20))
	if err != nil {
		return input{}, err
	}
	hash := sha256.New()
	size, err := io.Copy(hash, io.MultiReader(bytes.NewReader(head), file))
	digest := [sha256.Size]byte(hash.Sum(nil))
	tag := old.key.Tag("input", string(digest[:]))
	in := input{Path: path, Size: size, Tag: hex.EncodeToString(tag[:]), Same: old.find(digest)}
	// Editors end a file with a newline.
	if trimmed, ok := bytes.CutSuffix(head, []byte("\n")); ok && in.Same == "" && size == int64(len(head)) {
		in.Same = old.find(sha256.Sum256(bytes.TrimSuffix(trimmed, []byte("\r"))))
	}
	return in, err
}

// find names the first value of the run that has a digest.
func (o *original) find(digest [sha256.Size]byte) string {
	for i, item := range o.Items() {
		for _, member := range []struct {
			name, label string
			was         dbom.Commitment
		}{
			{"input", dbom.LabelInput, item.Input}, {"output", dbom.LabelOutput, item.Output},
			{"text", dbom.LabelText, item.Text}, {"value", dbom.LabelOutput, item.Value},
		} {
			if o.commitsTo(&item, member.was, member.label, digest) {
				return fmt.Sprintf("the %s of item %d", member.name, i)
			}
		}
	}
	return ""
}
