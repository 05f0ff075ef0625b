package postgres

import (
	"context"
	"hash/maphash"
	"sync/atomic"

	"github.com/simba-go/simba/internal/sqlstore"
)

// A lone name does without arrays, which cost more than the write itself.
const (
	takeKnown = `UPDATE simba_lease SET session_id = $1, token = token + 1` +
		loneRow + `session_id::text = '' AND ` + sqlstore.TokenCanRise + ifUnlocked + sessionIsLive + ` RETURNING token`
	takeAny = `WITH taken AS (` + takeKnown + `), made AS (
			INSERT INTO simba_lease (name, session_id, token) SELECT $2, $1, 1
			WHERE CASE WHEN EXISTS (TABLE taken) OR EXISTS (SELECT FROM simba_lease WHERE name = $2) THEN false ELSE ` + sessionIsLive + ` END
			ON CONFLICT DO NOTHING RETURNING token
		)
		TABLE taken UNION ALL TABLE made`
)

var seed = maphash.MakeSeed()

// taker is the short cut of an acquire.
type taker struct {
	// asked has the hashes of some names that were asked for before. They have a
	// row, so their statement needs no insert. If not, the long way makes it.
	asked [256]atomic.Uint64
}

func (t *taker) takeFree(ctx context.Context, db *sqlstore.DB, session string, names []string, tokens []int64) error {
	if len(names) > 1 {
		return takeMany(ctx, db, session, names, tokens)
	}
	statement, hash := takeAny, maphash.String(seed, names[0])
	if t.asked[hash%uint64(len(t.asked))].Swap(hash) == hash {
		statement = takeKnown
	}
	granted, err := sqlstore.Query(ctx, db, func(token *int64) []any { return []any{token} }, statement, session, names[0])
	copy(tokens, granted)
	return err
}

// takeMany answers with places instead of names, so that its reply fits the
// socket's buffer, and commits even if the client is frozen. It leaves out held
// names before it inserts, because a refused insert still costs a write.
func takeMany(ctx context.Context, db *sqlstore.DB, session string, names []string, tokens []int64) error {
	const statement = `WITH wanted AS MATERIALIZED (
			SELECT name, place FROM unnest((SELECT $2::text[])) WITH ORDINALITY AS w (name, place) WHERE ` + sessionIsLive + `
		), unlocked AS (
			SELECT l.name FROM wanted, LATERAL (SELECT name FROM simba_lease
				WHERE name = wanted.name AND session_id::text = '' AND ` + sqlstore.TokenCanRise + ` FOR NO KEY UPDATE SKIP LOCKED) l
		), taken AS (
			UPDATE simba_lease SET session_id = $1, token = token + 1` + amongUnlocked + `true RETURNING name, token
		), made AS (
			INSERT INTO simba_lease (name, session_id, token)
			SELECT name, $1, 1 FROM wanted WHERE NOT EXISTS (SELECT FROM simba_lease WHERE name = wanted.name OFFSET 0)
			ORDER BY name COLLATE "C" ON CONFLICT DO NOTHING RETURNING name, token
		)
		SELECT place, token FROM wanted JOIN (TABLE taken UNION ALL TABLE made) granted USING (name)`
	type grant struct{ place, token int64 }
	grants, err := sqlstore.Query(ctx, db, func(g *grant) []any { return []any{&g.place, &g.token} }, statement, session, names)
	for _, g := range grants {
		tokens[g.place-1] = g.token
	}
	return err
}
