package rv_test

import (
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/rv"
)

func ExampleVersion_Compare() {
	nine, err := rv.Parse("9")
	if err != nil {
		log.Fatal(err)
	}
	ten, err := rv.Parse("10")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(nine.Compare(ten)) // as strings, "9" would come after "10"
	// Output: -1
}

func ExampleForList() {
	// A limit makes the version exact, unless a match says otherwise.
	list, err := rv.ForList(metav1.ListOptions{ResourceVersion: "42", Limit: 500})
	fmt.Println(list.Version, list.Exact, err)

	_, err = rv.ForList(metav1.ListOptions{ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	fmt.Println(err)
	// Output:
	// 42 true <nil>
	// ListOptions.meta.k8s.io "" is invalid: resourceVersionMatch: Forbidden: "Exact" needs a resourceVersion
}
