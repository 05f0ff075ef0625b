package postgres

import "testing"

func TestSchemaQualifiesTablesAndNothingElse(t *testing.T) {
	for statement, want := range map[string]string{
		`SELECT 1 FROM simba_lease l, simba_state`:                   `SELECT 1 FROM "a'""\".simba_lease l, "a'""\".simba_state`,
		`WHERE name = simba_lease.name`:                              `WHERE name = simba_lease.name`,
		`INSERT INTO simba_lease VALUES ('simba_lease', '', 1)`:      `INSERT INTO "a'""\".simba_lease VALUES ('simba_lease', '', 1)`,
		`SELECT 'simba_lease'::regclass, to_regclass('simba_state')`: `SELECT E'"a''""\\".simba_lease'::regclass, to_regclass(E'"a''""\\".simba_state')`,
		"-- Simba's\nTABLE simba_member, simba_member_4x -- it's":    "-- Simba's\nTABLE \"a'\"\"\\\".simba_member, simba_member_4x -- it's",
	} {
		if got := schema(`a'"\`).qualify(statement); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
