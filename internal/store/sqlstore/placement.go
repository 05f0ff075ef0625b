package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/simba-go/simba/backend"
)

// Placement says which schemas of a database have tables of Simba's. Nodes exclude
// one another only if they use the same set.
type Placement struct {
	// Schema has the simba_lease that this store's statements reach. It is empty if they reach none.
	Schema string
	// Others have tables that they do not reach.
	Others []string
	// Named says that the user chose the schema. Otherwise the connection's search path does.
	Named bool
}

// InDoubt says that another connection's search path may lead to other tables.
func (p Placement) InDoubt() bool { return !p.Named && len(p.Others) > 0 }

// NameTheSchema is the advice for a [Placement] that is in doubt.
const NameTheSchema = "name the schema, with schema= in the store URL or with postgres.WithSchema"

// ErrElsewhere is matched by the error of a store that will not start a second set of tables.
var ErrElsewhere = errors.New("the tables are in another schema")

// locate gives the zero Placement for a dialect without schemas.
func (db *DB) locate(ctx context.Context) (Placement, error) {
	if db.dialect.Locate == nil {
		return Placement{}, nil
	}
	return db.dialect.Locate(ctx, db)
}

// refuseIfElsewhere tells a table that is missing from one that this connection does not find.
func (db *DB) refuseIfElsewhere(ctx context.Context) error {
	found, err := db.locate(ctx)
	if err != nil || found.Schema != "" || !found.InDoubt() {
		return err
	}
	return backend.Refused(fmt.Errorf("%w, %q, which this connection's search_path lacks or its role may not use; "+
		"nodes on a second set would not exclude those on the first, so %s: that one to share its locks, or another to keep them apart",
		ErrElsewhere, found.Others, NameTheSchema))
}

// warnOfOtherSets only warns: one set for each tenant looks just like two made by mistake.
func (s *Store) warnOfOtherSets(ctx context.Context, log *slog.Logger) {
	if s.located.Swap(true) {
		return
	}
	found, err := s.db.locate(ctx)
	if found.Schema != "" && !found.Named {
		log.InfoContext(ctx, "using the schema that the search path finds", "schema", found.Schema)
	}
	if err == nil && found.InDoubt() {
		log.WarnContext(ctx, "the database has more than one set of Simba's tables, and nodes that use another can hold the same locks; "+NameTheSchema,
			"schema", found.Schema, "others", found.Others)
	}
}
