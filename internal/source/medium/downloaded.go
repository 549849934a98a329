package medium

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

// Downloaded returns a file in the download cache as a release, under the name that it was published by.
func Downloaded(cached, name string) (Files, error) {
	file, err := os.Open(cached)
	if err != nil {
		return Files{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Files{}, err
	}
	name = path.Base(name)
	if !fs.ValidPath(name) || name == "." {
		name = "download"
	}
	files := archive.NewFS()
	if err := files.Add(archive.Entry{Name: name, Size: info.Size()}, file); err != nil {
		return Files{}, errors.Join(err, files.Close())
	}
	return Files{FS: files, File: name, Close: files.Close}, nil
}
