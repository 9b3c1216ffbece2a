//go:build kubernetes

package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

func TestMirrorOfKubernetes(t *testing.T) {
	config := startKubeAPIServer(t)
	t.Run("pages and resumes", func(t *testing.T) { mirrorConfigMaps(t, config) })
	t.Run("archives Events", func(t *testing.T) { archiveEvents(t, config) })
}
