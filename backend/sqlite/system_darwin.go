package sqlite

import "golang.org/x/sys/unix"

func identifyFile(path string) (fileID, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return fileID{}, statError(path, err)
	}
	return fileID{number: stat.Ino, born: max(0, stat.Btim.Nano())}, nil
}

func networkFileSystem(path string) string {
	var system unix.Statfs_t
	if unix.Statfs(path, &system) != nil || system.Flags&unix.MNT_LOCAL != 0 {
		return ""
	}
	return unix.ByteSliceToString(system.Fstypename[:])
}
