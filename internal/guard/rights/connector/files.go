package connector

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	filesConnector = "files"
	noteSuffix     = ".QUARANTINED"
)

// errAbsent keeps a misspelt path from passing for a contained one.
var errAbsent = errors.New("nothing is at files.path, and Counterfoil did not take it away; check the binding")

// A tree is a file or a folder. Every access goes through [os.Root], which the
// kernel keeps from leaving the root whatever is renamed or linked meanwhile.
type tree struct{ *FilesBinding }

func (t tree) name() string { return filepath.Clean(t.Path) }

func (t tree) shown() string { return filepath.Join(t.Root, t.Path) }

func (t tree) within(run *Run, do func(*os.Root) error) error {
	root, err := os.OpenRoot(run.path(t.Root))
	if err != nil {
		return fmt.Errorf("cannot open files.root: %w", err)
	}
	defer root.Close()
	return do(root)
}

// present refuses links even within the root: moving one would leave the data.
func present(root *os.Root, name string) (bool, error) {
	path := ""
	for part := range strings.SplitSeq(name, string(filepath.Separator)) {
		path = filepath.Join(path, part)
		switch info, err := root.Lstat(path); {
		case errors.Is(err, fs.ErrNotExist):
			return false, nil
		case err != nil:
			return false, err
		case !info.IsDir() && !info.Mode().IsRegular():
			return false, notPlain(path)
		}
	}
	return true, nil
}

func notPlain(path string) error {
	return fmt.Errorf("%s is a link or a special file, which is never followed; bind the real files", path)
}

// digest covers the names and contents of all that is at a path.
func digest(ctx context.Context, root *os.Root, name string) (sum string, files int, err error) {
	all := sha256.New()
	top := filepath.ToSlash(name)
	err = fs.WalkDir(root.FS(), top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case !entry.Type().IsRegular():
			return notPlain(path)
		}
		file, err := root.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		content := sha256.New()
		_, err = io.Copy(content, file)
		fmt.Fprintf(all, "%q %x\n", strings.TrimPrefix(path, top), content.Sum(nil))
		files++
		return errors.Join(err, ctx.Err())
	})
	return fmt.Sprintf("%x", all.Sum(nil)), files, err
}

// flush makes a change to folders durable, where the system lets a folder be synced.
func flush(root *os.Root, names ...string) {
	for _, name := range names {
		if dir, err := root.Open(filepath.Dir(name)); err == nil {
			_ = dir.Sync()
			dir.Close()
		}
	}
}

func (t tree) Preview(ctx context.Context, run *Run) (found string, err error) {
	err = t.within(run, func(root *os.Root) error {
		if there, err := present(root, t.name()); !there {
			found = "nothing is there"
			return err
		}
		_, files, err := digest(ctx, root, t.name())
		found = fmt.Sprintf("files there: %d", files)
		return err
	})
	return found, err
}

func (t tree) look(run *Run, do func(root *os.Root, there bool) (Probe, error)) (probe Probe) {
	err := t.within(run, func(root *os.Root) error {
		there, err := present(root, t.name())
		if err != nil {
			return err
		}
		probe, err = do(root, there)
		return err
	})
	if err != nil {
		return blind(filesConnector, err)
	}
	return probe
}

func (t tree) ProbeRestored(_ context.Context, run *Run) Probe {
	return t.look(run, func(root *os.Root, there bool) (Probe, error) {
		if !there {
			return failed(filesConnector, "nothing is at the path"), nil
		}
		file, err := root.Open(t.name())
		if err != nil {
			return Probe{}, err
		}
		return passed(filesConnector, "the path can be opened"), file.Close()
	})
}

// A move quarantines a tree.
type move struct{ tree }

// A slot is where one copy went. What is published again gets another.
type slot struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

func (m move) Target() string { return fmt.Sprintf("files move %q", m.shown()) }

func (m move) Describe() (apply, undo string) {
	return fmt.Sprintf("move %s into %s", m.shown(), filepath.Join(m.Root, m.QuarantineDir())), "move " + m.shown() + " back"
}

func (m move) Apply(ctx context.Context, run *Run) (changed bool, err error) {
	var slots []slot
	if err := run.load(&slots); err != nil {
		return false, err
	}
	err = m.within(run, func(root *os.Root) (err error) {
		changed, err = present(root, m.name())
		switch {
		case err != nil:
		case changed:
			err = m.takeAway(ctx, root, run, slots)
		case slots == nil:
			err = errAbsent
		}
		if err != nil {
			return err
		}
		return m.leaveNote(root, run)
	})
	return changed, err
}

