//go:build linux || darwin

package sqlite

import "golang.org/x/sys/unix"

// A label is an extended attribute, and so goes when SQLite removes the file.
const labelAttribute = "user.simba.database"

func writeLabel(path, label string) {
	_ = unix.Setxattr(path, labelAttribute, []byte(label), 0) // Not every file system has them.
}

func readLabel(path string) string {
	label := make([]byte, 128)
	size, err := unix.Getxattr(path, labelAttribute, label)
	if err != nil {
		return ""
	}
	return string(label[:size])
}
