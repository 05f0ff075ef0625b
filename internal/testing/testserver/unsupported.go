//go:build !unix

package testserver

import (
	"fmt"
	"syscall"
)

type account struct{}

// lookUpAccount is the first step of Start, so nothing else here is reached.
func lookUpAccount(string) (*account, error) {
	return nil, fmt.Errorf("%w: test servers run on Unix only", ErrMissing)
}

func (*account) own(string) error                 { return nil }
func (*account) attributes() *syscall.SysProcAttr { return nil }

func (*process) freeze() {}
func (*process) thaw()   {}
func (*process) kill()   {}
