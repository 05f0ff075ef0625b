package postgres

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/simba-go/simba/internal/store/storeurl"
)

var (
	pathOption = regexp.MustCompile(`(?i)(?:^|\s)(?:-c\s*|--)search[_-]path=((?:\\.|\S)*)`)
	escaped    = regexp.MustCompile(`\\(.)`)
	// oneSchema matches a search_path that has a single name, in quotes or not.
	oneSchema = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([^",\s]+))\s*$`)
)

// takeSchema reads "schema", which is a name as it stands, and the search path, which is a
// list in SQL's syntax. A path with one schema names it just as well. A longer one is left to
// the server, which looks for the tables in each.
func (t *target) takeSchema(config *pgx.ConnConfig, params url.Values) error {
	if err := storeurl.RefuseRepeats(params, "schema"); err != nil {
		return err
	}
	if params.Has("schema") && params.Get("schema") == "" {
		return errors.New("schema is empty")
	}
	path := takeSearchPath(config, params)
	if t.Schema = cmp.Or(storeurl.Take(params, "schema"), soleSchema(path)); t.Schema != "" {
		// Statements then name the schema, so no path is sent, which a pooler would refuse.
		t.settings.schema = schema(t.Schema)
		return t.settings.schema.validate()
	}
	if path != "" {
		config.RuntimeParams["search_path"] = path
	}
	return nil
}

// takeSearchPath removes the path in all its forms, and returns the one that the server would obey.
func takeSearchPath(config *pgx.ConnConfig, params url.Values) (path string) {
	options := config.RuntimeParams["options"]
	for _, option := range pathOption.FindAllStringSubmatch(options, -1) {
		path = escaped.ReplaceAllString(option[1], "$1")
	}
	config.RuntimeParams["options"] = strings.TrimSpace(pathOption.ReplaceAllString(options, ""))
	for key, value := range config.RuntimeParams {
		if strings.EqualFold(key, "search_path") {
			path = cmp.Or(value, path)
			delete(config.RuntimeParams, key)
		} else if key == "options" && value == "" {
			delete(config.RuntimeParams, key)
		}
	}
	// These are pgjdbc's and Django's, and Rails's.
	_, foreign := storeurl.TakeAny(params, "currentSchema", "schema_search_path")
	return cmp.Or(foreign, path)
}

func soleSchema(path string) string {
	match := oneSchema.FindStringSubmatch(path)
	if match == nil {
		return ""
	}
	// The server lowers only ASCII.
	name := strings.ReplaceAll(match[1], `""`, `"`) + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, match[2])
	if name == "$user" {
		return ""
	}
	return name
}
