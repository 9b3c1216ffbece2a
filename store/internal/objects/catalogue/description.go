package catalogue

import "fmt"

// Description is what the catalogue says of a resource, so that a database can
// be read without the program that wrote it.
type Description struct {
	Group      string `json:"group"`
	Version    string `json:"version"`
	Resource   string `json:"resource"`
	Kind       string `json:"kind"`
	Namespaced bool   `json:"namespaced"`
	Encrypted  bool   `json:"encrypted,omitempty"`
	// Mixed says that some objects may be of another version than Version.
	Mixed bool `json:"mixed,omitempty"`
	// ServerPrefix says that an apiserver, or an import for one, chose a key prefix that is not the default.
	ServerPrefix bool `json:"serverPrefix,omitempty"`
}

func (d Description) String() string {
	if d.Namespaced {
		return fmt.Sprintf("namespaced objects of kind %q", d.Kind)
	}
	return fmt.Sprintf("cluster-scoped objects of kind %q", d.Kind)
}

func (d Description) sameResource(other Description) bool {
	return d.Group == other.Group && d.Kind == other.Kind && d.Resource == other.Resource
}

func (d Description) sameKindAndScope(other Description) bool {
	return d.Kind == other.Kind && d.Namespaced == other.Namespaced
}
