package backend_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/simba-go/simba/backend"
)

func TestParseURL(t *testing.T) {
	for text, want := range map[string]string{
		"JDBC:mysql://u:p%2F@ss@a:1,[::1]/x%20y?user=a@b+c": "jdbc:mysql|u:p/@ss|a:1,[::1]|/x y|map[user:[a@b c]]|",
		"x://u:^12#a?b;c@db?password=a;b@c#d":               "x|u:^12#a?b;c|db||map[password:[a;b@c#d]]|",
		"x://u:12?a@db/0?timeout=1s#main":                   "x|u:12?a|db|/0|map[timeout:[1s]]|main",
		"x://u@corp:p@%2Frun%2Fdb":                          "x|u@corp:p|%2Frun%2Fdb||map[]|",
		`x://db?search_path=a, "B c"&options=-c d=e`:        `x|:|db||map[options:[-c d=e] search_path:[a, "B c"]]|`,
		"x:/shop?socket=/run#":                              "x|:||/shop|map[socket:[/run]]|",
	} {
		u, err := backend.ParseURL(text)
		password, _ := u.User.Password()
		got := fmt.Sprintf("%s|%s:%s|%s|%s|%v|%s", u.Scheme, u.User.Username(), password, u.Hosts, u.Path, u.Params, u.Fragment)
		if err != nil || got != want {
			t.Errorf("%s gave %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestParseURLDoesNotGuessWhereAPasswordEnds(t *testing.T) {
	for text, want := range map[string]string{
		"x://app:a/b@db":            "percent-encode",
		"x://app:12/b@db":           "percent-encode",
		"x://app:a@b?c=d@db":        "percent-encode",
		"x://app:100%@db":           "percent-encode",
		"x://app:word":              "HOST:PORT",
		"x://db:1,password=a@b":     "run into",
		"x://db/shop;password=a":    "run into",
		"x://db?user=app,pwd%3Dabc": "run into",
		"x://db/shop app word":      "other text",
		"x://db?schema=sales word":  "other text",
	} {
		if _, err := backend.ParseURL(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want an error with %q", text, err, want)
		}
	}
}
