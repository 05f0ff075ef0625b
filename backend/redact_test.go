package backend_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/simba-go/simba/backend"
)

func TestRedact(t *testing.T) {
	for _, tc := range []struct{ url, want string }{
		{"", ""},
		{"sqlite:/var/lib/jobs.db", "sqlite:/var/lib/jobs.db"},
		{"jdbc:sqlite:C:\\data\\my jobs.db?key=pw", "jdbc:sqlite:C:\\data\\my jobs.db?xxxxx"},
		{"local?recovery-wait=0", "local?recovery-wait=0"},
		{"memory:", "memory:"},
		{"redis://cache:6379/0?wait-replicas=1&pass=pw&more=pw", "redis://cache:6379/0?wait-replicas=1&xxxxx"},
		{"redis://:pw@cache", "redis://:xxxxx@cache"},
		{"redis://pw@cache", "redis://xxxxx@cache"},
		{"postgres://app:p@s:sw?o#rd@a:1,[::1]/jobs", "postgres://app:xxxxx@a:1,[::1]/jobs"},
		{"postgres://app:p/w@db/jobs", "postgres://xxxxx"},
		{"postgres://app:pw", "postgres://xxxxx"},
		{"root:pw@tcp(db:3306)/jobs?tls=true", "root:xxxxx@tcp(db:3306)/jobs?tls=true"},
		{"root:/pw@tcp(db)/jobs", "root:xxxxx@tcp(db)/jobs"},
		{"cache:6379,keepAlive=60,password=pw", "cache:6379,xxxxx"},
		{"mysql://root:pw@unix(/run/my.sock)/jobs", "mysql://root:xxxxx@unix(/run/my.sock)/jobs"},
		{"jdbc:postgresql://db/jobs?user=app&password=p@w&ssl=true", "jdbc:postgresql://db/jobs?user=app&password=xxxxx&ssl=true"},
		{"host=db password = 'p host=w' user=app", "host=db password=xxxxx user=app"},
		{"127.0.0.1:6380,password=pw,ssl=False", "127.0.0.1:6380,xxxxx"},
		{"jdbc:mysql://(host=127.0.0.1,password=pw)/shop", "jdbc:mysql://xxxxx"},
		{"jdbc:postgresql://127.0.0.1/shop;user=app;password=pw", "jdbc:postgresql://xxxxx"},
		{`{"username":"app","password":"pw"}`, "xxxxx"},
		{"pw", "xxxxx"},
		{"app:pw@/shop", "xxxxx"},
		{"jdbc:h2:mem:a;PASSWORD=pw", "jdbc:h2:xxxxx"},
		{"sqlite:/home/ann@corp/jobs.db", "sqlite:/home/ann@corp/jobs.db"},
		{"dbname='shop' password='pw'", "dbname=shop password=xxxxx"},
	} {
		if got := backend.Redact(tc.url); got != tc.want {
			t.Errorf("Redact(%q) = %q, want %q", tc.url, got, tc.want)
		}
	}
}

func FuzzRedact(f *testing.F) {
	for _, password := range []string{"", "p@ss", "a/b?c#d", "://", "%zz\n", "?password=", " pwd=a&b", "&secret=@"} {
		f.Add(password)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		const mark = "MARK"
		password := mark + middle + mark
		for _, given := range []string{
			"postgres://app:" + password + "@db:5432/jobs?sslmode=disable",
			"redis://:" + password + "@cache",
			"app:" + password + "@tcp(db)/jobs",
			"mysql://db/jobs?password=" + url.QueryEscape(password) + "&tls=true",
			"mysql://db/jobs?password=" + strings.ReplaceAll(password, "&", ""),
			"host=db password='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(password) + "'",
			"cache:6380,password=" + password,
		} {
			if got := backend.Redact(given); strings.Contains(got, mark) {
				t.Errorf("Redact(%q) = %q", given, got)
			}
		}
	})
}
