package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/logbook/logbook/store/serving"
)

func deployedContainer(t *testing.T) corev1.Container {
	manifest, err := os.ReadFile("deploy/apiserver.yaml")
	require.NoError(t, err)
	var deployment appsv1.Deployment
	for document := range strings.SplitSeq(string(manifest), "\n---\n") {
		if strings.Contains(document, "kind: Deployment") {
			require.NoError(t, yaml.UnmarshalStrict([]byte(document), &deployment))
		}
	}
	require.Len(t, deployment.Spec.Template.Spec.Containers, 1)
	return deployment.Spec.Template.Spec.Containers[0]
}

// It runs the manifest's command line, with the volumes in a directory of the test and the port on loopback.
func TestTheManifestStartsAServerThatPassesItsProbes(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for make test-short")
	}
	container, root := deployedContainer(t), t.TempDir()
	deployed, err := parseFlags(container.Args)
	require.NoError(t, err)
	assert.EqualValues(t, container.Ports[0].ContainerPort, deployed.port)
	assert.True(t, deployed.address.IsUnspecified(), "a kubelet asks at the Pod's address")
	assert.Greater(t, float64(container.StartupProbe.FailureThreshold*container.StartupProbe.PeriodSeconds), deployed.storage.Database.LockWait.Seconds())

	var args []string
	for _, arg := range container.Args {
		for _, mount := range container.VolumeMounts {
			arg = strings.Replace(arg, "="+mount.MountPath+"/", "="+root+mount.MountPath+"/", 1)
		}
		if _, path, isPath := strings.Cut(arg, "=/"); isPath {
			require.True(t, strings.HasPrefix("/"+path, root), "%s is on no volume", arg)
		}
		args = append(args, arg)
	}
	p := start(t, filepath.Join(root, deployed.dir), append(args, "--bind-address="+loopback, "--secure-port=0")...)

	kubelet := kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(p.config)).RESTClient()
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		assert.NoError(t, kubelet.Get().AbsPath(probe.HTTPGet.Path).Do(t.Context()).Error(), probe.HTTPGet.Path)
	}
	p.awaitLog(t, "made a backup")
	assert.Contains(t, p.metrics(t), "\nlogbook_last_backup_timestamp_seconds ")
}

func TestFlagsTakeOneDashOrTwo(t *testing.T) {
	s, err := parseFlags(strings.Fields("-dir a -etcd-servers b,c --etcd-prefix=/d -etcd-cafile e -etcd-certfile=f --etcd-keyfile g -must-exist"))
	require.NoError(t, err)
	assert.Equal(t, "a", filepath.Base(s.dir))
	assert.Equal(t, serving.EtcdOptions{Servers: []string{"b", "c"}, Prefix: "/d", CAFile: "e", CertFile: "f", KeyFile: "g"}, s.storage.Database.Etcd)
	assert.True(t, s.storage.Database.MustExist)
	assert.Empty(t, s.storage.Validate())

	for _, line := range []string{"-etcd-prefix /unused", "-etcd-servers="} {
		s, err = parseFlags(strings.Fields(line))
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(s.dir, "db"), s.storage.Database.Directory)
		assert.Empty(t, s.storage.Validate())
	}
}
