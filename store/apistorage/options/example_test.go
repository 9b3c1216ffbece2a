package options_test

import (
	"fmt"
	"log"
	"os"

	"github.com/spf13/pflag"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"

	"github.com/logbook/logbook/store/apistorage/options"
)

func ExampleReplaceEtcd() {
	dir, err := os.MkdirTemp("", "logbook")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	recommended := genericoptions.NewRecommendedOptions("/registry/wardle.example.com", codecs.LegacyCodec(examplev1.SchemeGroupVersion))
	storage := options.ReplaceEtcd(recommended)

	flags := pflag.NewFlagSet("wardle", pflag.ExitOnError)
	recommended.AddFlags(flags)
	storage.AddFlags(flags)
	_ = flags.Parse([]string{"--data-dir", dir})
	fmt.Println(storage.Validate())

	config := server.NewRecommendedConfig(codecs)
	if err := storage.ApplyTo(&config.Config); err != nil { // and then recommended.ApplyTo(config)
		fmt.Println(err)
		return
	}
	defer storage.Close()

	// Each registry now asks config.RESTOptionsGetter for its storage, as before.
	rest, err := config.RESTOptionsGetter.GetRESTOptions(pods, newPod())
	fmt.Println(rest.StorageConfig.Prefix, err)
	// Output:
	// []
	// /registry/wardle.example.com <nil>
}
