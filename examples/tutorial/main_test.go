package main

import (
	"database/sql"
	"path/filepath"
	"testing"
)

func TestAStaleTokenChargesNothing(t *testing.T) {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "tutorial.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), createAccount); err != nil {
		t.Fatal(err)
	}
	for i, token := range []int64{5, 5, 7, 5} {
		if err := charge(db, token); (err != nil) != (i == 3) {
			t.Errorf("charge %d gave %v", i+1, err)
		}
	}
	var charges int
	if err := db.QueryRowContext(t.Context(), `SELECT charges FROM account`).Scan(&charges); err != nil || charges != 3 {
		t.Errorf("the account has %d charges: %v", charges, err)
	}
}
