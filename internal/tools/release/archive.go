package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"slices"
	"time"
)

// pack puts files in a folder of an archive, with no owner and one time for all.
func pack(folder string, files []file, at time.Time, asZip bool) (file, error) {
	files = slices.SortedFunc(slices.Values(files), func(a, b file) int { return cmp.Compare(a.name, b.name) })
	for i := range files {
		files[i].name = folder + "/" + files[i].name
	}
	extension, write := ".tar.gz", writeTar
	if asZip {
		extension, write = ".zip", writeZip
	}
	var packed bytes.Buffer
	err := write(&packed, files, at)
	return file{folder + extension, 0o644, packed.Bytes()}, err
}

func writeTar(w io.Writer, files []file, at time.Time) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: at}); err != nil {
			return err
		}
		if _, err := archive.Write(f.data); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), compressed.Close())
}

func writeZip(w io.Writer, files []file, at time.Time) error {
	archive := zip.NewWriter(w)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: at}
		header.SetMode(f.mode)
		member, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		_, err = member.Write(f.data)
		if err != nil {
			return err
		}
	}
	return archive.Close()
}
