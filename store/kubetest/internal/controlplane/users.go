package controlplane

import (
	"crypto/rand"
	"crypto/subtle"
	"net/url"
	"strings"

	"k8s.io/apiserver/pkg/authentication/user"
)

// secret begins each token that names its own user, so that no other process can make one.
var secret = rand.Text()

// TokenOf returns a token that any cluster of this process takes for that user's. With no name it is nobody's.
func TokenOf(name string, groups []string) string {
	if name == "" {
		name, groups = user.Anonymous, []string{user.AllUnauthenticated}
	}
	return secret + "." + url.Values{"name": {name}, "group": groups}.Encode()
}

func userOf(token string) (_ user.Info, ok bool) {
	given, encoded, _ := strings.Cut(token, ".")
	if subtle.ConstantTimeCompare([]byte(given), []byte(secret)) != 1 {
		return nil, false
	}
	values, err := url.ParseQuery(encoded)
	return &user.DefaultInfo{Name: values.Get("name"), Groups: values["group"]}, err == nil
}
