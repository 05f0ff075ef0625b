package postgres

import (
	"context"
	"hash/maphash"
	"sync/atomic"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	isFree  = `session_id::text = '' AND ` + sqlstore.TokenCanRise
	mayTake = `{admitted} AND ` + sessionIsLive
)

// takes has the statements of the short cut. A lone name does without arrays, which cost
// more than the write itself.
type takes struct{ known, anyOne, many string }

var takesByHeed = [...]takes{
	sqlstore.HeedNothing: newTakes(func(string) string { return mayTake }),
	sqlstore.HeedFlag:    newTakes(func(string) string { return admittedUnflagged + ` AND ` + sessionIsLive }),
	sqlstore.HeedTickets: newTakes(func(name string) string {
		return mayTake + ` AND NOT EXISTS (SELECT FROM simba_ticket WHERE name = ` + name + ` OFFSET 0)`
	}),
}

// newTakes is given the condition on which a free name is granted.
func newTakes(allowed func(name string) string) takes {
	known := `UPDATE simba_lease SET ` + grant + loneRow("$4", isFree) + allowed("$4") + ` RETURNING token`
	return takes{
		known: known,
		anyOne: `WITH taken AS (` + known + `), made AS (
				INSERT INTO simba_lease (name, session_id, token) SELECT $4, $1, ` + clockToken + `
				WHERE CASE WHEN EXISTS (TABLE taken) OR EXISTS (SELECT FROM simba_lease WHERE name = $4) THEN false ELSE ` + allowed("$4") + ` END
				ON CONFLICT DO NOTHING RETURNING token
			)
			TABLE taken UNION ALL TABLE made`,
		// It leaves out held names before it inserts, because an insert that conflicts still costs a write.
		many: `WITH wanted AS MATERIALIZED (
				SELECT name, place FROM unnest((SELECT $4::text[])) WITH ORDINALITY AS w (name, place) WHERE ` + allowed("w.name") + `
			), unlocked AS (
				SELECT l.name FROM wanted, LATERAL (SELECT name FROM simba_lease
					WHERE name = wanted.name AND ` + isFree + ` FOR NO KEY UPDATE SKIP LOCKED) l
			), taken AS (
				UPDATE simba_lease SET ` + grant + amongUnlocked + `true RETURNING name, token
			), made AS (
				INSERT INTO simba_lease (name, session_id, token)
				SELECT name, $1, ` + clockToken + ` FROM wanted WHERE NOT EXISTS (SELECT FROM simba_lease WHERE name = wanted.name OFFSET 0)
				ORDER BY name COLLATE "C" ON CONFLICT DO NOTHING RETURNING name, token
			)
			SELECT place, token FROM wanted JOIN (TABLE taken UNION ALL TABLE made) granted USING (name)`,
	}
}

var seed = maphash.MakeSeed()

// taker is the short cut of an acquire.
type taker struct {
	// asked has the hashes of some names that were asked for before. These most
	// likely have a row, and get the quicker statement. If not, the long way inserts it.
	asked [256]atomic.Uint64
}

func (t *taker) takeFree(ctx context.Context, db *sqlstore.DB, a sqlstore.Applicant, names []string, tokens []int64) error {
	statements := &takesByHeed[a.Heed]
	if len(names) > 1 {
		return takeMany(ctx, db, statements.many, a, names, tokens)
	}
	statement, hash := statements.anyOne, maphash.String(seed, names[0])
	if t.asked[hash%uint64(len(t.asked))].Swap(hash) == hash {
		statement = statements.known
	}
	return sqlstore.TakeOne(ctx, db, statement, a, names[0], &tokens[0])
}

// takeMany returns positions in the list instead of names. The reply then fits the
// socket's buffer, so the statement commits even if the client is frozen.
func takeMany(ctx context.Context, db *sqlstore.DB, statement string, a sqlstore.Applicant, names []string, tokens []int64) error {
	type grant struct{ place, token int64 }
	grants, err := sqlstore.Query(ctx, db, func(g *grant) []any { return []any{&g.place, &g.token} }, statement, a.Session, a.WaitUntil, a.Instance, names)
	for _, g := range grants {
		tokens[g.place-1] = g.token
	}
	return err
}
