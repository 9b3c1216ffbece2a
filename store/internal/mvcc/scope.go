package mvcc

import "strings"

// Scope is a part of a resource.
type Scope struct {
	// Key is the prefix of the keys in scope, or with Single the only one. It
	// begins with the prefix of the resource.
	Key    string
	Single bool
	// Name, if set, is what each key must have after its last slash.
	Name string
	// End, if set, is above every key in scope.
	End string
}

// Contains reports whether key is in scope.
func (s Scope) Contains(key string) bool {
	if s.Single && key != s.Key {
		return false
	}
	return strings.HasPrefix(key, s.Key) && (s.Name == "" || s.Name == nameOf(key)) && !s.endsBefore(key)
}

func (s Scope) endsBefore(key string) bool {
	return s.End != "" && key >= s.End
}

func nameOf(key string) string {
	return key[strings.LastIndexByte(key, '/')+1:]
}

// namespaceOf returns "namespace/" for a key that has one, and otherwise "".
func (r *Resource) namespaceOf(key string) string {
	rest := key[len(r.prefix):]
	return rest[:strings.IndexByte(rest, '/')+1]
}

// topicsOf returns the topics under which a change of key is published. A feed
// follows one topic, and only the changes under that wake it.
func (r *Resource) topicsOf(key string) []string {
	if r.isKeyspace() {
		return append(foldersOf(key), key)
	}
	return []string{key, r.namespaceOf(key), nameOf(key)}
}

// topicFor returns the narrowest topic under which every change in scope is published.
func (r *Resource) topicFor(scope Scope) string {
	switch {
	case scope.Single:
		return scope.Key
	case r.isKeyspace():
		return innermostFolder(scope.Key)
	case scope.Name != "":
		return scope.Name
	}
	return r.namespaceOf(scope.Key)
}
