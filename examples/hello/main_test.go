package main

import "os"

func Example() {
	start, dir := must(os.Getwd()), must(os.MkdirTemp("", "hello"))
	must(dir, os.Chdir(dir))
	main()
	main()
	must(start, os.Chdir(start))
	must(dir, os.RemoveAll(dir))
	// Output:
	// events: 1 resourceVersion: 2
	// events: 2 resourceVersion: 3
}
