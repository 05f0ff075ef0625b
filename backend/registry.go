package backend

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Owned is a backend that made its own connections, and closes them.
type Owned interface {
	Backend
	io.Closer
}

// Opener makes a backend from a URL whose scheme is in lower case. It does not
// call the store, so its error always means a bad URL. It refuses parameters
// that it does not know, and its errors quote no password.
type Opener func(url string) (Owned, error)

var registry = struct {
	sync.RWMutex
	openers map[string]Opener
}{openers: map[string]Opener{}}

// Register makes [Open] pass URLs of a scheme, such as "postgres" or
// "jdbc:postgresql", to open. A backend calls it from its init function. It
// panics if the scheme is taken.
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

// A bare word is a scheme too, as in "local".
var schemePattern = regexp.MustCompile(`^((?i:jdbc:)?[A-Za-z][A-Za-z0-9+.-]*)(?::|\?|$)`)

// Open makes a backend from a URL, without calling the store. The package that
// registers the URL's scheme must be imported.
func Open(url string) (Owned, error) {
	url = strings.TrimSpace(url)
	if url == "" {
		return nil, errors.New("the store URL is empty")
	}
	var scheme string
	if match := schemePattern.FindStringSubmatch(url); match != nil {
		scheme = strings.ToLower(match[1])
	}
	registry.RLock()
	open := registry.openers[scheme]
	registry.RUnlock()
	if open == nil {
		return nil, fmt.Errorf("store URL %q: %s", Redact(url), schemeRule())
	}
	store, err := open(scheme + url[len(scheme):])
	if err != nil {
		return nil, fmt.Errorf("store URL %q: %w", Redact(url), err)
	}
	return store, nil
}

func schemeRule() string {
	schemes := Schemes()
	if len(schemes) == 0 {
		return "no backend is linked into this program; import the store's package"
	}
	return "it must begin with the scheme of a backend that this program imports: " + strings.Join(schemes, ", ")
}
