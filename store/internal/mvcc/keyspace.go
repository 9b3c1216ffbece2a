package mvcc

import (
	"context"
	"strings"
)

// maxTopicDepth bounds the topics of a key with very many slashes.
const maxTopicDepth = 8

// Keyspace returns the resource that has every key. It is for a server whose clients may follow
// any keys: they share its one ring, where a resource for each prefix would never be freed.
func (e *Engine) Keyspace(ctx context.Context) (*Resource, error) {
	return e.resource(ctx, "")
}

func (r *Resource) isKeyspace() bool {
	return r.prefix == ""
}

// foldersOf returns the prefixes of key that end in a slash, the shortest first, with room for one more.
func foldersOf(key string) []string {
	folders := make([]string, 0, min(strings.Count(key, "/"), maxTopicDepth)+1)
	for i := 0; i < len(key) && len(folders) < maxTopicDepth; i++ {
		if key[i] == '/' {
			folders = append(folders, key[:i+1])
		}
	}
	return folders
}

// innermostFolder returns the last of foldersOf(key), or "" if there is none.
func innermostFolder(key string) string {
	if folders := foldersOf(key); len(folders) > 0 {
		return folders[len(folders)-1]
	}
	return ""
}
