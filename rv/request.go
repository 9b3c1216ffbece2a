package rv

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	exact        = metav1.ResourceVersionMatchExact
	notOlderThan = metav1.ResourceVersionMatchNotOlderThan
)

var matchPath = field.NewPath("resourceVersionMatch")

// List says which snapshot a list reads, and from where. The choice of
// snapshot never filters the items in it.
type List struct {
	// Version is the oldest acceptable snapshot. If zero, any will do.
	Version Version
	// Exact says that no newer snapshot is acceptable.
	Exact bool
	// Start is the [Token.Start] of a continued list, and otherwise empty.
	Start string
}

// ForList applies the rules of a list request. Options that exclude each other
// are a 422; a malformed version or token is a 400.
func ForList(opts metav1.ListOptions) (List, error) {
	if err := invalidOptions(listProblems(opts)); err != nil {
		return List{}, err
	}
	version, err := Parse(opts.ResourceVersion)
	if err != nil {
		return List{}, err
	}
	if opts.Continue != "" {
		return forContinuedList(opts.Continue, version)
	}
	// Before resourceVersionMatch existed, a limit made the version exact.
	legacyExact := opts.ResourceVersionMatch == "" && opts.Limit > 0 && !version.IsZero()
	return List{Version: version, Exact: legacyExact || opts.ResourceVersionMatch == exact}, nil
}

func forContinuedList(continueToken string, version Version) (List, error) {
	token, err := parseToken(continueToken)
	if err != nil {
		return List{}, err
	}
	if !version.IsZero() {
		return List{}, apierrors.NewBadRequest(fmt.Sprintf(
			"resourceVersion %q is not allowed with continue: leave it empty, as the token names the snapshot", version))
	}
	return List{Version: token.Version, Exact: !token.Version.IsZero(), Start: token.Start}, nil
}

func listProblems(opts metav1.ListOptions) (problems field.ErrorList) {
	if opts.SendInitialEvents != nil {
		problems = append(problems, field.Forbidden(field.NewPath("sendInitialEvents"),
			fmt.Sprintf("%t is for a watch: leave it unset on a list", *opts.SendInitialEvents)))
	}
	match := opts.ResourceVersionMatch
	switch {
	case match == "":
	case match != exact && match != notOlderThan:
		problems = append(problems, field.NotSupported(matchPath, match, []metav1.ResourceVersionMatch{exact, notOlderThan, ""}))
	case opts.Continue != "":
		problems = append(problems, forbiddenMatch(match, "cannot go with continue: leave it unset, as the token names the snapshot"))
	case opts.ResourceVersion == "":
		problems = append(problems, forbiddenMatch(match, "needs a resourceVersion"))
	case match == exact && opts.ResourceVersion == "0":
		problems = append(problems, forbiddenMatch(match, `needs a resourceVersion that the store returned, not "0"`))
	}
	return problems
}

// Watch says how a watch begins.
type Watch struct {
	// Version is the version after which changes are sent; if zero, the
	// latest. With InitialEvents it is the oldest acceptable snapshot instead,
	// and the changes are those after the snapshot.
	Version Version
	// InitialEvents says to begin with one ADDED for each existing object.
	InitialEvents bool
	// InitialEventsEnd says to mark the end of those with a bookmark.
	InitialEventsEnd bool
}

// ForWatch applies the rules of a watch request. Options that exclude each
// other are a 422. A malformed version is a 500, as it is from kube-apiserver.
func ForWatch(opts metav1.ListOptions) (Watch, error) {
	if err := invalidOptions(watchProblems(opts)); err != nil {
		return Watch{}, err
	}
	version, err := Parse(opts.ResourceVersion)
	if err != nil {
		return Watch{}, apierrors.NewInternalError(err)
	}
	if opts.SendInitialEvents == nil {
		return Watch{Version: version, InitialEvents: version.IsZero()}, nil
	}
	send := *opts.SendInitialEvents
	return Watch{Version: version, InitialEvents: send, InitialEventsEnd: send && opts.AllowWatchBookmarks}, nil
}

func watchProblems(opts metav1.ListOptions) field.ErrorList {
	match := opts.ResourceVersionMatch
	switch {
	case match == "" && opts.SendInitialEvents == nil:
		return nil
	case match == "":
		return field.ErrorList{field.Forbidden(matchPath, fmt.Sprintf("sendInitialEvents needs it set to %q", notOlderThan))}
	case match != notOlderThan:
		return field.ErrorList{field.NotSupported(matchPath, match, []metav1.ResourceVersionMatch{notOlderThan})}
	case opts.SendInitialEvents == nil:
		return field.ErrorList{forbiddenMatch(match, "needs sendInitialEvents on a watch: set both or neither")}
	case opts.Continue != "":
		return field.ErrorList{forbiddenMatch(match, "cannot go with continue: a watch has no pages")}
	}
	return nil
}

func forbiddenMatch(match metav1.ResourceVersionMatch, why string) *field.Error {
	return field.Forbidden(matchPath, fmt.Sprintf("%q %s", match, why))
}

func invalidOptions(problems field.ErrorList) error {
	if len(problems) == 0 {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "ListOptions"}, "", problems)
}
