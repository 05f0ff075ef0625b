package postgres

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
)

func TestBadURLIsExplainedWithoutItsPassword(t *testing.T) {
	for rest, want := range map[string]string{
		"@db/shop?sslmod=disable":                                     `unknown parameter "sslmod"`,
		"@db/shop?sslmode=perhaps":                                    "sslmode",
		"@db:port/shop":                                               "port",
		"@a:5432,b:99999/shop":                                        "port",
		"@db/shop?listen=sometimes":                                   `listen is "sometimes": it must be true or false`,
		"@db/shop?create-schema=":                                     `create-schema is "": it must be true or false`,
		"@db/shop?query-timeout=5":                                    `query-timeout is "5": it must be a duration`,
		"@db/shop?query-timeout=-1s":                                  `query-timeout is "-1s"`,
		"@db/shop?application_name=%":                                 "parameters are malformed",
		"/more@db/shop":                                               "percent escape",
		"@db/shop?shcema=sales":                                       "did you mean schema?",
		"@db/shop?query_timeout=5s":                                   "did you mean query-timeout?",
		"@db/shop?schema=":                                            "schema is empty",
		"@db/shop?gssencmode=require":                                 "gssencmode",
		"@db/shop?sslcrl=crl.pem":                                     `"sslcrl"`,
		"@db/shop?requirepeer=postgres":                               `"requirepeer"`,
		"@db/shop?socketFactory=a.B":                                  `"socketFactory"`,
		"@db/shop?sslfactory=a.B":                                     "sslfactory",
		"@db/shop?sslrootcert=absent.pem":                             "sslrootcert cannot be read",
		"@db/shop?targetServerType=secondary":                         "primary",
		"@db/shop?target_session_attrs=standby":                       "primary",
		"@db/shop?useSSL=true":                                        `"useSSL"`,
		"@db/shop?hostaddr=db":                                        "one IP address for each host",
		"@db/shop?sslmode=disable&tls=true":                           "contradict",
		"@db/shop?sslmode=disable&tls-ca-file=ca.pem":                 "turns TLS off",
		"@db/shop?sslmode=verify-full&sslaccept=accept_invalid_certs": "contradict",
		"%zz@db/shop":                                                 "percent escape",
	} {
		_, err := backend.Open("postgres://app:s3cret" + rest)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gave %v, want an error with %q and no password", rest, err, want)
		}
	}
}

func TestURLSetsOptions(t *testing.T) {
	got, err := parseURL("jdbc:postgresql://db/shop?user=app&password=a+b&currentSchema=x&ssl=true&listen=false&create-schema=false&query-timeout=2s")
	if err != nil {
		t.Fatal(err)
	}
	if s := got.settings; !s.noListen || !s.KeepSchema || s.QueryTimeout != 2*time.Second || s.schema != "x" {
		t.Errorf("the settings are %+v", s)
	}
	if config := got.hosts[0]; config.Password != "a b" || config.TLSConfig.ServerName != "db" || config.TLSConfig.InsecureSkipVerify || len(config.Fallbacks) > 0 {
		t.Errorf("the connection's settings are %+v", config.Config)
	}
}

func TestURLKeepsWhatTheServerMustHear(t *testing.T) {
	got, err := parseURL("postgres://app:a+b@db/shop?role=r&TimeZone=UTC&work_mem=1GB&options=endpoint%3De%20-c%20search_path%3Da,b")
	want := map[string]string{"application_name": "simba", "role": "r", "TimeZone": "UTC", "options": "endpoint=e", "search_path": "a,b"}
	if err != nil || got.hosts[0].Password != "a+b" || !maps.Equal(got.hosts[0].RuntimeParams, want) || !slices.Equal(got.Ignored, []string{"work_mem"}) {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestSeveralHostsMustWriteUnlessTheURLSaysOtherwise(t *testing.T) {
	for url, mustWrite := range map[string]bool{
		"postgres://a:1,[::1]:2/shop?sslmode=disable":         true,
		"jdbc:postgresql://a:1,b:2/shop?targetServerType=any": true,
		"postgres:///shop?host=a,b&port=1,2&sslmode=allow":    true,
		"host=a,b port=1,2": true,
		"postgres://a:1,b:2/shop?sslmode=disable&target_session_attrs=any": false,
	} {
		got, err := parseURL(url)
		if err != nil || len(got.hosts) != 2 {
			t.Fatalf("%s gave %+v and %v", url, got, err)
		}
		for i, config := range got.hosts {
			if int(config.Port) != i+1 || (config.ValidateConnect != nil) != mustWrite {
				t.Errorf("%s gave %+v", url, config.Config)
			}
		}
	}
}

func TestJDBCURLsAsTheyAreFound(t *testing.T) {
	for _, url := range []string{
		"jdbc:postgresql:aws://db/shop",
		"jdbc:postgresql://db/shop?useSSL=false&allowPublicKeyRetrieval=true&createDatabaseIfNotExist=true",
	} {
		if got, err := parseURL(url); err != nil || !strings.HasPrefix(got.Store, "postgres://db:") || got.hosts[0].Database != "shop" {
			t.Errorf("%s gave %q and %v", url, got.Store, err)
		}
	}
}

func TestKeywordsMayNotAskForAStandby(t *testing.T) {
	if _, err := parseURL("host=db target_session_attrs=standby"); err == nil || !strings.Contains(err.Error(), "primary") {
		t.Errorf("got %v", err)
	}
}
