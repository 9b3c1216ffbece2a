package upstream

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runFunctions returns the names that begin with Run among those that pick finds in the files.
func runFunctions(t *testing.T, paths []string, pick func(ast.Node) *ast.Ident) (names []string) {
	t.Helper()
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			if name := pick(node); name != nil && strings.HasPrefix(name.Name, "Run") && !strings.HasPrefix(name.Name, "RunBenchmark") {
				names = append(names, name.Name)
			}
		}
	}
	return names
}

func TestEveryUpstreamTestIsCalled(t *testing.T) {
	upstream, err := build.Import("k8s.io/apiserver/pkg/storage/testing", ".", 0)
	require.NoError(t, err)
	var paths []string
	for _, name := range upstream.GoFiles {
		paths = append(paths, filepath.Join(upstream.Dir, name))
	}
	declared := runFunctions(t, paths, func(node ast.Node) *ast.Ident {
		if function, ok := node.(*ast.FuncDecl); ok && function.Recv == nil {
			return function.Name
		}
		return nil
	})
	called := runFunctions(t, []string{"suite.go", fileOfThisVersion}, func(node ast.Node) *ast.Ident {
		if selector, ok := node.(*ast.SelectorExpr); ok && types.ExprString(selector.X) == "suite" {
			return selector.Sel
		}
		return nil
	})
	assert.Len(t, declared, testsInThisVersion)
	assert.ElementsMatch(t, declared, called)
	assert.ElementsMatch(t, declared, slices.Collect(maps.Keys(upstreamTests())))
}
