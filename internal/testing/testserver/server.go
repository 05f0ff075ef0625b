package testserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// Spec says how to run a server.
type Spec struct {
	// Name labels the server's directory and its errors.
	Name string
	// User is the account to run as if the caller is root; "nobody" stands in if
	// there is no such account. It may be unable to reach root's conda environments.
	User string
	// ExtraPorts is the number of ports that it needs besides the first.
	ExtraPorts int
	// Env is added to the environment of its commands.
	Env []string
	// Prepare, if set, runs once, to write settings and to make the data.
	Prepare func(ctx context.Context, s *Server) error
	// Command gives the program and its arguments, at each start. The program must
	// stay in the foreground, and should log to its standard output or error.
	Command func(s *Server) ([]string, error)
	// Ready makes one attempt to use the server. If it is nil, an open port will do.
	Ready func(ctx context.Context, s *Server) error
	// StopSignal asks for a clean shutdown; the default is SIGTERM.
	StopSignal syscall.Signal
}

// Server is a server with its directory and ports. It is safe for concurrent
// use, but the functions of its [Spec] must not stop, freeze or restart it.
type Server struct {
	// Dir is the working directory of its commands. Close removes it.
	Dir string
	// Port is its first port, and Ports all of them.
	Port  int
	Ports []int

	spec     Spec
	account  *account
	claims   []io.Closer
	log      *os.File
	watchdog *watchdog

	mu      sync.Mutex
	process *process // nil while it is down
	closed  bool
}

// Start prepares a server, runs it and waits until it is ready. The context
// limits that, not the server's life. An error quotes the server's log.
func Start(ctx context.Context, spec Spec) (*Server, error) {
	s := &Server{spec: spec}
	err := s.allocate()
	if err == nil && spec.Prepare != nil {
		err = spec.Prepare(ctx, s)
	}
	if err == nil {
		err = s.launch(ctx)
	}
	if err != nil {
		err = s.explain(err)
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) allocate() (err error) {
	if s.account, err = lookUpAccount(s.spec.User); err != nil {
		return err
	}
	if s.Dir, err = os.MkdirTemp("", "simba-"+s.spec.Name+"-"); err != nil {
		return err
	}
	if s.watchdog, err = startWatchdog(s.Dir); err != nil {
		return err
	}
	for range 1 + s.spec.ExtraPorts {
		port, claim, err := reservePort()
		if err != nil {
			return err
		}
		s.Ports, s.claims = append(s.Ports, port), append(s.claims, claim)
	}
	s.Port = s.Ports[0]
	if s.log, err = os.OpenFile(s.Path(logName), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644); err != nil {
		return err
	}
	return errors.Join(s.account.own(s.Dir), s.account.own(s.log.Name()))
}

// Addr is the host and the first port.
func (s *Server) Addr() string { return address(s.Port) }

// Path names a file in the server's directory.
func (s *Server) Path(name string) string { return filepath.Join(s.Dir, name) }

// WriteFile writes a file, which only the server's account may read, in its directory.
func (s *Server) WriteFile(name, content string) error {
	if err := os.WriteFile(s.Path(name), []byte(content), 0o600); err != nil {
		return err
	}
	return s.account.own(s.Path(name))
}

// Run runs a command to its end, with the server's account, directory and log.
func (s *Server) Run(ctx context.Context, program string, args ...string) error {
	p, err := s.spawn(program, args)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.kill)()
	<-p.exited
	if p.err != nil {
		return fmt.Errorf("%s: %w", program, errors.Join(p.err, ctx.Err()))
	}
	return nil
}

func (s *Server) spawn(program string, args []string) (*process, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.Dir
	cmd.Env = append(cmd.Environ(), s.spec.Env...)
	cmd.Stdout, cmd.Stderr = s.log, s.log
	cmd.SysProcAttr = s.account.attributes()
	return startProcess(cmd, s.watchdog)
}

// Close stops the server and removes all that it had. It may be repeated.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	_ = s.stop() // If it had to be killed, no matter: its data is about to go.
	for _, claim := range s.claims {
		claim.Close()
	}
	s.log.Close()
	s.watchdog.close()
	return os.RemoveAll(s.Dir)
}

const logName, logTailBytes = "server.log", 8 << 10

// Log returns the end of what the server and its commands have printed.
func (s *Server) Log() string {
	if s.log == nil {
		return ""
	}
	text, _ := os.ReadFile(s.log.Name())
	return string(text[max(0, len(text)-logTailBytes):])
}

func (s *Server) explain(err error) error {
	if errors.Is(err, ErrMissing) {
		return err
	}
	return fmt.Errorf("%s did not start: %w\n%s", s.spec.Name, err, s.Log())
}
