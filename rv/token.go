package rv

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Token is where a paged list goes on. Its string is the one that
// kube-apiserver would give for the same place.
type Token struct {
	// Version is the snapshot that the list reads. The zero Version gives up
	// the snapshot and goes on with the latest state.
	Version Version
	// Start is the least key of the next page, relative to what is listed.
	Start string
}

const (
	tokenAPIVersion = "meta.k8s.io/v1"
	latestInToken   = -1 // not 0, which a token that lacks the field would give
)

type tokenJSON struct {
	APIVersion string `json:"v"`
	Revision   int64  `json:"rv"`
	Start      string `json:"start"`
}

// String returns t as the value of ListMeta.Continue.
func (t Token) String() string {
	wire := tokenJSON{APIVersion: tokenAPIVersion, Revision: t.Version.revision, Start: t.Start}
	if t.Version.IsZero() {
		wire.Revision = latestInToken
	}
	text, _ := json.Marshal(wire) // strings and integers always marshal
	return base64.RawURLEncoding.EncodeToString(text)
}

func parseToken(s string) (Token, error) {
	refuse := func(why string) (Token, error) {
		return Token{}, apierrors.NewBadRequest(fmt.Sprintf(
			"invalid continue token %.64q: %s; pass the previous page's metadata.continue unchanged", s, why))
	}
	text, err := base64.RawURLEncoding.DecodeString(s)
	if err != nil {
		return refuse("it is not base64")
	}
	var wire tokenJSON
	if json.Unmarshal(text, &wire) != nil {
		return refuse("it does not hold a position")
	}
	start := strings.TrimPrefix(wire.Start, "/")
	switch {
	case wire.APIVersion != tokenAPIVersion:
		return refuse(fmt.Sprintf("its version is %.64q, not %q", wire.APIVersion, tokenAPIVersion))
	case wire.Revision == 0:
		return refuse("it has no resourceVersion")
	case start == "":
		return refuse("it has no start key")
	case path.Clean("/"+start) != "/"+start:
		return refuse("its start key is not a clean path")
	}
	return Token{Version: FromRevision(wire.Revision), Start: start}, nil
}
