package patchcopy

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/logbook/logbook/store/internal/testing/tier"
)

const document = `{"a":{"a":[1,{"b":"<text>"}],"b":null,"c/d":"x"},"b":[[],{"a":{}}]}`

func randomOperation(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	path := func() string {
		path := pick("", "", "", "ignored")
		for range []int{0, 1, 1, 1, 2, 2, 2, 3}[random.IntN(8)] {
			path += "/" + pick("a", "a", "b", "b", "c~1d", "0", "1", "-1", "-2", "-")
		}
		return path
	}
	return fmt.Sprintf(`{"op":%q,"path":%q,"from":%q%s}`, pick("copy", "copy", "copy", "add", "remove", "replace", "move"), path(), path(),
		pick(``, `,"value":null`, `,"value":"v"`, `,"value": [ 1, {"a":[]} ]`, `,"value":{"a":{"b":[2]},"b":[]}`))
}

// apply runs the library with its own limit.
func apply(patch jsonpatch.Patch, limit int) (err error) {
	jsonpatch.AccumulatedCopySizeLimit = int64(limit)
	defer func() {
		jsonpatch.AccumulatedCopySizeLimit = 0
		if cause := recover(); cause != nil { // as it does on some nulls
			err = fmt.Errorf("%v", cause)
		}
	}()
	_, err = patch.Apply([]byte(document))
	return err
}

func TestItAgreesWithTheLibrarysOwnLimit(t *testing.T) {
	random, verdicts := rand.New(rand.NewPCG(tier.Seed(t), 0)), map[bool]int{}
	for range tier.Pick(20, 100, 20_000) {
		var patch jsonpatch.Patch
		var operations []string
		for range 80 {
			operation := randomOperation(random)
			more, err := jsonpatch.DecodePatch([]byte("[" + operation + "]"))
			require.NoError(t, err)
			if apply(append(patch, more...), 0) == nil {
				patch, operations = append(patch, more...), append(operations, operation)
			}
		}
		s := simulation{root: &node{text: []byte(document)}}
		for _, op := range patch {
			require.True(t, s.apply(op), strings.Join(operations, "\n"))
		}
		for _, limit := range []int{max(s.copied-1, 1), max(s.copied, 1)} {
			_, exceeds := errors.AsType[*jsonpatch.AccumulatedCopySizeError](apply(patch, limit))
			require.Equal(t, exceeds, Exceeds(patch, []byte(document), limit), "limit %d:\n%s", limit, strings.Join(operations, "\n"))
			verdicts[exceeds]++
		}
	}
	assert.Greater(t, verdicts[true], verdicts[false]/2, "most patches copy something")
}

func TestNothingCountsAfterAnOperationThatFails(t *testing.T) {
	const copyAll = `{"op":"copy","from":"/a","path":"/z"}`
	for operation, exceeds := range map[string]bool{
		`{"op":"test","path":"/a/b"}`:               true,
		`{"op":"remove","path":"/missing"}`:         false,
		`{"op":"add","path":"/b/3","value":1}`:      false,
		`{"op":"add","path":"/a/c~1d/x"}`:           false,
		`{"op":"copy","from":"/a","path":"/no/no"}`: false,
		`{"op":"copy","path":"/z"}`:                 false,
		`{"op":"other","from":"/a","path":"/z"}`:    false,
		`{"op":"add"}`:                              false,
	} {
		patch, err := jsonpatch.DecodePatch([]byte("[" + operation + "," + copyAll + "]"))
		require.NoError(t, err)
		assert.Equal(t, exceeds, Exceeds(patch, []byte(document), 10), operation)
	}
}
