package project

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// surroundings is the program that the manual's snippets are cut from.
const surroundings = `package snippet

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	driver "github.com/redis/go-redis/v9"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/rest"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/backend/etcd"
	"github.com/simba-go/simba/backend/kubernetes"
	"github.com/simba-go/simba/backend/mysql"
	"github.com/simba-go/simba/backend/postgres"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/backend/sqlite"
	"github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/cron"
	"github.com/simba-go/simba/simbahttp"
	"github.com/simba-go/simba/simbaotel"
	"github.com/simba-go/simba/simbaprom"
	"github.com/simba-go/simba/simbatest"
	"github.com/simba-go/simba/starter"
)

var (
	ctx     context.Context
	err     error
	client  *simba.Client
	db      *sql.DB
	rdb     *driver.Client
	mux     *http.ServeMux
	term    *simba.Term
	relay   func(context.Context, int64) error
	consume func(context.Context, int, int64) error
	bill    func(context.Context, time.Time, int64) error
)
`

// pageNames is what else each page takes for granted.
var pageNames = map[string]string{
	"docs/etcd.md":          `var cli *clientv3.Client`,
	"docs/jobs.md":          `var nightly simba.Schedule; var report simba.Work`,
	"docs/leaders.md":       `var work simba.Work`,
	"docs/library.md":       `var bill func(context.Context, int64) error`,
	"docs/kubernetes.md":    `var restConfig *rest.Config; var reconcile simba.Work`,
	"docs/locks.md":         `var bill func(context.Context, int64) error`,
	"docs/configuration.md": `var report, relay simba.Work; var bill simba.PartitionWork`,
	"docs/partitions.md":    `var t *simba.Term; var offset []byte`,
	"docs/schedules.md":     `var nightly simba.Schedule; var backUp simba.Work`,
	"docs/tutorial.md":      `var charge func(*sql.DB, int64) error`,
	"docs/testing.md": `var t *testing.T; var export simba.Work; var runReport simbatest.Program; var reports simbatest.FencedStore
		type Entry struct{}; type fakeLedger interface{ NobodyBilledTwice() error; AllBilled() error; record(Entry) error }; var f fakeLedger
		var newFakeLedger func() fakeLedger; var billing func(fakeLedger) simbatest.Program`,
}

var (
	importLine = regexp.MustCompile(`(?m)^import (_ )?(".*").*$`)
	// A function or method becomes a literal, so that it may stand among statements.
	declaration = regexp.MustCompile(`(?m)^func (\([^)]*\) )?\w+\(`)
	// These come of showing a part of a function.
	excused = regexp.MustCompile(`declared and not used|imported (as \w+ )?and not used|no new variables|missing return`)
)

func TestSnippetsCompile(t *testing.T) {
	exports := goList(t, "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "work")
	files := token.NewFileSet()
	packages := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		export := exports[strings.Replace(path, module, ".", 1)]
		if len(export) == 0 {
			return nil, fmt.Errorf("the module has no package %s", path)
		}
		return os.Open(strings.Join(export, " "))
	})
	faults := func(page, snippet string) (found []error) {
		imports := ""
		for _, line := range importLine.FindAllStringSubmatch(snippet, -1) {
			imports += "; import _ " + line[2]
		}
		body := declaration.ReplaceAllString(importLine.ReplaceAllString(snippet, ""), "_ = func(")
		source := fmt.Sprintf("%s\nfunc _() error {\n%s\n{\n//line snippet:1\n%s}\n}", strings.Replace(surroundings, "\n", imports+"\n", 1), pageNames[page], body)
		file, err := parser.ParseFile(files, page, source, 0)
		if err != nil {
			return []error{err}
		}
		config := types.Config{Importer: packages, Error: func(err error) {
			if !excused.MatchString(err.Error()) {
				found = append(found, err)
			}
		}}
		_, _ = config.Check("snippet", files, []*ast.File{file}, nil)
		return found
	}

	for _, broken := range []string{"client.Elect()\n", "simba.New(db)\n", "import \"" + module + "/etcd\"\n"} {
		if faults("", broken) == nil {
			t.Errorf("%s passes", broken)
		}
	}
	for page, text := range manual(t) {
		for _, snippet := range blocksOf(text, "go") {
			if page == recipes {
				wantExcerpt(t, snippet)
			} else if found := faults(page, snippet); found != nil {
				t.Errorf("%s: %v in\n%s", page, found, snippet)
			}
		}
	}
}

// recipes need libraries that the workspace lacks, so their code is compiled in a module of its own.
const recipes = "docs/recipes.md"

func wantExcerpt(t *testing.T, snippet string) {
	t.Helper()
	paths, _ := filepath.Glob(root + "/examples/recipes/*.go")
	for _, path := range paths {
		if source, err := os.ReadFile(path); err == nil && strings.Contains(string(source), snippet) {
			return
		}
	}
	t.Errorf("%s: examples/recipes does not have\n%s", recipes, snippet)
}
