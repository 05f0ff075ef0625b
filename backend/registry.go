package backend

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Owned is a backend that made its own connections, and closes them.
type Owned interface {
	Backend
	io.Closer
}

// Describer is an [Owned] backend that says what it made of its URL, for the log.
type Describer interface {
	Describe() Description
}

// Description says which store a URL stands for. It holds no password.
type Description struct {
	// Store is the servers and the database as the driver understood them.
	Store string
	// Schema is where in that database the tables are, if the URL says.
	Schema string
	// Ignored names the parameters that have no effect.
	Ignored []string
}

// Describe lets a backend be a [Describer] by embedding its description.
func (d Description) Describe() Description { return d }

// Opener makes a backend from a URL whose scheme is in lower case. It does not
// call the store, so its error always means a bad URL. It refuses a parameter
// that it cannot honour and that may choose the server or the security. Its errors quote no
// password: see [ParseURL].
type Opener func(url string) (Owned, error)

var registry = struct {
	sync.RWMutex
	openers map[string]Opener
}{openers: map[string]Opener{}}

// Register makes [Open] pass URLs of a scheme, such as "postgres" or
// "jdbc:postgresql", to open. One that ends in a plus, as "postgresql+" does, stands for all
// that begin so. A backend calls it from its init function. It panics if the scheme is taken.
func Register(scheme string, open Opener) {
	registry.Lock()
	defer registry.Unlock()
	if _, taken := registry.openers[scheme]; taken {
		panic("backend: scheme " + scheme + " is registered twice")
	}
	registry.openers[scheme] = open
}

// Schemes lists the registered schemes in order.
func Schemes() []string {
	registry.RLock()
	defer registry.RUnlock()
	return slices.Sorted(maps.Keys(registry.openers))
}

func openerOf(scheme string) Opener {
	registry.RLock()
	defer registry.RUnlock()
	if open, found := registry.openers[scheme]; found {
		return open
	}
	return registry.openers[scheme[:strings.IndexByte(scheme, '+')+1]]
}

// Open makes a backend from a URL, without calling the store. The package that
// registers the URL's scheme must be imported. The connection strings of libpq, of the Go
// MySQL driver and of StackExchange.Redis have no scheme, and go as they are to the
// backends of "postgres", "mysql" and "redis".
func Open(url string) (Owned, error) {
	url = strings.TrimSpace(url)
	if url == "" {
		return nil, errors.New("the store URL is empty")
	}
	scheme, written := schemeOf(url)
	open := openerOf(scheme)
	if open == nil {
		return nil, fmt.Errorf("store URL %q: %w", Redact(url), unknownForm(url))
	}
	if written {
		url = scheme + url[len(scheme):]
	}
	store, err := open(url)
	if err != nil {
		return nil, fmt.Errorf("store URL %q: %w", Redact(url), err)
	}
	return store, nil
}
