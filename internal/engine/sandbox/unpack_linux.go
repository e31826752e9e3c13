package sandbox

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/klauspost/compress/zstd"
)

const (
	maxImageEntries = 1 << 20
	whiteout        = ".wh."
	opaqueWhiteout  = ".wh..wh..opq"
)

var (
	errImageSize   = fmt.Errorf("the image and inputs unpack to more than %d GiB or %d files; make them smaller", maxImageBytes>>30, maxImageEntries)
	errOutsideRoot = errors.New("an entry is named outside the image's root")
)

// A rootFS is a container's root while it is built. Links in it are followed as
// the container would follow them, so none leads out. Everything belongs to us and
// is readable by all, because the agent's user is not the one that the image names.
type rootFS struct {
	dir string
	// What may still be added.
	bytes, entries int64
	// fresh holds what the current layer wrote, which its whiteouts do not hide.
	fresh map[string]bool
}

func newRootFS(dir string) (*rootFS, error) {
	return &rootFS{dir: dir, bytes: maxImageBytes, entries: maxImageEntries}, makeFolders(dir)
}

// addLayer applies one layer: a tar archive, plain or under gzip or zstd.
func (r *rootFS) addLayer(ctx context.Context, blob io.Reader) error {
	plain, err := decompress(blob)
	if err != nil {
		return err
	}
	defer plain.Close()
	r.fresh = map[string]bool{}
	for archive := tar.NewReader(contextReader{ctx, plain}); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		err = r.addEntry(header, archive)
		if err != nil {
			return err
		}
	}
}

func decompress(blob io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(blob, 64<<10)
	switch magic, _ := buffered.Peek(4); {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(buffered)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		// With one worker nothing reads ahead, behind the back of the digest check.
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}

func (r *rootFS) charge(size int64) error {
	if size > r.bytes || r.entries == 0 {
		return errImageSize
	}
	r.bytes, r.entries = r.bytes-max(size, 0), r.entries-1
	return nil
}

func (r *rootFS) addEntry(header *tar.Header, content io.Reader) error {
	if err := r.charge(header.Size); err != nil {
		return err
	}
	path, err := r.place(header.Name)
	if err != nil || path == r.dir || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	folder := filepath.Dir(path)
	name := filepath.Base(path)
	if name == opaqueWhiteout {
		return r.hideChildren(folder)
	}
	if hidden, ok := strings.CutPrefix(name, whiteout); ok {
		if hidden == "" || hidden == "." || hidden == ".." {
			return errOutsideRoot
		}
		return r.hide(filepath.Join(folder, hidden))
	}
	for written := path; written != r.dir && !r.fresh[written]; written = filepath.Dir(written) {
		r.fresh[written] = true
	}
	if header.Typeflag == tar.TypeDir && isFolder(path) {
		return nil
	}
	if err := vacate(path); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return makeFolders(path)
	case tar.TypeReg, tar.TypeGNUSparse:
		if err := writeFile(path, header.FileInfo().Mode(), content); err != nil {
			return err
		}
		// Python compares this time with the one in its compiled files.
		return os.Chtimes(path, header.ModTime, header.ModTime)
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, path)
	case tar.TypeLink:
		original, err := r.place(header.Linkname)
		if err != nil {
			return err
		}
		return os.Link(original, path)
	}
	return nil // Devices and pipes are left out.
}

// place returns where a name lies on the host, following links in all but its last part.
func (r *rootFS) place(name string) (string, error) {
	name = filepath.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(name) {
		return "", errOutsideRoot
	}
	folder, err := securejoin.SecureJoin(r.dir, filepath.Dir(name))
	return filepath.Join(folder, filepath.Base(name)), err
}

// hide removes what lower layers put at path.
func (r *rootFS) hide(path string) error {
	if !r.fresh[path] {
		return os.RemoveAll(path)
	}
	return r.hideChildren(path)
}

func (r *rootFS) hideChildren(folder string) error {
	if !isFolder(folder) {
		return nil
	}
	children, err := os.ReadDir(folder)
	for _, child := range children {
		err = errors.Join(err, r.hide(filepath.Join(folder, child.Name())))
	}
	return err
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// vacate leaves path free and its folder present.
func vacate(path string) error {
	if err := makeFolders(filepath.Dir(path)); err != nil {
		return err
	}
	return os.RemoveAll(path)
}

// makeFolders is os.MkdirAll, whatever the umask.
func makeFolders(path string) error {
	if isFolder(path) {
		return nil
	}
	if err := makeFolders(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o755); err != nil {
		return err
	}
	return os.Chmod(path, 0o755)
}

// writeFile makes a new file. Of mode it keeps only whether it can be executed.
func writeFile(path string, mode fs.FileMode, content io.Reader) error {
	permissions := fs.FileMode(0o644)
	if mode&0o111 != 0 {
		permissions = 0o755
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(permissions), file.Close())
}
