package rv_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/rv"
)

func FuzzParseAcceptsOnlyWhatClientsCanCompare(f *testing.F) {
	for _, s := range []string{"", "0", "1", "9223372036854775807", "9223372036854775808", "007", "+1", "-1", " 1", "1e3", "MTIz"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		v, err := rv.Parse(s)
		order, malformed := resourceversion.CompareResourceVersion(s, "9223372036854775807")
		switch {
		case s == "" || s == "0":
			require.NoError(t, err)
			assert.True(t, v.IsZero())
		case malformed == nil && order <= 0:
			require.NoError(t, err)
			assert.Equal(t, s, v.String())
		default:
			assert.True(t, apierrors.IsBadRequest(err), "%v", err)
		}
	})
}

func TestVersionIsAStringInJSON(t *testing.T) {
	text, err := json.Marshal(rv.FromRevision(42))
	require.NoError(t, err)
	assert.Equal(t, `"42"`, string(text))

	var v rv.Version
	require.NoError(t, json.Unmarshal(text, &v))
	assert.Equal(t, rv.FromRevision(42), v)
	assert.ErrorContains(t, json.Unmarshal([]byte(`"x"`), &v), `invalid resourceVersion "x"`)
}

func TestTokensAreThoseOfTheAPIServer(t *testing.T) {
	for _, revision := range []int64{-1, 1, 1 << 62} {
		for _, start := range []string{"a\x00", "prod/<é>&\x00"} {
			upstream, err := storage.EncodeContinue("/pods/"+start, "/pods/", revision)
			require.NoError(t, err)
			assert.Equal(t, upstream, rv.Token{Version: rv.FromRevision(revision), Start: start}.String())
		}
	}
}

func FuzzTokensAreReadAsTheAPIServerReadsThem(f *testing.F) {
	for _, text := range []string{
		`{"v":"meta.k8s.io/v1","rv":7,"start":"prod/a\u0000"}`,
		`{"v":"meta.k8s.io/v1","rv":-1,"start":"/a"}`,
		`{"v":"meta.k8s.io/v1","rv":7,"start":"../secrets/a"}`,
		`{"v":"meta.k8s.io/v1","rv":7,"start":"//a"}`,
		`{"v":"meta.k8s.io/v1","rv":7}`,
		`{"v":"meta.k8s.io/v1","start":"a"}`,
		`{"v":"v2","rv":7,"start":"a"}`,
		`[]`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token := base64.RawURLEncoding.EncodeToString([]byte(text))
		start, revision, upstreamErr := storage.DecodeContinue(token, "")
		got, err := rv.ForList(metav1.ListOptions{Continue: token})
		switch {
		case token == "":
			assert.Zero(t, got)
		case upstreamErr != nil || start == "":
			assert.True(t, apierrors.IsBadRequest(err), "%v", err)
		default:
			require.NoError(t, err)
			assert.Equal(t, rv.List{Version: rv.FromRevision(revision), Exact: revision > 0, Start: start}, got)
		}
	})
}

func TestEveryCombinationOfOptionsIsJudgedAsTheAPIServerJudgesIt(t *testing.T) {
	token := rv.Token{Version: rv.FromRevision(3), Start: "a"}.String()
	for _, version := range []string{"", "0", "5"} {
		for _, match := range []metav1.ResourceVersionMatch{"", "Exact", "NotOlderThan", "Newest"} {
			for _, initial := range []*bool{nil, new(true), new(false)} {
				for _, continueToken := range []string{"", token} {
					for _, limit := range []int64{0, 2} {
						compareWithUpstream(t, metav1.ListOptions{
							ResourceVersion: version, ResourceVersionMatch: match,
							SendInitialEvents: initial, Continue: continueToken, Limit: limit,
						})
					}
				}
			}
		}
	}
}

func compareWithUpstream(t *testing.T, opts metav1.ListOptions) {
	t.Helper()
	label := fmt.Sprintf("%+v", opts)
	var internal internalversion.ListOptions
	require.NoError(t, internalversion.Convert_v1_ListOptions_To_internalversion_ListOptions(&opts, &internal, nil))

	list, listErr := rv.ForList(opts)
	invalid := len(validation.ValidateListOptions(&internal, true)) > 0
	assert.Equal(t, invalid, apierrors.IsInvalid(listErr), "list %s", label)
	if !invalid {
		exactly, start, err := storage.ValidateListOptions("", storage.APIObjectVersioner{}, storage.ListOptions{
			ResourceVersion: opts.ResourceVersion, ResourceVersionMatch: opts.ResourceVersionMatch, Recursive: true,
			Predicate: storage.SelectionPredicate{Limit: opts.Limit, Continue: opts.Continue},
		})
		assert.Equal(t, apierrors.ReasonForError(err), apierrors.ReasonForError(listErr), label)
		assert.Equal(t, exactly > 0, list.Exact, label)
		assert.Equal(t, start, list.Start, label)
		if list.Exact {
			assert.Equal(t, rv.FromRevision(exactly), list.Version, label)
		}
	}

	internal.Watch = true
	_, watchErr := rv.ForWatch(opts)
	assert.Equal(t, len(validation.ValidateListOptions(&internal, true)) > 0, apierrors.IsInvalid(watchErr), "watch %s", label)
}
