package statuspage

import (
	"bytes"
	"html/template"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/cmd/simba/internal/status"
)

const (
	rowsPerPage   = 50
	groupsPerPage = 10
)

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"age": age, "retry": retry, "lines": lines,
		"text": printable.Cell, "line": printable.Line,
		"count": count, "span": span, "millis": millis, "utc": utc, "relative": relative, "drawCells": drawCells,
	}).ParseFS(assets, "assets/page.html"))
})

// view is what one viewer asked to see.
type view struct {
	reading
	Store, Filter string
	Now           time.Time
	// Token is empty unless the page may act.
	Token string
	// Job is nil unless the page is about one.
	Job       *jobPage
	Troubles  section[status.Trouble]
	Elections section[election]

	Groups   section[*group]
	Jobs     section[job]
	Leases   section[lease]
	Sessions section[*session]
	Damaged  section[damage]
}

// section is one page of a list.
type section[T any] struct {
	Rows []T
	// First and Last count from 1.
	First, Last, Total int
	// Previous and Next are links, or empty at either end.
	Previous, Next string
}

// IsFile says that the store is SQLite's.
func (v view) IsFile() bool { return strings.HasPrefix(v.Store, "sqlite:") }

func (v view) render(query url.Values) ([]byte, error) {
	v.Filter, v.Now = strings.TrimSpace(query.Get("q")), time.Now()
	if v.Board != nil {
		if v.Job != nil {
			v.Board = v.Board.only(v.Job.Name)
		} else {
			v.Board = v.Board.narrow(v.Filter)
		}
		v.Troubles = pageOf(v.Board.Troubles, groupsPerPage, query, "troubles")
		v.Elections = pageOf(v.Board.Elections, rowsPerPage, query, "elections")
		v.Groups = pageOf(v.Board.Groups, groupsPerPage, query, "groups")
		v.Jobs = pageOf(v.Board.Jobs, rowsPerPage, query, "jobs")
		v.Leases = pageOf(v.Board.Leases, rowsPerPage, query, "leases")
		v.Sessions = pageOf(v.Board.Sessions, rowsPerPage, query, "sessions")
		v.Damaged = pageOf(v.Board.Damaged, rowsPerPage, query, "damaged")
	}
	var page bytes.Buffer
	err := pageTemplate().Execute(&page, v)
	return page.Bytes(), err
}

// pageOf gives the page that the query has under the section's name, or the
// nearest one: a list may shrink while somebody looks at its end.
func pageOf[T any](all []T, size int, query url.Values, name string) section[T] {
	pages := (len(all) + size - 1) / size
	page, _ := strconv.Atoi(query.Get(name))
	page = max(1, min(page, pages))
	link := func(page int) string {
		if page < 1 || page > pages {
			return ""
		}
		target := maps.Clone(query)
		target.Set(name, strconv.Itoa(page))
		return "?" + target.Encode() + "#" + name
	}
	start, end := (page-1)*size, min(page*size, len(all))
	return section[T]{Rows: all[start:end], First: start + 1, Last: end, Total: len(all), Previous: link(page - 1), Next: link(page + 1)}
}
