package main

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/logbook/logbook/store/mirror"
)

func sourcesOf(kubeconfig string, contexts []string) (sources []mirror.Source, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	loaded, err := rules.Load()
	if err != nil {
		return nil, err
	}
	for _, name := range contexts {
		if loaded.Contexts[name] == nil {
			return nil, fmt.Errorf("the kubeconfig has no context %q (flags go before the contexts)", name)
		}
		config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
		if err != nil {
			return nil, fmt.Errorf("context %q: %w", name, err)
		}
		sources = append(sources, mirror.Source{Name: sourceName(name), Config: config})
	}
	return sources, nil
}

var notInALabel = regexp.MustCompile(`[^a-z0-9]+`)

// sourceName makes a DNS label of a context's name, which may be any text. It
// keeps the end, where cloud providers put the cluster's name, and a digest
// keeps similar names apart.
func sourceName(context string) string {
	if len(content.IsDNS1123Label(context)) == 0 {
		return context
	}
	const room = 54
	readable, digest := notInALabel.ReplaceAllString(strings.ToLower(context), "-"), sha256.Sum256([]byte(context))
	return strings.TrimLeft(fmt.Sprintf("%s-%x", readable[max(len(readable)-room, 0):], digest[:4]), "-")
}
