package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var markup = regexp.MustCompile(`\\f[BIRP]|\\&`)

func TestPagesHaveTheReferenceAndTrueDefaults(t *testing.T) {
	text, err := os.ReadFile("../../../../" + reference)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := addManPages(dir, string(text)); err != nil {
		t.Fatal(err)
	}
	for page, wanted := range map[string][]string{
		"simba-lock.1": {
			".SH EXIT STATUS", ".TP\n124\n", ".SH ENVIRONMENT", "SIMBA_STORE_FILE", "SIMBA_TOKEN", ".SH SIGNALS", "WINCH", "--store URL",
			"--lease-duration duration\nhow long the lease lasts without a renewal (default 15s)",
			"--renew-interval duration\ntime between renewals (default a third of the lease)\n",
		},
		"simba.1":        {".SH EXIT STATUS", ".SH ENVIRONMENT", ".SH SIGNALS"},
		"simba-status.1": {".SH EXIT STATUS", "SIMBA_CONFIG", "--store URL"},
	} {
		roff, err := os.ReadFile(filepath.Join(dir, "man", "man1", page))
		if err != nil {
			t.Fatal(err)
		}
		plain := markup.ReplaceAllString(string(roff), "")
		for _, want := range wanted {
			if !strings.Contains(plain, want) {
				t.Errorf("%s lacks %q", page, want)
			}
		}
		for _, unwanted := range []string{"=0", "](", "|---"} {
			if strings.Contains(plain, unwanted) {
				t.Errorf("%s has %q", page, unwanted)
			}
		}
	}
}
