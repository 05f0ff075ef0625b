package project

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/simba-go/simba"
	root   = "../.."
)

// goList gives the words of each line that go list prints, by the first of them.
// Our own packages are named from the root, as "." or "./backend".
func goList(t *testing.T, args ...string) map[string][]string {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = root, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	lines := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, ".")) {
		words := strings.Fields(line)
		lines[words[0]] = words[1:]
	}
	return lines
}

func matches(pattern, path string) bool {
	return regexp.MustCompile("^(" + pattern + ")$").MatchString(path)
}

func TestImportsPointOneWay(t *testing.T) {
	const (
		foreign = `\w+\.[^/]+/.*`
		stores  = `\./backend/(memory|sqlite|postgres|mysql|redis.*|zookeeper|etcd|kubernetes)`
	)
	links := goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "work")
	imports := goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "work")
	for _, rule := range []struct {
		why, from, to string
		in            map[string][]string
	}{
		{"the library links only the standard library", `\.|\./backend|\./simbahttp|\./simbatest`, foreign, links},
		{"the contract stands alone", `\./backend`, `\.|\./.*`, links},
		{"a backend knows only the contract", `\./backend/.*`, `\.|\./internal/engine.*`, links},
		{"the program chooses the stores", `\.|\./internal/engine|\./(cron|starter|simbaprom|simbaotel|simbahttp|simbatest)`, stores, links},
		{"decisions need no I/O, lock or context", `\./internal/(engine|engine/assign|engine/calendar|records/control)`, `os|os/.*|net|net/http|io|sync|context|syscall|log.*`, imports},
		{"the product holds no test code", `\.|\./(cmd/simba|cron|starter|simbaprom|simbaotel|simbahttp)|` + stores, `testing|\./internal/testing/.*|.*/e2e`, links},
	} {
		ruled := 0
		for from, all := range rule.in {
			if !matches(rule.from, from) {
				continue
			}
			ruled++
			if i := slices.IndexFunc(all, func(to string) bool { return matches(rule.to, to) }); i >= 0 {
				t.Errorf("%s depends on %s, but %s", from, all[i], rule.why)
			}
		}
		if ruled == 0 {
			t.Errorf("no package is %s", rule.from)
		}
	}
}

// What the library's module requires enters the module graph of every program that imports it.
func TestTheLibraryRequiresNothingThatOnlyOtherModulesNeed(t *testing.T) {
	requirements, err := os.ReadFile(root + "/go.mod")
	if err != nil {
		t.Fatal(err)
	}
	if found := regexp.MustCompile(`cobra|pflag|chromedp|koanf|etcd|grpc|k8s|opentelemetry`).Find(requirements); found != nil {
		t.Errorf("go.mod requires %s", found)
	}
}

func TestABackendLinksNoOtherDriver(t *testing.T) {
	drivers := map[string]string{
		"./backend/memory":        "",
		"./backend/redis":         "",
		"./starter":               "",
		"./backend/etcd":          "go.etcd.io/etcd/client/v3",
		"./backend/kubernetes":    "k8s.io/client-go/rest",
		"./backend/mysql":         "github.com/go-sql-driver/mysql",
		"./backend/postgres":      "github.com/jackc/pgx/v5",
		"./backend/redis/goredis": "github.com/redis/go-redis/v9",
		"./backend/redis/rueidis": "github.com/redis/rueidis",
		"./backend/sqlite":        "modernc.org/sqlite",
		"./backend/zookeeper":     "github.com/go-zookeeper/zk",
	}
	links := goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "work")
	for backend, own := range drivers {
		for _, driver := range drivers {
			if linked := slices.Contains(links[backend], driver); driver != "" && linked != (driver == own) {
				t.Errorf("%s links %s: %t", backend, driver, linked)
			}
		}
	}
}
