package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// entry is one value of a file, as it was written: 0123 and 1.10 stay text.
type entry struct {
	// written has the keys that lead to the value, unchanged. An item of a list is "[0]".
	written []string
	// path is those keys, cut at their dots.
	path []string
	// line is zero where the parser does not tell.
	line int
	scalar
}

// scalar is a value's text, and how to take it.
type scalar struct {
	text string
	// quoted says that spaces at the ends are meant, and literal that placeholders are not.
	quoted, literal bool
	// flaw says why the text cannot be trusted. It is a fault only if the value is used.
	flaw string
}

func newEntry(key, text string) entry {
	return entry{written: []string{key}, path: splitKey(key), scalar: scalar{text: text}}
}

func (e entry) key() string { return strings.Join(e.path, ".") }

// A document is the part of a file between two separators.
type document []entry

type parser func([]byte) ([]document, error)

var parsers = map[string]parser{
	".yaml": parseYAML, ".yml": parseYAML, ".json": parseJSON, ".properties": parseProperties,
}

// parserFor takes the format as an ending, such as ".yaml".
func parserFor(path, format string) (parser, error) {
	if parse := parsers[strings.ToLower(format)]; parse != nil {
		return parse, nil
	}
	return nil, fmt.Errorf("%s: the name must end in .yaml, .yml, .json or .properties", path)
}

func readFile(path, format string) ([]document, error) {
	parse, err := parserFor(path, format)
	if err != nil {
		return nil, err
	}
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	documents, err := parse([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return documents, nil
}

// ReadText reads a file of settings in UTF-8 or, if it says so, UTF-16.
func ReadText(path string) (string, error) {
	data, err := readBytes(path)
	if err != nil {
		return "", err
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return string(data), nil
}

func readBytes(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: a configuration file may be 1 MiB at most", path)
	}
	return data, err
}

var (
	documentSeparator = regexp.MustCompile(`(?m)^[#!]---[ \t]*$`)
	lineEnds          = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func parseProperties(data []byte) (documents []document, _ error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	// The library takes only LF for the end of a line that is continued.
	text := lineEnds.Replace(string(data))
	parts, separators := documentSeparator.Split(text, -1), documentSeparator.FindAllString(text, -1)
	for i, part := range parts {
		loaded, err := loader.LoadBytes([]byte(part))
		if err != nil {
			problem, _, quotes := strings.Cut(err.Error(), `"`) // what it quotes may be a password
			if quotes {
				err = errors.New(problem + "a value has no key")
			}
			return nil, err
		}
		var doc document
		for _, key := range loaded.Keys() {
			text, _ := loaded.Get(key)
			if e := newEntry(key, text); len(e.path) > 0 {
				doc = append(doc, e)
			}
		}
		if i > 0 && endsInComment(parts[i-1], separators[i-1][:1]) && len(documents[i-1]) > 0 && (doc.isConditional() || documents[i-1].isConditional()) {
			return nil, fmt.Errorf("line %d: for Spring, %s right below a comment begins no document; put an empty line above it",
				1+strings.Count(strings.Join(parts[:i], ""), "\n"), separators[i-1][:4])
		}
		documents = append(documents, doc)
	}
	return documents, nil
}

func endsInComment(text, mark string) bool {
	text = strings.TrimSuffix(text, "\n")
	return strings.HasPrefix(strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:]), mark)
}

// yamlAdvice says what to do about the parser's errors, by a piece of their text.
var yamlAdvice = map[string]string{
	"cannot start any token":                 "indent with spaces, not tabs, and put a value that begins with @, % or ` in quotes",
	"expected alphabetic or numeric":         `put a value that begins with * or & in quotes, as in cron: "*/5 * * * *"`,
	"block sequence entries are not allowed": `put a value that begins with - in quotes, as in cron: "-"`,
	"mapping keys are not allowed":           "put a value that begins with ? in quotes",
	"mapping values are not allowed":         `check the indentation, and put a value that has ": " in quotes`,
}

func explainYAML(err error) error {
	if strings.Contains(err.Error(), "unknown anchor") { // it quotes what may be a password
		return errors.New("an alias has no anchor; put a value that begins with * in quotes")
	}
	for problem, advice := range yamlAdvice {
		if strings.Contains(err.Error(), problem) {
			return fmt.Errorf("%w; %s", err, advice)
		}
	}
	return err
}

// buildVariable is a value such as @project.version@, which is no YAML until Maven fills it in.
var buildVariable = regexp.MustCompile(`(?m)(:[ \t]+|^[ \t]*-[ \t]+)@([\w.-]+@)`)

const unfilledTag = "!unfilled"

// parseYAML also takes a project's source, whose build variables matter only if they are used.
func parseYAML(data []byte) ([]document, error) {
	documents, err := parseValidYAML(data)
	if err != nil && buildVariable.Match(data) {
		return parseValidYAML(buildVariable.ReplaceAll(data, []byte("${1}"+unfilledTag+" $2")))
	}
	return documents, err
}

func parseValidYAML(data []byte) (documents []document, _ error) {
	var tree flattener
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var root yaml.Node
		switch err := decoder.Decode(&root); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, explainYAML(err)
		}
		doc, err := tree.document(root.Content[0])
		if err != nil {
			return nil, err
		}
		documents = append(documents, doc)
	}
}

