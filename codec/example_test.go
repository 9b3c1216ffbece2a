package codec_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/codec"
)

func Example() {
	configMaps, err := codec.New[*corev1.ConfigMap](corev1.SchemeGroupVersion.WithKind("ConfigMap"), codec.JSON)
	if err != nil {
		log.Fatal(err)
	}
	data, err := configMaps.Encode(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "flags", ResourceVersion: "42"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(data))

	decoded, err := configMaps.Decode(data)
	fmt.Println(decoded.Name, err)
	// Output:
	// {"kind":"ConfigMap","apiVersion":"v1","metadata":{"name":"flags"}}
	// flags <nil>
}
