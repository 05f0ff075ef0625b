package zkconn

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/internal/store/recovery"
	"github.com/simba-go/simba/internal/store/storeurl"
)

// The values of [Config.ACL].
const (
	ACLAuto    = "auto"
	ACLOpen    = "open"
	ACLCreator = "creator"
)

const (
	digest       = "digest"
	maxRootBytes = 512
	// minMaxBuffer leaves room for the largest stored state and the largest batch.
	minMaxBuffer = 256 << 10
)

// Config says how to reach an ensemble, and where on it to work.
type Config struct {
	// ConnectString is "host:port,host:port", and may end in a chroot path.
	ConnectString string
	// Root lies below the chroot; [Config.RootPath] joins the two.
	Root              string
	ConnectionTimeout time.Duration
	AuthScheme        string
	Credentials       string
	ACL               string
	// TLS is nil for plain TCP.
	TLS *tls.Config
	// MaxBuffer is the servers' jute.maxbuffer, in bytes.
	MaxBuffer    int
	RecoveryWait recovery.Wait

	// ignored has the parameters of its URL that have no effect.
	ignored []string
}

// NewConfig returns the defaults.
func NewConfig(connectString string) Config {
	return Config{
		ConnectString:     connectString,
		Root:              "/simba",
		ConnectionTimeout: 15 * time.Second,
		AuthScheme:        digest,
		ACL:               ACLAuto,
		MaxBuffer:         1<<20 - 1,
	}
}

// RootPath is the root as the servers name it, with no slash at its end. It is
// empty for the top of the tree.
func (c Config) RootPath() string {
	_, chroot := cutPath(c.ConnectString)
	return strings.TrimSuffix(chroot, "/") + strings.TrimSuffix(c.Root, "/")
}

// Restricted says whether new nodes are for their creator's identity alone.
func (c Config) Restricted() bool {
	return c.ACL == ACLCreator || c.ACL == ACLAuto && c.Credentials != ""
}

// NodeACL is the ACL to give a new node.
func (c Config) NodeACL() []zk.ACL {
	if c.Restricted() {
		return zk.AuthACL(zk.PermAll)
	}
	return zk.WorldACL(zk.PermAll)
}

// Validate says what is wrong, without calling a server or quoting a password.
func (c Config) Validate() error {
	if _, err := c.servers(); err != nil {
		return err
	}
	if err := c.validateRoot(); err != nil {
		return err
	}
	hasCertificate := c.TLS != nil && (len(c.TLS.Certificates) > 0 || c.TLS.GetClientCertificate != nil)
	switch {
	case c.ConnectionTimeout <= 0:
		return fmt.Errorf("connection-timeout must be positive, not %v", c.ConnectionTimeout)
	case c.MaxBuffer < minMaxBuffer:
		return fmt.Errorf("max-buffer must be at least %d bytes, not %d", minMaxBuffer, c.MaxBuffer)
	case !schemePattern.MatchString(c.AuthScheme):
		return errors.New("auth.scheme must be one word, such as digest")
	case c.AuthScheme != digest && c.Credentials == "":
		return errors.New("auth.scheme is set, but auth.credentials is not")
	case c.AuthScheme == digest && c.Credentials != "" && !strings.Contains(c.Credentials, ":"):
		return errors.New("auth.credentials must be user:password for the digest scheme")
	case c.ACL != ACLAuto && c.ACL != ACLOpen && c.ACL != ACLCreator:
		return storeurl.BadValue("acl", c.ACL, "auto, open or creator")
	case c.ACL == ACLCreator && c.Credentials == "" && !hasCertificate:
		return errors.New("acl=creator needs auth.credentials or a TLS client certificate")
	}
	return c.RecoveryWait.Validate()
}

func (c Config) validateRoot() error {
	root := c.RootPath()
	if !strings.HasPrefix(c.Root, "/") {
		return fmt.Errorf("root %q must begin with a slash", c.Root)
	}
	if len(root) > maxRootBytes {
		return fmt.Errorf("root is %d bytes long, and the limit is %d", len(root), maxRootBytes)
	}
	if strings.HasPrefix(root+"/", "/zookeeper/") {
		return errors.New("root must not lie in /zookeeper, which the servers keep for themselves")
	}
	for _, name := range strings.Split(root, "/")[1:] {
		if err := CheckName(name); err != nil {
			return fmt.Errorf("root %q: %w", root, err)
		}
	}
	return nil
}

// CheckName says why a name cannot be one step of a path.
func CheckName(name string) error {
	if name == "" || name == "." || name == ".." {
		return fmt.Errorf("a node cannot be named %q", name)
	}
	for _, r := range name {
		if r == '/' || r < ' ' || r >= 0x7f && r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0 {
			return fmt.Errorf("the name of a node cannot hold %q", r)
		}
	}
	return nil
}

var schemePattern = regexp.MustCompile(`^[\w.-]+$`)

var serverPattern = regexp.MustCompile(`^(?:([\w.-]+)|\[([\w:.%-]+)\])(?::(\d+))?$`)

// servers keeps host names, so that each dial resolves them afresh. Its errors
// quote nothing, since a mistyped URL can put a password here.
func (c Config) servers() ([]string, error) {
	list, _ := cutPath(c.ConnectString)
	if strings.TrimSpace(list) == "" {
		return nil, errors.New("the connect string names no server")
	}
	servers := strings.Split(list, ",")
	for i, server := range servers {
		match := serverPattern.FindStringSubmatch(strings.TrimSpace(server))
		if match == nil {
			return nil, fmt.Errorf("server %d of the connect string is not HOST or HOST:PORT", i+1)
		}
		port := match[3]
		if port == "" {
			port = strconv.Itoa(zk.DefaultPort)
		}
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return nil, fmt.Errorf("server %d of the connect string needs a port from 1 to 65535", i+1)
		}
		servers[i] = net.JoinHostPort(match[1]+match[2], port)
	}
	return servers, nil
}

func cutPath(text string) (servers, path string) {
	if slash := strings.IndexByte(text, '/'); slash >= 0 {
		return text[:slash], text[slash:]
	}
	return text, ""
}
