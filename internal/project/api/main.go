// Command api prints what the packages in its arguments export, one fact to a line.
// A change that could break a program removes or alters a line; any other only adds some.
package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	packages := importer.ForCompiler(token.NewFileSet(), "gc", exportData)
	for _, path := range os.Args[1:] {
		pkg, err := packages.Import(path)
		if err != nil {
			log.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				describe(pkg.Name()+"."+name, object)
			}
		}
	}
}

func exportData(path string) (io.ReadCloser, error) {
	list := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path)
	list.Stderr = os.Stderr
	file, err := list.Output()
	if err != nil {
		return nil, err
	}
	return os.Open(strings.TrimSpace(string(file)))
}

func describe(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		fmt.Println(name, "const", spell(object.Type()), "=", object.Val().ExactString())
	case *types.Var:
		fmt.Println(name, "var", spell(object.Type()))
	case *types.Func:
		fmt.Println(name, spell(object.Type()))
	default:
		describeType(name, object.Type())
	}
}

func describeType(name string, t types.Type) {
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		describeInterface(name, underlying)
		return
	case *types.Struct:
		fmt.Println(name, "struct")
		if types.Comparable(t) {
			fmt.Println(name, "comparable")
		}
		for field := range underlying.Fields() {
			if field.Exported() {
				fmt.Println(name+"."+field.Name(), "field", spell(field.Type()))
			}
		}
	default:
		fmt.Println(name, "type", spell(underlying))
	}
	onValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method := selection.Obj(); method.Exported() {
			receiver := "pointer"
			if onValue.Lookup(nil, method.Name()) != nil {
				receiver = "value"
			}
			fmt.Println(name+"."+method.Name(), receiver, spell(method.Type()))
		}
	}
}

// describeInterface has one line for all methods, since a further one breaks every type that implements
// it. Only we can implement one with an unexported method, so that may grow.
func describeInterface(name string, t *types.Interface) {
	var methods []string
	sealed := false
	for method := range t.Methods() {
		methods, sealed = append(methods, method.Name()+strings.TrimPrefix(spell(method.Type()), "func")), sealed || !method.Exported()
	}
	if !sealed {
		fmt.Printf("%s interface { %s }\n", name, strings.Join(methods, "; "))
		return
	}
	for _, method := range methods {
		fmt.Println(name, "sealed interface with", method)
	}
}

// spell leaves out the names of a function's parameters, which no caller depends on.
func spell(t types.Type) string {
	if f, ok := t.(*types.Signature); ok && f.TypeParams().Len() == 0 {
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	variables := slices.Collect(tuple.Variables())
	for i, v := range variables {
		variables[i] = types.NewParam(token.NoPos, nil, "", v.Type())
	}
	return types.NewTuple(variables...)
}
