package docs_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	project = os.DirFS("..")

	codeBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func read(name string) string {
	return string(must(fs.ReadFile(project, name)))
}

func prose(page string) string {
	return codeBlock.ReplaceAllString(read(page), "")
}

func TestEachGoBlockIsPartOfAProgramThatIsRun(t *testing.T) {
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	for page, program := range map[string]string{"README.md": "examples/hello/main.go", "docs/collections.md": "docs/guide_test.go"} {
		blocks := 0
		for _, block := range codeBlock.FindAllStringSubmatch(read(page), -1) {
			if language, code := block[1], block[2]; language == "go" {
				blocks++
				assert.Contains(t, words(read(program)), words(code), "%s has a block that %s lacks", page, program)
			}
		}
		assert.Positive(t, blocks, page)
	}
}

func TestEachLinkWithinTheProjectLeadsSomewhere(t *testing.T) {
	links := 0
	require.NoError(t, fs.WalkDir(project, ".", func(page string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil && entry.IsDir() && page != "." && entry.Name()[0] == '.':
			return fs.SkipDir
		case err != nil || path.Ext(page) != ".md":
			return err
		}
		for _, found := range link.FindAllStringSubmatch(prose(page), -1) {
			if !strings.Contains(found[1], "://") {
				links++
				checkLink(t, page, found[1])
			}
		}
		return nil
	}))
	assert.Positive(t, links)
}

func checkLink(t *testing.T, page, target string) {
	file, anchor, _ := strings.Cut(target, "#")
	linked := page
	if file != "" {
		linked = path.Join(path.Dir(page), file)
	}
	if _, err := fs.Stat(project, linked); assert.NoError(t, err, page) && anchor != "" {
		assert.Contains(t, anchorsOf(linked), anchor, "%s links to %s", page, target)
	}
}

// anchorsOf names the headings as GitHub does.
func anchorsOf(page string) (anchors []string) {
	for _, found := range heading.FindAllStringSubmatch(prose(page), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return anchors
}

func TestTheREADMELeadsToEachPage(t *testing.T) {
	pages := must(fs.Glob(project, "docs/*.md"))
	require.NotEmpty(t, pages)
	for _, page := range pages {
		assert.Contains(t, read("README.md"), "]("+page+")")
	}
}
