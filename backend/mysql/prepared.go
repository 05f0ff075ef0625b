package mysql

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"sync"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

// ownPool is a pool that was made for a URL, and prepares the short cuts that take
// one name. A user's pool cannot: database/sql picks a prepared statement's
// connection itself, and there autocommit may be off.
type ownPool struct {
	pool
	statements sync.Map // *prepared by its text; closing the pool closes them
}

type prepared struct {
	*sql.Stmt
	// order has the place among the arguments of each "?".
	order []int
}

func (p *ownPool) Run(ctx context.Context, st sqlstore.Statement) (sqlstore.Written, error) {
	if !st.ShortCut || slices.ContainsFunc(st.Args, isList) {
		return p.pool.Run(ctx, st)
	}
	statement, err := p.prepare(ctx, st.SQL)
	if err != nil {
		return sqlstore.Written{}, explain(err)
	}
	args := make([]any, len(statement.order))
	for i, place := range statement.order {
		args[i] = st.Args[place]
	}
	if st.Row != nil {
		rows, err := statement.QueryContext(ctx, args...) //nolint:sqlclosecheck,rowserrcheck // ReadRows does both
		if err == nil {
			err = st.ReadRows(rows)
		}
		return sqlstore.Written{}, explain(err)
	}
	result, err := statement.ExecContext(ctx, args...)
	if err != nil {
		return sqlstore.Written{}, explain(err)
	}
	return readerOf(st.SQL)(result)
}

func isList(arg any) bool {
	switch arg.(type) {
	case []string, []sqlstore.Record:
		return true
	default:
		return false
	}
}

var parameter = regexp.MustCompile(`\$\d`)

func (p *ownPool) prepare(ctx context.Context, text string) (_ *prepared, err error) {
	if known, ok := p.statements.Load(text); ok {
		return known.(*prepared), nil
	}
	statement := new(prepared)
	for _, number := range parameter.FindAllString(text, -1) {
		statement.order = append(statement.order, int(number[1]-'1'))
	}
	if statement.Stmt, err = p.db.PrepareContext(ctx, parameter.ReplaceAllString(text, "?")); err != nil {
		return nil, err
	}
	first, raced := p.statements.LoadOrStore(text, statement)
	if raced {
		_ = statement.Close()
	}
	return first.(*prepared), nil
}