func parseJSON(data []byte) ([]document, error) {
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		}
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	doc, err := new(flattener).document(jsonNode(decoder))
	return []document{doc}, err
}

// jsonNode reads valid JSON by tokens, which keep the order and repeated keys.
func jsonNode(decoder *json.Decoder) *yaml.Node {
	token, _ := decoder.Token()
	node := &yaml.Node{Kind: yaml.SequenceNode}
	switch token {
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag}
	case json.Delim('{'):
		node.Kind = yaml.MappingNode
	case json.Delim('['):
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: fmt.Sprint(token)}
	}
	for decoder.More() {
		node.Content = append(node.Content, jsonNode(decoder))
	}
	_, _ = decoder.Token()
	return node
}

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
	maxDepth = 64
	// maxFlattened bounds what aliases and long keys can make of a small file.
	maxFlattened = 32 * maxFileBytes
)

// flattener turns trees into entries.
type flattener struct {
	entries document
	spent   int
}

func (f *flattener) document(root *yaml.Node) (document, error) {
	if root.Kind != yaml.MappingNode && root.Tag != nullTag {
		return nil, errors.New("it must hold keys and their values")
	}
	f.entries = nil
	if err := f.walk(root, nil, 0, nil); err != nil {
		return nil, err
	}
	// Cutting keys is slow, so it waits until the document is known to be of a sane size.
	for i, e := range f.entries {
		for _, key := range e.written {
			f.entries[i].path = append(f.entries[i].path, splitKey(key)...)
		}
	}
	return slices.DeleteFunc(f.entries, func(e entry) bool { return len(e.path) == 0 }), nil
}

// walk leaves out a mapping's keys that are shadowed, as those of a merge can be.
func (f *flattener) walk(node *yaml.Node, keys []string, depth int, shadowed map[string]bool) error {
	f.spent += 32 + len(node.Value) + len(node.Content)
	for _, key := range keys {
		f.spent += len(key) + 4
	}
	if depth > maxDepth || f.spent > maxFlattened {
		return errors.New("it is nested too deeply, or its aliases repeat too much")
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return f.walk(node.Alias, keys, depth+1, shadowed)
	case len(node.Content) == 0 && shadowed == nil: // a scalar, or [] or {}, which are empty values
	case node.Kind == yaml.MappingNode:
		return f.walkMapping(node, keys, depth+1, shadowed)
	case node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			at := keys
			if shadowed == nil {
				at = append(slices.Clip(keys), "["+strconv.Itoa(i)+"]")
			}
			if err := f.walk(item, at, depth+1, shadowed); err != nil {
				return err
			}
		}
		return nil
	}
	e := entry{written: keys, line: node.Line}
	if node.Tag != nullTag {
		e.text, e.quoted = node.Value, node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	}
	e.flaw = flawOf(node, len(keys) > 0 && isIndex(unbracket(keys[len(keys)-1])))
	f.entries = append(f.entries, e)
	return nil
}

// flawOf finds a value that YAML does not read as the text that it looks like.
func flawOf(node *yaml.Node, inList bool) string {
	isScalar, isNull := node.Kind == yaml.ScalarNode, node.Tag == nullTag
	switch {
	case node.Tag == unfilledTag:
		return "the build fills in this @…@; give the file that it makes, or put the value in quotes"
	case isScalar && !strings.HasPrefix(node.Tag, "!!"), isNull && node.Anchor != "" && node.Value == "":
		return "put a value that begins with ! or & in quotes" // its start became a tag or an anchor
	case inList && (!isScalar || isNull && node.Value != ""):
		return "in a list, put ~, null, {} and [] in quotes" // as in [ls, ~] or [xargs, -I, {}]
	}
	return ""
}

func (f *flattener) walkMapping(node *yaml.Node, keys []string, depth int, shadowed map[string]bool) error {
	var merges []*yaml.Node
	merged := shadowed != nil
	if !merged {
		shadowed = map[string]bool{}
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if key := pair[0]; key.Tag == mergeTag {
			merges = append(merges, pair[1])
		} else if !merged || !shadowed[key.Value] {
			shadowed[key.Value] = true
			if err := f.walk(pair[1], append(slices.Clip(keys), key.Value), depth, nil); err != nil {
				return err
			}
		}
	}
	for _, merge := range merges {
		if err := f.walk(merge, keys, depth, shadowed); err != nil {
			return err
		}
	}
	return nil
}
