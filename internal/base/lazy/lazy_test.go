package lazy_test

import (
	"bytes"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"regexp/syntax"
	"strings"
	"testing"
)

// A mistake in a lazy pattern would otherwise show only when a user reaches it.
func TestEveryConstantPatternCompiles(t *testing.T) {
	internal, checked := os.DirFS("../.."), 0
	err := fs.WalkDir(internal, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		source, err := fs.ReadFile(internal, path)
		if err != nil || !bytes.Contains(source, []byte("lazy.Regexp(")) {
			return err
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			call, ok := node.(*ast.CallExpr)
			if !ok || types.ExprString(call.Fun) != "lazy.Regexp" {
				continue
			}
			argument, err := types.Eval(files, nil, token.NoPos, types.ExprString(call.Args[0]))
			if err != nil {
				continue // It is not made of literals.
			}
			checked++
			if _, err := syntax.Parse(constant.StringVal(argument.Value), syntax.Perl); err != nil {
				t.Errorf("%s: %v", files.Position(call.Pos()), err)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d patterns: %v", checked, err)
	}
}
