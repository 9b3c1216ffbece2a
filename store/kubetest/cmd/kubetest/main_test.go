package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/logbook/logbook/store/fake"
)

func TestItServesUntilItIsInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	kubeconfig, ended := filepath.Join(t.TempDir(), "kubeconfig"), make(chan error)
	output, out := io.Pipe()
	go func() { ended <- run(ctx, out, kubeconfig, []fake.Option{fake.WithFiles("../../testdata")}) }()
	require.True(t, bufio.NewScanner(output).Scan())

	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(t, err)
	_, err = discovery.NewDiscoveryClientForConfigOrDie(config).ServerResourcesForGroupVersion("example.com/v1")
	assert.NoError(t, err)
	assert.ErrorIs(t, run(ctx, io.Discard, kubeconfig, nil), os.ErrExist)
	assert.FileExists(t, kubeconfig)

	interrupt()
	assert.NoError(t, <-ended)
	assert.NoFileExists(t, kubeconfig)
}
