package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// FilesIn returns the files of a folder that kubectl reads, in its order. It is an
// error if there are none. A link to a folder is not followed.
func FilesIn(folder string, recursive bool) ([]string, error) {
	files, err := listFiles(folder, recursive)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has no file named *.yaml, *.yml or *.json", folder)
	}
	return files, err
}

func listFiles(folder string, recursive bool) (files []string, _ error) {
	listing, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range listing {
		switch path := filepath.Join(folder, entry.Name()); {
		case entry.IsDir() && recursive:
			below, err := listFiles(path, recursive)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)):
			files = append(files, path)
		}
	}
	return files, nil
}
