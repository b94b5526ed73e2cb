package persistence

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// WriteFile makes a file that is whole and on disk, or not there at all.
// It stays under another name until check, if there is one, has passed it.
func WriteFile(path string, content io.Reader, check func(io.Reader) error) (err error) {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	size, err := io.Copy(file, content)
	if err == nil && check != nil {
		err = check(io.NewSectionReader(file, 0, size))
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return syncDirectory(filepath.Dir(path))
}

func writeSynced(path string, content []byte) error {
	return WriteFile(path, bytes.NewReader(content), nil)
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		// Windows cannot sync a directory.
		return nil
	}
	return syncFile(path, os.O_RDONLY)
}

// syncParent makes the name of a new directory durable. A parent that may be
// entered but not read cannot be opened for that. Whoever owns such a parent
// has normally made the directory, some time before.
func syncParent(path string) error {
	if err := syncDirectory(filepath.Dir(filepath.Clean(path))); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func syncFile(path string, flag int) error {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
