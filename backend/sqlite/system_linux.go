package sqlite

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func identifyFile(path string) (fileID, error) {
	var extended unix.Statx_t
	switch err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &extended); {
	case err == nil && extended.Mask&unix.STATX_BTIME != 0:
		return fileID{number: extended.Ino, born: max(0, extended.Btime.Sec*1e9+int64(extended.Btime.Nsec))}, nil
	case err == nil:
		return fileID{number: extended.Ino}, nil
	case err == unix.EINTR:
		return identifyFile(path)
	case err != unix.ENOSYS && err != unix.EPERM: // as from an old kernel or a sandbox
		return fileID{}, statError(path, err)
	}
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return fileID{}, statError(path, err)
	}
	return fileID{number: stat.Ino}, nil
}

// networkTypes has the numbers by which statfs knows file systems that hosts share.
// It leaves out 9p, which is also how sandboxes and virtual machines get a local disk.
var networkTypes = map[uint32]string{
	unix.NFS_SUPER_MAGIC: "NFS", unix.SMB_SUPER_MAGIC: "SMB", unix.SMB2_SUPER_MAGIC: "SMB", unix.CIFS_SUPER_MAGIC: "CIFS",
	unix.CEPH_SUPER_MAGIC: "CephFS", unix.AFS_SUPER_MAGIC: "AFS", unix.AFS_FS_MAGIC: "AFS", unix.CODA_SUPER_MAGIC: "Coda",
	unix.NCP_SUPER_MAGIC: "NCP", unix.OCFS2_SUPER_MAGIC: "OCFS2",
	0x01161970: "GFS2", 0x0bd00bd0: "Lustre", 0x47504653: "GPFS", 0x19830326: "BeeGFS",
}

// All of FUSE has one number, so these are known by their names in the table of mounts.
var networkMounts = []string{
	"fuse.sshfs", "fuse.glusterfs", "fuse.ceph-fuse", "fuse.s3fs", "fuse.gcsfuse", "fuse.rclone", "fuse.juicefs", "fuse.davfs",
}

func networkFileSystem(path string) string {
	var (
		system unix.Statfs_t
		file   unix.Stat_t
	)
	if unix.Statfs(path, &system) != nil {
		return ""
	}
	if uint32(system.Type) != unix.FUSE_SUPER_MAGIC || unix.Stat(path, &file) != nil {
		return networkTypes[uint32(system.Type)]
	}
	mounts, _ := os.ReadFile("/proc/self/mountinfo")                                                                      // Without it nothing is known against the mount.
	return networkMount(string(mounts), fmt.Sprintf("%d:%d", unix.Major(uint64(file.Dev)), unix.Minor(uint64(file.Dev)))) //nolint:unconvert // Dev has 32 bits on some processors.
}

// networkMount reads lines of the form "ID PARENT DEVICE ... - TYPE SOURCE OPTIONS".
func networkMount(mounts, device string) string {
	for line := range strings.Lines(mounts) {
		mount, system, _ := strings.Cut(line, " - ")
		kind, _, _ := strings.Cut(system, " ")
		if fields := strings.Fields(mount); len(fields) > 2 && fields[2] == device && slices.Contains(networkMounts, kind) {
			return kind
		}
	}
	return ""
}
