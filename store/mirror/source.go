package mirror

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store/internal/kube/selectors"
)

// Source is a cluster to follow. It needs a Name, and either Config or ListerWatcher.
type Source struct {
	// Name is a DNS label, such as "prod-east". It begins the name of each of the
	// source's objects, and its position is stored under it, so keep it the same.
	Name string

	// Config reaches an API server. Its user must be allowed to list and watch.
	Config *rest.Config
	// ListerWatcher is any other source. Its objects must be of the mirror's type,
	// or unstructured, and are never altered. Its versions may be any strings
	// but the empty one, provided that a watch can resume from each. If they are
	// numbers they must rise, or each new watch may cost a list.
	ListerWatcher cache.ListerWatcher

	// Namespace, which needs Config, and the selectors narrow what is followed.
	// An object that leaves them counts as deleted. If they differ from those of
	// the stored position, the source is listed again.
	Namespace, LabelSelector, FieldSelector string
}

func checkName(name string) error {
	if len(content.IsDNS1123Label(name)) > 0 {
		return errors.New(`its name must be a DNS label, like "prod-east": up to 63 lower-case letters, digits and inner hyphens`)
	}
	return nil
}

func (s Source) check(clusterScoped bool) error {
	if err := checkName(s.Name); err != nil {
		return err
	}
	switch {
	case (s.Config == nil) == isNil(s.ListerWatcher):
		return errors.New("it needs either a Config or a ListerWatcher, and not both")
	case s.Namespace == "":
	case s.Config == nil:
		return errors.New("a ListerWatcher chooses its own namespace: leave Namespace empty")
	case clusterScoped:
		return errors.New("the resource is cluster-scoped: leave Namespace empty")
	case len(content.IsDNS1123Label(s.Namespace)) > 0:
		return fmt.Errorf("its Namespace is %q, and must be a DNS label", s.Namespace)
	}
	if _, err := selectors.ParseLabels(s.LabelSelector); err != nil {
		return fmt.Errorf("its LabelSelector %q: %w", s.LabelSelector, err)
	}
	if _, err := selectors.ParseFields(s.FieldSelector); err != nil {
		return fmt.Errorf("its FieldSelector %q: %w", s.FieldSelector, err)
	}
	return nil
}

// options returns the options that all requests to the source share.
func (s Source) options() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: s.LabelSelector, FieldSelector: s.FieldSelector}
}

// filter identifies the part of the source that is followed.
func (s Source) filter() string {
	return s.Namespace + "\n" + s.LabelSelector + "\n" + s.FieldSelector
}
