package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// refuse says why the answer is no.
func (e *env) refuse(err error) error {
	e.notef("counterfoil: %v", err)
	return answerNo
}

// writeOutput writes a file that appears only if write succeeds, or standard
// output for "-".
func (e *env) writeOutput(path string, perm os.FileMode, write func(io.Writer) error) error {
	if path == "-" {
		return write(e.stdout)
	}
	if err := e.checkOutput(path); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		// A pipe or a device must be written to, not replaced.
		stream, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(stream), stream.Close())
	}
	file, err := atomicfile.Create(path, perm)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := write(file); err != nil {
		return err
	}
	return file.Commit()
}

func (e *env) writeOutputBytes(path string, perm os.FileMode, data []byte) error {
	return e.writeOutput(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// checkOutput refuses an output that would replace one of the home's own files.
func (e *env) checkOutput(path string) error {
	info, err := os.Stat(path)
	if path == "" || err == nil && info.IsDir() {
		return errors.New("name a file with --out")
	}
	c := e.app.Config
	own := []string{c.Trust, c.ConfigFile(), c.LedgerFile(), c.LedgerFile() + "-wal", c.LedgerFile() + "-shm"}
	keys, _ := os.ReadDir(c.Keys)
	for _, key := range keys {
		own = append(own, filepath.Join(c.Keys, key.Name()))
	}
	for _, name := range own {
		if sameFile(path, name) {
			return fmt.Errorf("%s is a part of the home; give --out another file", safe(path))
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// notOverwriting refuses an output that is also an input.
func notOverwriting(out string, inputs ...string) error {
	if slices.ContainsFunc(inputs, func(input string) bool { return sameFile(out, input) }) {
		return fmt.Errorf("%s is also an input, and would be lost; give --out another file", safe(out))
	}
	return nil
}

// openInput opens a file, or standard input for "-".
func (e *env) openInput(path string) (io.ReadCloser, error) {
	if path != "-" {
		return os.Open(path)
	}
	if isTerminal(e.stdin) {
		return nil, errors.New("standard input is a terminal; use a pipe, or name a file")
	}
	return io.NopCloser(e.stdin), nil
}

// readSmallInput reads a file that is not meant to be larger than a limit.
func (e *env) readSmallInput(path string, limit int64, what string) ([]byte, error) {
	file, err := e.openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is too large to be %s", safe(path), what)
	}
	return data, err
}

// homePolicy reads the policy, even if the home's keys are not usable.
func (e *env) homePolicy() (*trust.Policy, error) {
	if !e.app.Config.Exists() {
		if _, err := e.app.Keyring(); err != nil {
			return nil, err
		}
	}
	return e.app.Config.ReadPolicy()
}

// keptCheckpoint reads a checkpoint of this home's log, or gives nil for "".
func (e *env) keptCheckpoint(path string) (*receipt.Checkpoint, error) {
	if path == "" {
		return nil, nil
	}
	data, err := e.readSmallInput(path, 1<<20, "a checkpoint")
	if err != nil {
		return nil, fmt.Errorf("%w; give a file that counterfoil checkpoint wrote", err)
	}
	policy, err := e.app.Config.ReadPolicy()
	if err != nil {
		return nil, err
	}
	kept, err := verify.Checkpoint(data, policy)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; give a file that counterfoil checkpoint wrote in this home", safe(path), err)
	}
	return &kept, nil
}