func (m move) takeAway(ctx context.Context, root *os.Root, run *Run, slots []slot) (err error) {
	var next slot
	if next.Digest, _, err = digest(ctx, root, m.name()); err != nil {
		return err
	}
	folder := sha256.Sum256([]byte(filepath.ToSlash(m.name())))
	for n, taken := 1, true; taken; n++ {
		next.Path = filepath.Join(m.QuarantineDir(), fmt.Sprintf("%x-%d", folder[:8], n), filepath.Base(m.name()))
		if taken, err = present(root, next.Path); err != nil {
			return err
		}
	}
	// An attempt that was cut short may have saved this slot and left it empty.
	slots = slices.DeleteFunc(slots, func(s slot) bool { return s.Path == next.Path })
	if err := run.store(append(slots, next)); err != nil {
		return err
	}
	if err := root.MkdirAll(filepath.Dir(next.Path), 0o700); err != nil {
		return err
	}
	defer flush(root, next.Path, filepath.Dir(next.Path), m.name())
	return root.Rename(m.name(), next.Path)
}

// leaveNote never writes through what is there already.
func (m move) leaveNote(root *os.Root, run *Run) error {
	note, err := root.OpenFile(m.name()+noteSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintf(note, "%s is in quarantine, because the right to use its source has changed.\n", run.Asset)
	return errors.Join(err, note.Close())
}

func (m move) Probe(ctx context.Context, run *Run) Probe {
	return m.look(run, func(root *os.Root, there bool) (Probe, error) {
		var slots []slot
		switch err := run.load(&slots); {
		case there:
			return failed(filesConnector, "the path still exists"), nil
		case slots == nil:
			return failed(filesConnector, "nothing was moved"), err
		}
		last := slots[len(slots)-1]
		if sum, _, err := digest(ctx, root, last.Path); sum != last.Digest || err != nil {
			return failed(filesConnector, "the quarantine does not hold what was moved"), err
		}
		return passed(filesConnector, "the path is gone, and the quarantine holds what it held"), nil
	})
}

// Undo brings back the latest copy, and overwrites nothing.
func (m move) Undo(ctx context.Context, run *Run) (changed bool, err error) {
	var slots []slot
	if err := run.load(&slots); err != nil || slots == nil {
		return false, err
	}
	last := slots[len(slots)-1]
	err = m.within(run, func(root *os.Root) error {
		there, err := present(root, m.name())
		if err != nil {
			return err
		}
		changed, err = present(root, last.Path)
		switch {
		case err != nil:
			return err
		case changed && there:
			return errors.New("something new is at files.path; move it away, and plan the undo again")
		case changed:
			if sum, _, err := digest(ctx, root, last.Path); sum != last.Digest || err != nil {
				return errors.Join(fmt.Errorf("%s has changed in quarantine, and stays there", last.Path), err)
			}
			if err := root.Rename(last.Path, m.name()); err != nil {
				return err
			}
			flush(root, m.name(), last.Path)
			_ = root.Remove(filepath.Dir(last.Path)) // Only if it is empty.
		}
		if err := root.Remove(m.name() + noteSuffix); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	return changed, err
}

// A removal purges a tree.
type removal struct{ tree }

func (r removal) Target() string { return fmt.Sprintf("files delete %q", r.shown()) }

func (r removal) Describe() (apply, undo string) { return "delete " + r.shown(), "" }

func (r removal) Apply(ctx context.Context, run *Run) (changed bool, err error) {
	err = r.within(run, func(root *os.Root) (err error) {
		changed, err = present(root, r.name())
		if err != nil || !changed && len(run.Saved) > 0 {
			return err
		}
		if !changed {
			return errAbsent
		}
		sum, _, err := digest(ctx, root, r.name())
		if err != nil {
			return err
		}
		if err := run.store(slot{Digest: sum}); err != nil {
			return err
		}
		defer flush(root, r.name())
		return root.RemoveAll(r.name())
	})
	return changed, err
}

func (r removal) Probe(_ context.Context, run *Run) Probe {
	return r.look(run, func(_ *os.Root, there bool) (Probe, error) {
		if there {
			return failed(filesConnector, "the path still exists"), nil
		}
		return passed(filesConnector, "the path is gone"), nil
	})
}

func (removal) Undo(context.Context, *Run) (bool, error) { return permanent("deleting files") }
