package config

import (
	"strings"
	"testing"
)

func FuzzPlaceholders(f *testing.F) {
	for _, text := range []string{"${a}", "${b:${c:{}}}", `\${`, "${", "${self}", "$$}"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		x := expander{lookup: func(name string) (value, bool) {
			return value{scalar: scalar{text: text, literal: name == "a"}}, name == "a" || name == "self"
		}}
		if got, err := x.expand("<${a}>", 0); got != "<"+text+">" || err != nil {
			t.Errorf("a variable's %q became %q, %v", text, got, err)
		}
		if got, err := x.expand(strings.ReplaceAll(text, "${", `\${`), 0); got != text || err != nil {
			t.Errorf("%q, escaped, became %q, %v", text, got, err)
		}
		if got, err := x.expand(text, 0); err != nil && got != "" {
			t.Errorf("%q gave both %q and %v", text, got, err)
		}
	})
}

func FuzzKeys(f *testing.F) {
	for _, key := range []string{"session.leaseDuration", "jobs[a.b].command[0]", "jobs.a.environment.X", "jobs", "[", "..", "store.x", "jobs[].cron"} {
		f.Add(key, "1")
	}
	f.Fuzz(func(t *testing.T, key, text string) {
		c, err := Load(Sources{Overrides: map[string]string{"simba." + key: text}})
		if (c == nil) == (err == nil) {
			t.Errorf("%q gave %v and %v", key, c, err)
		}
		if got := splitKey("a[" + key + "].b"); !strings.Contains(key, "]") && (len(got) != 3 || got[1] != key) {
			t.Errorf("%q in brackets became %q", key, got)
		}
	})
}

// Run it with -fuzzminimizetime 1x. Coverage varies with the order of maps, so the engine would
// spend a minute shrinking each input.
func FuzzDocuments(f *testing.F) {
	for _, text := range []string{
		"spring.profiles: {active: [a], group.a: b}\n---\nspring.config.activate.on-profile: '!(a & b)'\nspring.redis.host: ${h:${g:x}}",
		"simba.jobs: {'a..b': {command: [x, '${K}'], cron: ''}, '[0]': {name: c}}\nspring.datasource: {url: 'jdbc:mysql://h/d?a#', hikari: {catalog: d}}",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(squash(text), "import") {
			return // it could name any file of this host
		}
		c, err := load(t, "yaml", text)
		if err != nil {
			return
		}
		if url, err := c.StoreURL(); (url == "") == (err == nil) {
			t.Errorf("%q gave the store %q and %v", text, url, err)
		}
	})
}
