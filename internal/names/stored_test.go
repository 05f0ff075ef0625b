package names

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

// These are part of the storage format. The packed ones were worked out apart from this code.
var storedForms = map[string]string{
	"Az09._:-":                      "Az09._:-",
	strings.Repeat("x", 128):        strings.Repeat("x", 128),
	"order/123":                     "~order%2F123",
	"/run/lock/backup":              "~%2Frun%2Flock%2Fbackup",
	"Send email":                    "~Send%20email",
	"user:ann@example.com":          "~user:ann%40example.com",
	"order:{42}":                    "~order:%7B42%7D",
	"отчёт.7":                       "~%D0%BE%D1%82%D1%87%D1%91%D1%82.7",
	"..":                            "~..",
	"@written":                      "~%40written",
	"~order%2F123":                  "~%7Eorder%252F123",
	strings.Repeat("я", 21):         "~~0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP",
	strings.Repeat("x", 129):        "~~eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHgADsnrM-dFELzdHy6lUgboLyFknFwr7L8r",
	strings.Repeat("я", 500) + ".3": "~~0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_Rj9GP0Y_RjwCKg6v1uRKd3LPxu9UEBKlJPXQAUAUBcoY.3",
}

func TestStoredForms(t *testing.T) {
	for name, want := range storedForms {
		if got := Stored(name); got != want {
			t.Errorf("%q is stored as %q, want %q", name, got, want)
		}
	}
}

func TestOnlyAVeryLongNameIsShortened(t *testing.T) {
	for name, want := range map[string]string{
		strings.Repeat("я", 45):         strings.Repeat("я", 45),
		strings.Repeat("x", 118) + "/":  strings.Repeat("x", 118) + "/",
		strings.Repeat("я", 500) + ".3": strings.Repeat("я", 32) + "…8a83abf5b912.3",
	} {
		if got := (Texts{}).Of(Stored(name)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhatIsNotEncodedProperlyIsShownAsItIs(t *testing.T) {
	for _, stored := range []string{"~", "~~", "~%", "~%zz.1", "~%0A", "~%FF", "~~!", "@written", "a b"} {
		if got := (Texts{}).Of(stored); got != stored {
			t.Errorf("%q is shown as %q", stored, got)
		}
	}
}

var storable = regexp.MustCompile(`^[A-Za-z0-9._:~%-]{1,128}([@+][0-9]+)?$`)

// checkForms tests one name, and notes its stored forms, which no other may have.
func checkForms(t *testing.T, name string, leases, groups map[string]string) {
	t.Helper()
	if Validate(name) != nil {
		return
	}
	claim := func(taken map[string]string, stored, meaning string) {
		t.Helper()
		if other, used := taken[stored]; used && other != meaning {
			t.Fatalf("%q and %q are both stored as %q", other, meaning, stored)
		}
		taken[stored] = meaning
		if !storable.MatchString(stored) || len(stored) > MaxStoredLength || stored == "." || stored == ".." {
			t.Fatalf("%q is stored as %q, which does not fit every store", meaning, stored)
		}
	}
	learnt := Texts{}
	learnt.Learn(name)
	for _, lease := range []string{name, Partition(name, 0), Partition(name, MaxPartitions-1)} {
		stored := Stored(lease)
		claim(leases, stored, lease)
		shown := Texts{}.Of(stored)
		if learnt.Of(stored) != lease || shown != lease && (len(lease) <= maxPackedBytes || !strings.Contains(shown, Ellipsis)) {
			t.Fatalf("%q comes back as %q, or if it is known as %q", lease, shown, learnt.Of(stored))
		}
		if !strings.HasPrefix(stored, StoredPrefix(name)) || !strings.HasPrefix(stored, StoredPrefix(shown)) {
			t.Fatalf("a listing of %q would miss %q", name, stored)
		}
	}
	group, counted := StoredGroup(name), CountGroup(name, MaxPartitions)
	claim(groups, group, name)
	claim(groups, counted, "\ncount of "+name)
	claim(groups, EvenGroup(name, 1), "\neven spread of "+name)
	base, count, _ := CutCountGroup(counted)
	if learnt.Of(group) != name || learnt.Of(base) != name || count != MaxPartitions || !IsUsersGroup(group) || IsUsersGroup(counted) {
		t.Fatalf("the groups %q and %q do not lead back to %q", group, counted, name)
	}
	if !strings.HasPrefix(group, StoredPrefix(name)) || !strings.HasPrefix(counted, StoredPrefix(name)) {
		t.Fatalf("a listing of %q would miss %q or %q", name, group, counted)
	}
}

func TestNamesComeBackAndNeverCollide(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Long pieces end near each limit, and short ones look like parts of a stored form.
	pieces := []string{".", ".0", ".65535", ".65536", "~", "%", "%2F", "/", "@1", "+1", "x", "я", "😀", Ellipsis,
		strings.Repeat("x", 60), strings.Repeat("x", 119), strings.Repeat("x", 126), strings.Repeat("/", 39), strings.Repeat("я", 44)}
	leases, groups := map[string]string{}, map[string]string{}
	for range 2000 {
		var name strings.Builder
		for range 1 + random.IntN(4) {
			name.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkForms(t, name.String(), leases, groups)
		checkForms(t, Stored(name.String()), leases, groups)
	}
}

func FuzzStored(f *testing.F) {
	for name, stored := range storedForms {
		f.Add(name, stored)
	}
	f.Fuzz(func(t *testing.T, one, another string) {
		leases, groups := map[string]string{}, map[string]string{}
		for _, name := range []string{one, another, one + another, Texts{}.Of(another)} {
			checkForms(t, name, leases, groups)
		}
	})
}
