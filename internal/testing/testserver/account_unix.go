//go:build unix

package testserver

import (
	"errors"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// account is whom a server runs as; nil is the caller.
type account syscall.Credential

func lookUpAccount(name string) (*account, error) {
	if name == "" || os.Geteuid() != 0 {
		return nil, nil
	}
	found, err := user.Lookup(name)
	if err != nil {
		if found, err = user.Lookup("nobody"); err != nil {
			return nil, err
		}
	}
	uid, uidErr := strconv.Atoi(found.Uid)
	gid, gidErr := strconv.Atoi(found.Gid)
	return &account{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (a *account) own(path string) error {
	if a == nil {
		return nil
	}
	return os.Chown(path, int(a.Uid), int(a.Gid))
}

// A session of its own keeps a terminal's signals away, and the hang-up that the
// kernel sends to a frozen group when it is orphaned.
func (a *account) attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Credential: (*syscall.Credential)(a)}
}
