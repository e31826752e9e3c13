// Package atomicfile writes files that appear whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// A File is written beside its path, and moved there when it is complete.
type File struct {
	*os.File
	path string
}

// Create starts a file. The caller must call Discard, also after a commit.
func Create(path string, perm fs.FileMode) (*File, error) {
	// Replace what a link points to, and leave the link.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temporary := filepath.Join(filepath.Dir(path), "."+rand.Text()[:12]+".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		pathErr.Path = path
	}
	if err != nil {
		return nil, err
	}
	return &File{file, path}, nil
}

// Commit makes the file durable and moves it into place.
func (f *File) Commit() error { return f.finish(os.Rename) }

// CommitUnsynced moves the file into place without waiting for the disk, for
// files that are many and can be made again.
func (f *File) CommitUnsynced() error {
	if err := f.Close(); err != nil {
		return err
	}
	return os.Rename(f.Name(), f.path)
}

func (f *File) finish(place func(from, to string) error) error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := place(f.Name(), f.path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(f.path)); err == nil {
		_ = dir.Sync() // Not every system can sync a folder.
		dir.Close()
	}
	return nil
}

// Discard removes whatever was not committed.
func (f *File) Discard() {
	f.Close()
	os.Remove(f.Name())
}

// Write replaces the file at path.
func Write(path string, data []byte, perm fs.FileMode) error {
	return write(path, data, perm, os.Rename)
}

// WriteNew is Write for a file that must never be replaced. Its error matches
// [fs.ErrExist] if there is one already.
func WriteNew(path string, data []byte, perm fs.FileMode) error {
	return write(path, data, perm, func(from, to string) error {
		err := os.Link(from, to)
		if err == nil || errors.Is(err, fs.ErrExist) {
			return err
		}
		// Some file systems have no hard links.
		if _, err := os.Lstat(to); err == nil {
			return fs.ErrExist
		}
		return os.Rename(from, to)
	})
}

func write(path string, data []byte, perm fs.FileMode, place func(from, to string) error) error {
	file, err := Create(path, perm)
	if err != nil {
		return err
	}
	defer file.Discard()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.finish(place)
}
