package sqlite

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/windows"
)

// identifyFile opens the file with no access to its data. Windows ties locks to the
// handle that took them, so closing this one drops none.
func identifyFile(path string) (fileID, error) {
	const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return fileID{}, err
	}
	handle, err := windows.CreateFile(name, 0, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fileID{}, nil
	}
	var info windows.ByHandleFileInformation
	if err == nil {
		err = errors.Join(windows.GetFileInformationByHandle(handle, &info), windows.CloseHandle(handle))
	}
	if err != nil {
		return fileID{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return fileID{number: uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow), born: max(0, info.CreationTime.Nanoseconds())}, nil
}

// lockDirectory needs no lock: Windows refuses to remove a journal that SQLite has open.
func lockDirectory(string) (unlock func(), _ error) { return func() {}, nil }

func networkFileSystem(path string) string {
	name, err := windows.UTF16PtrFromString(path)
	volume := make([]uint16, windows.MAX_LONG_PATH)
	if err != nil || windows.GetVolumePathName(name, &volume[0], uint32(len(volume))) != nil || windows.GetDriveType(&volume[0]) != windows.DRIVE_REMOTE {
		return ""
	}
	return "the share " + windows.UTF16ToString(volume)
}
