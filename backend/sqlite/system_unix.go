//go:build unix

package sqlite

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// lockDirectory fails with errChanging if another has the lock.
func lockDirectory(path string) (unlock func(), _ error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// Where the system has no such lock, going on without it is the best that is left.
	if errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil, errors.Join(errChanging, dir.Close())
	}
	return func() { _ = dir.Close() }, nil
}

// statError is nil for a missing file.
func statError(path string, err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return &fs.PathError{Op: "stat", Path: path, Err: err}
}
