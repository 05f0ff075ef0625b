package testserver

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
)

var errShort = errors.New("no server is started under -short")

// Check ends the test if err is not nil. It skips the test under -short, and for
// [ErrMissing] unless SIMBA_REQUIRE_SERVERS is 1. It fails it for anything else.
func Check(t testing.TB, err error) {
	t.Helper()
	switch {
	case err == nil:
	case errors.Is(err, errShort), errors.Is(err, ErrMissing) && os.Getenv("SIMBA_REQUIRE_SERVERS") != "1":
		t.Skip(err)
	default:
		t.Fatal(err)
	}
}

// StartForTest starts a server that is closed when the test ends.
func StartForTest(t testing.TB, spec Spec) *Server {
	t.Helper()
	s, err := Start(t.Context(), spec)
	Check(t, err)
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	s.logOnFailure(t)
	return s
}

func (s *Server) logOnFailure(t testing.TB) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("end of the log of %s:\n%s", s.spec.Name, s.Log())
		}
	})
}

// Shared is one server for all of a package's tests, started by the first that
// asks for it. Close it from TestMain:
//
//	func TestMain(m *testing.M) {
//		defer shared.Close()
//		m.Run()
//	}
type Shared struct {
	Spec Spec

	once   sync.Once
	server *Server
	err    error
}

// Get returns the running server, or ends the test as [Check] does.
func (s *Shared) Get(t testing.TB) *Server {
	t.Helper()
	s.once.Do(func() { s.server, s.err = Start(context.Background(), s.Spec) })
	Check(t, s.err)
	s.server.logOnFailure(t)
	return s.server
}

// Close closes the server if it was started.
func (s *Shared) Close() error {
	s.once.Do(func() { s.err = errors.New("the shared " + s.Spec.Name + " is closed") })
	if s.server == nil {
		return nil
	}
	return s.server.Close()
}
