package bench

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

func (c *command) parse(args []string) error {
	c.config, _ = c.config.complete() // for the defaults that -help shows
	kinds := append([]Kind{Events(), Pods()}, c.Kinds...)
	var backends []string

	flags := flag.NewFlagSet(filepath.Base(os.Args[0]), flag.ExitOnError)
	flags.IntVar(&c.config.Objects, "objects", c.config.Objects, "how many objects the reads run on")
	flags.IntVar(&c.config.Writers, "writers", c.config.Writers, "the writers in each workload but create")
	flags.IntVar(&c.config.Watchers, "watchers", c.config.Watchers, "the watchers in fanout and mixed")
	flags.DurationVar(&c.config.Duration, "duration", c.config.Duration, "how long a row of writes runs")
	flags.Uint64Var(&c.config.Seed, "seed", 1, "decides which objects are read and updated")
	flags.StringVar(&c.config.Dir, "dir", os.TempDir(), "a directory on the disk to measure")
	flags.IntVar(&c.runs, "runs", 3, "how many runs the medians are of")
	flags.StringVar(&c.out, "out", "bench-results", "the directory for the results")
	flags.BoolVar(&c.profile, "profile", false, "also write a CPU profile of each workload")
	kind := flags.String("kind", "events", "the objects: "+strings.Join(namesOf(kinds, func(k Kind) string { return k.Name }), ", "))
	flags.Func("creators", "the numbers of writers in create (default 1,16,256)", c.parseCreators)
	flags.Func("workloads", "some of "+strings.Join(workloadNames(), ","), splitInto(&c.config.Workloads))
	known := namesOf(c.Backends, func(b Backend) string { return b.Name })
	flags.Func("backends", "some of "+strings.Join(known, ","), splitInto(&backends))
	_ = flags.Parse(args) // which exits on an error

	chosen := slices.IndexFunc(kinds, func(k Kind) bool { return k.Name == *kind })
	unknown := slices.IndexFunc(backends, func(name string) bool { return !slices.Contains(known, name) })
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("%q is not a flag: see -help", flags.Arg(0))
	case chosen < 0:
		return fmt.Errorf("there is no kind %q: see -help", *kind)
	case unknown >= 0:
		return fmt.Errorf("there is no backend %q: choose from %s", backends[unknown], strings.Join(known, ", "))
	case len(known) == 0 || len(known) != sets.New(known...).Len() || slices.Contains(known, diskBaseline):
		return fmt.Errorf("the suite needs backends with different names, none of them %q", diskBaseline)
	case c.runs < 1:
		return errors.New("-runs must be positive")
	}
	c.Backends = slices.DeleteFunc(slices.Clone(c.Backends), func(b Backend) bool { return !includes(backends, b.Name) })
	c.config.Kind = kinds[chosen]
	var err error
	c.config, err = c.config.complete()
	return err
}

func (c *command) parseCreators(text string) error {
	c.config.Creators = nil
	for number := range strings.SplitSeq(text, ",") {
		writers, err := strconv.Atoi(number)
		if err != nil {
			return err
		}
		c.config.Creators = append(c.config.Creators, writers)
	}
	return nil
}

func splitInto(list *[]string) func(string) error {
	return func(text string) error {
		*list = strings.Split(text, ",")
		return nil
	}
}

func namesOf[T any](items []T, nameOf func(T) string) (names []string) {
	for _, item := range items {
		names = append(names, nameOf(item))
	}
	return names
}
