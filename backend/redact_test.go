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
		{"redis://cache:6379/0?wait=1", "redis://cache:6379/0?wait=1"},
		{"redis://:pw@cache", "redis://:xxxxx@cache"},
		{"redis://pw@cache", "redis://xxxxx@cache"},
		{"postgres://app:p@s:s/w?o#rd%@db/jobs", "postgres://app:xxxxx@db/jobs"},
		{"postgres:/app:pw@db", "postgres:xxxxx@db"},
		{"root:pw@tcp(db:3306)/jobs", "root:xxxxx@tcp(db:3306)/jobs"},
		{"jdbc:mysql://app:pw@db/jobs", "jdbc:mysql://app:xxxxx@db/jobs"},
		{"jdbc:postgresql://db/jobs?user=app&Password=pw&ssl=true", "jdbc:postgresql://db/jobs?user=app&Password=xxxxx&ssl=true"},
		{"redis://a:pw@cache?sentinel_password=pw&sslpassword=pw", "redis://a:xxxxx@cache?sentinel_password=xxxxx&sslpassword=xxxxx"},
		{"host=db password = 'p w' user=app", "host=db password =xxxxx"},
		// Either the password holds a parameter, or the parameter holds an '@'.
		{"postgres://app:one;pwd=two@three", "postgres://app:xxxxx@"},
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
		} {
			if got := backend.Redact(given); strings.Contains(got, mark) {
				t.Errorf("Redact(%q) = %q", given, got)
			}
		}
	})
}
