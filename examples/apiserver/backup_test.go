package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/logbook/logbook/store"
)

func (p *process) testBackup(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for make test-short")
	}
	client, backups := kubernetes.NewForConfigOrDie(p.config), filepath.Join(filepath.Dir(p.kubeconfig), "backups")
	for _, token := range []string{"", "wrong"} {
		unauthorized := rest.AnonymousClientConfig(p.config)
		unauthorized.BearerToken = token
		err := kubernetes.NewForConfigOrDie(unauthorized).RESTClient().Post().AbsPath("/backup").Do(t.Context()).Error()
		assert.True(t, apierrors.IsUnauthorized(err), "%v", err)
	}
	assert.True(t, apierrors.IsMethodNotSupported(client.RESTClient().Get().AbsPath("/backup").Do(t.Context()).Error()))
	assert.NoDirExists(t, backups)

	created, err := client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	path, err := client.RESTClient().Post().AbsPath("/backup").DoRaw(t.Context())
	require.NoError(t, err)
	backup := strings.TrimSpace(string(path))
	assert.Equal(t, backups, filepath.Dir(backup))
	assert.Regexp(t, `(?m)^logbook_last_backup_timestamp_seconds [1-9]`, p.metrics(t))

	dir := t.TempDir()
	require.NoError(t, store.Restore(t.Context(), backup, filepath.Join(dir, "db"), store.RestoreOptions{}))
	restored, err := kubernetes.NewForConfigOrDie(start(t, dir).config).CoreV1().Namespaces().Get(t.Context(), "kept", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, created, restored)
}
