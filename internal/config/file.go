package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
	path []string
	text string
	// line is zero where the parser does not tell.
	line int
	// unquoted marks what YAML took for a tag or an anchor, so that text lacks it.
	unquoted bool
}

func (e entry) key() string { return strings.Join(e.path, ".") }

// A document is the part of a file between two separators.
type document []entry

var parsers = map[string]func([]byte) ([]document, error){
	".yaml": parseYAML, ".yml": parseYAML, ".json": parseJSON, ".properties": parseProperties,
}

func readFile(path string) ([]document, error) {
	parse := parsers[strings.ToLower(filepath.Ext(path))]
	if parse == nil {
		return nil, fmt.Errorf("%s: the name must end in .yaml, .yml, .json or .properties", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: a configuration file may be 1 MiB at most", path)
	}
	var documents []document
	if data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data); err == nil {
		documents, err = parse(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return documents, nil
}

var documentSeparator = regexp.MustCompile(`(?m)^[#!]---\r?$`)

func parseProperties(data []byte) (documents []document, _ error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	// The library takes only LF for the end of a line that is continued.
	for _, part := range documentSeparator.Split(strings.ReplaceAll(string(data), "\r\n", "\n"), -1) {
		loaded, err := loader.LoadBytes([]byte(part))
		if err != nil {
			return nil, err
		}
		var doc document
		for _, key := range loaded.Keys() {
			text, _ := loaded.Get(key)
			doc = append(doc, entry{path: splitKey(key), text: text})
		}
		documents = append(documents, doc)
	}
	return documents, nil
}

func parseYAML(data []byte) (documents []document, _ error) {
	var tree flattener
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var root yaml.Node
		switch err := decoder.Decode(&root); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"): // it quotes what may be a password
			return nil, errors.New("an alias has no anchor; put a value that begins with * in quotes")
		case err != nil && strings.Contains(err.Error(), "cannot start any token"):
			return nil, fmt.Errorf("%w; indent with spaces, not tabs, and put a value that begins with @, %% or ` in quotes", err)
		case err != nil:
			return nil, err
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
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: fmt.Sprint(token)}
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
	err := f.walk(root, nil, 0, nil)
	return f.entries, err
}

// walk leaves out a mapping's keys that are shadowed, as those of a merge can be.
func (f *flattener) walk(node *yaml.Node, path []string, depth int, shadowed map[string]bool) error {
	f.spent += 32 + len(node.Value) + len(node.Content)
	for _, segment := range path {
		f.spent += len(segment) + 4
	}
	if depth > maxDepth || f.spent > maxFlattened {
		return errors.New("it is nested too deeply, or its aliases repeat too much")
	}
	switch node.Kind {
	case yaml.AliasNode:
		return f.walk(node.Alias, path, depth+1, shadowed)
	case yaml.MappingNode:
		return f.walkMapping(node, path, depth+1, shadowed)
	case yaml.SequenceNode:
		for i, item := range node.Content {
			at := path
			if shadowed == nil {
				at = append(slices.Clip(path), strconv.Itoa(i))
			}
			if err := f.walk(item, at, depth+1, shadowed); err != nil {
				return err
			}
		}
		return nil
	}
	e := entry{path: path, text: node.Value, line: node.Line}
	e.unquoted = !strings.HasPrefix(node.Tag, "!!") || node.Anchor != "" && node.Value == "" && node.Tag == nullTag
	if node.Tag == nullTag {
		e.text = ""
	}
	f.entries = append(f.entries, e)
	return nil
}

func (f *flattener) walkMapping(node *yaml.Node, path []string, depth int, shadowed map[string]bool) error {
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
			if err := f.walk(pair[1], slices.Concat(path, splitKey(key.Value)), depth, nil); err != nil {
				return err
			}
		}
	}
	for _, merge := range merges {
		if err := f.walk(merge, path, depth, shadowed); err != nil {
			return err
		}
	}
	return nil
}
