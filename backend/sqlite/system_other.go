//go:build unix && !linux && !darwin

package sqlite

import "golang.org/x/sys/unix"

func identifyFile(path string) (fileID, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return fileID{}, statError(path, err)
	}
	return fileID{number: uint64(stat.Ino)}, nil
}

// networkFileSystem cannot tell: these systems share no call for it.
func networkFileSystem(string) string { return "" }
