package dynamic_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

const (
	serverPrefix = "/registry/example.com" // as sample-apiserver has it, so that it contains the default home
	serverHome   = "/registry/example.com/example.com/octopuses/"
	defaultHome  = "/registry/example.com/octopuses/"
	beforeImport = " (the counts are from before this import)"
)

func TestAResourceIsFoundWhereItIs(t *testing.T) {
	db := open(t)
	_, err := tryImport(t, db, octopus, dynamic.ImportOptions{KeyPrefix: serverPrefix})
	require.NoError(t, err)
	assert.Equal(t, dynamic.ImportReport{Unchanged: 1}, load(t, db, octopus))
	assert.Equal(t, []string{
		"configmaps are new, and go to /registry/configmaps/. An apiserver with the prefix /registry/example.com, " +
			"under which the database has octopuses.example.com, looks for them at /registry/example.com/configmaps/",
	}, load(t, db, configMap("a", "1")).Warnings)

	// An empty second home does not hide the objects.
	plant(t, db, defaultHome, catalogue.Description{Group: "example.com", Resource: "octopuses", Kind: "Octopus"}, nil)
	var warnings []string
	view := dynamic.ViewOf(db)
	view.Warn = func(message string) { warnings = append(warnings, message) }
	r, err := view.Find(t.Context(), "octopus")
	require.NoError(t, err)
	assert.Equal(t, serverHome, r.KeyPrefix)
	assert.Equal(t, []string{
		"octopuses.example.com are at more than one key prefix: 1 at " + serverHome + " and 0 at " + defaultHome + "; using " + serverHome,
	}, warnings)
	assert.Equal(t, []string{warnings[0] + beforeImport}, load(t, db, octopus).Warnings)
}

func TestAKeyPrefixChoosesAHome(t *testing.T) {
	db := open(t)
	load(t, db, octopus)
	report, err := tryImport(t, db, octopus, dynamic.ImportOptions{KeyPrefix: serverPrefix})
	require.NoError(t, err)
	assert.EqualValues(t, 1, report.Created)
	assert.Equal(t, []string{"octopuses.example.com are at more than one key prefix: 1 at " + defaultHome + " and 0 at " + serverHome + beforeImport}, report.Warnings)

	view := dynamic.ViewOf(db)
	for prefix, want := range map[string]string{"": defaultHome, "registry": defaultHome, serverPrefix: serverHome, serverHome: serverHome} {
		view.KeyPrefix = prefix
		r, err := view.Find(t.Context(), "octopus")
		require.NoError(t, err)
		assert.Equal(t, want, r.KeyPrefix, prefix)
	}
	view.KeyPrefix = "/typo"
	_, err = view.Inventory(t.Context())
	assert.ErrorContains(t, err, "no resource under /typo")
}
