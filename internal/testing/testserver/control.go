package testserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"
)

const (
	startLimit    = 2 * time.Minute
	probeLimit    = 5 * time.Second
	probeInterval = 20 * time.Millisecond
	stopLimit     = 20 * time.Second
)

func (s *Server) launch(ctx context.Context) error {
	command, err := s.spec.Command(s)
	if err != nil {
		return err
	}
	if s.process, err = s.spawn(command[0], command[1:]); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		if err = s.probe(ctx); err == nil {
			return nil
		}
		select {
		case <-s.process.exited:
			return fmt.Errorf("it ended with %v", s.process.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("%w; the last probe said: %w", ctx.Err(), err)
		case <-time.After(probeInterval):
		}
	}
}

func (s *Server) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	if s.spec.Ready != nil {
		return s.spec.Ready(ctx, s)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr())
	if err != nil {
		return err
	}
	return conn.Close()
}

// Stop shuts the server down cleanly, frozen or not, and waits for that. It keeps
// its ports and data. One that takes too long is killed, and that is an error.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stop()
}

func (s *Server) stop() error {
	if s.process == nil {
		return nil
	}
	defer s.kill()
	s.process.thaw()
	_ = s.process.cmd.Process.Signal(cmp.Or(s.spec.StopSignal, syscall.SIGTERM)) // It may have ended already.
	select {
	case <-s.process.exited:
		return nil
	case <-time.After(stopLimit):
		return fmt.Errorf("%s did not stop in %v and was killed", s.spec.Name, stopLimit)
	}
}

// Kill ends the server and its children as a crash would, and waits for that. It
// keeps its ports and data.
func (s *Server) Kill() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill()
	return nil
}

func (s *Server) kill() {
	if s.process != nil {
		s.process.kill()
		s.process = nil
	}
}

// Restart runs the server again on its ports and data, after a [Server.Stop] if
// it is up, and waits until it is ready.
func (s *Server) Restart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New(s.spec.Name + " is closed")
	}
	if err := s.stop(); err != nil {
		return err
	}
	if err := s.launch(ctx); err != nil {
		s.kill()
		return s.explain(err)
	}
	return nil
}

// Freeze suspends the server and its children, and returns once none of them
// runs. Their sockets stay open.
func (s *Server) Freeze() error { return s.whileUp((*process).freeze) }

// Thaw undoes [Server.Freeze].
func (s *Server) Thaw() error { return s.whileUp((*process).thaw) }

func (s *Server) whileUp(do func(*process)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil || s.process.ended() {
		return errors.New(s.spec.Name + " is not running")
	}
	do(s.process)
	return nil
}
