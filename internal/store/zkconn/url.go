package zkconn

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/storeurl"
)

// Schemes lists those that [ParseURL] takes.
func Schemes() []string { return []string{"zookeeper", "zk"} }

var parameters = []string{"connect-string", "root", "connection-timeout", "auth.scheme", "auth.credentials", "acl", "max-buffer"}

// ParseURL reads and validates zookeeper://[user:password@]host:port,.../root?...
// It loads the TLS files that the URL names. Its errors quote no password.
func ParseURL(text string) (Config, error) {
	u, err := asParameters(text)
	if err != nil {
		return Config{}, err
	}
	params := u.Params
	if params.Has("auth.credentials") && params.Get("auth.credentials") == "" {
		return Config{}, errors.New("auth.credentials: it is empty")
	}
	c := NewConfig(storeurl.Take(params, "connect-string"))
	for key, field := range map[string]*string{"root": &c.Root, "auth.scheme": &c.AuthScheme, "auth.credentials": &c.Credentials, "acl": &c.ACL} {
		if params.Has(key) {
			*field = storeurl.Take(params, key)
		}
	}
	c.TLS, err = storeurl.TakeTLS(params).Config()
	err = cmp.Or(err,
		storeurl.TakeAs(params, "connection-timeout", "a duration such as 15s", time.ParseDuration, &c.ConnectionTimeout),
		storeurl.TakeAs(params, "max-buffer", "a number of bytes", strconv.Atoi, &c.MaxBuffer),
		// keep-names is only checked, since ZooKeeper keeps nothing of a free name.
		storeurl.TakeCommon(params, &c.RecoveryWait, new(names.Retention)),
	)
	if err != nil {
		return Config{}, err
	}
	c.ignored, err = storeurl.Rules{Known: parameters}.Sift(u)
	return c, cmp.Or(err, c.Validate())
}

// asParameters turns each part of a URL into the parameter that it stands for.
func asParameters(text string) (backend.URL, error) {
	scheme, _, _ := strings.Cut(text, "://")
	if !slices.Contains(Schemes(), strings.ToLower(scheme)) {
		return backend.URL{}, errors.New("it must begin with zookeeper://")
	}
	u, err := backend.ParseURL(strings.ReplaceAll(text, "#", "%23")) // Here a # needs no escape.
	if err != nil {
		return u, err
	}
	credentials := u.User.Username()
	if password, has := u.User.Password(); has {
		credentials += ":" + password
	}
	if u.Path == "/" {
		u.Path = ""
	}
	servers := strings.ReplaceAll(u.Hosts, "%25", "%") // as in [fe80::1%25eth0]
	for key, part := range map[string]string{"auth.credentials": credentials, "connect-string": servers, "root": u.Path} {
		if part != "" {
			u.Params.Add(key, part)
		}
	}
	return u, storeurl.RefuseRepeats(u.Params, parameters...)
}

// Describe implements [backend.Describer].
func (c Config) Describe() backend.Description {
	servers, _ := c.servers()
	return backend.Description{Store: "zookeeper://" + strings.Join(servers, ",") + c.RootPath(), Ignored: c.ignored}
}
