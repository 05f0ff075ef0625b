package zookeeper

import (
	"crypto/tls"
	"time"

	"github.com/simba-go/simba/internal/store/recovery"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// Option adjusts a backend made by [New].
type Option func(*settings)

type settings struct{ zkconn.Config }

// ACL says who may use the nodes that the backend creates. Nodes that exist keep
// the ACL that they have.
type ACL string

const (
	// ACLAuto is the default: [ACLCreator] if there are credentials, and otherwise [ACLOpen].
	ACLAuto ACL = zkconn.ACLAuto
	// ACLOpen lets anyone read, change and delete.
	ACLOpen ACL = zkconn.ACLOpen
	// ACLCreator admits only the identity that made the node, so all clients of a
	// root must share one. It needs [WithAuth] or a client certificate.
	ACLCreator ACL = zkconn.ACLCreator
)

// WithRoot sets the path under which all nodes lie. The default is "/simba".
func WithRoot(path string) Option {
	return func(s *settings) { s.Root = path }
}

// WithConnectionTimeout limits the wait for a new connection. The default is 15 s.
func WithConnectionTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.ConnectionTimeout = timeout }
}

// WithAuth presents credentials on every connection. Those of the usual scheme,
// "digest", are "user:password", and travel in the clear unless TLS is on.
func WithAuth(scheme, credentials string) Option {
	return func(s *settings) { s.AuthScheme, s.Credentials = scheme, credentials }
}

// WithACL sets who may use new nodes.
func WithACL(acl ACL) Option {
	return func(s *settings) { s.ACL = string(acl) }
}

// WithTLS connects over TLS. Unless config names a server, each is verified under
// its name in the connect string. A nil config means no TLS.
func WithTLS(config *tls.Config) Option {
	return func(s *settings) { s.TLS = config.Clone() }
}

// WithRecoveryWait sets how long nothing is granted after the store may have lost
// writes. The default is the longest session timeout among its clients, and anything
// shorter can give two holders. Zero suits a throwaway store.
func WithRecoveryWait(wait time.Duration) Option {
	return func(s *settings) { s.RecoveryWait = recovery.FixedWait(wait) }
}

// WithMaxBuffer gives the servers' jute.maxbuffer, if it is not their default of
// 1,048,575 bytes. It bounds how many leases one session may hold. A value above
// the servers' lets a session grow so large that its end takes the ensemble down.
func WithMaxBuffer(bytes int) Option {
	return func(s *settings) { s.MaxBuffer = bytes }
}
