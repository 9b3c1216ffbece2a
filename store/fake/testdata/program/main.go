// Program uses a cluster, and then prints the process-wide settings that a server might change.
package main

import (
	"flag"
	"fmt"
	"log"
	"path"
	"reflect"
	"runtime"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/logbook/logbook/store/fake"
)

func main() {
	kinds := len(scheme.Scheme.AllKnownTypes())
	cluster, err := fake.Start(fake.WithFiles("testdata/widgets.yaml"), fake.WithGarbageCollection())
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	for _, handler := range utilruntime.ErrorHandlers {
		code := reflect.ValueOf(handler).Pointer()
		file, _ := runtime.FuncForPC(code).FileLine(code)
		fmt.Println("error handler in:", path.Base(file))
	}
	fmt.Println("panic handlers:", len(utilruntime.PanicHandlers), utilruntime.ReallyCrash)
	fmt.Println("limit on JSON patch copies:", jsonpatch.AccumulatedCopySizeLimit)
	fmt.Println("kinds added to client-go's scheme:", len(scheme.Scheme.AllKnownTypes())-kinds)
	flag.VisitAll(func(f *flag.Flag) { fmt.Println("flag:", f.Name) })
}
