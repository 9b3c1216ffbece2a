package dynamic

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
)

// A home of a resource is a key prefix that it is at. It gets a second one when two
// programs, or a program and an import, disagree on the prefix.

func checkKeyPrefix(prefix string) error {
	const maxBytes = 256
	if len(prefix) > maxBytes {
		return badRequest("the key prefix has %d bytes, and the limit is %d", len(prefix), maxBytes)
	}
	return nil
}

// withSlashes completes a prefix as an apiserver does its own.
func withSlashes(prefix string) string {
	return strings.TrimSuffix(path.Join("/", prefix), "/") + "/"
}

// isAt reports whether r is where an apiserver or a collection with the prefix has it.
func (r Resource) isAt(prefix string) bool {
	return r.KeyPrefix == r.prefixUnder(prefix) || r.KeyPrefix == withSlashes(prefix)
}

func homesOf(r Resource, among []Resource) []Resource {
	return filter(among, func(other Resource) bool { return other.groupResource() == r.groupResource() })
}

// keepUnder drops the resources that are not under prefix. As "/registry/x" is itself under
// "/registry", several homes may be left: then it keeps the one that the prefix leads to.
func (d *database) keepUnder(prefix string) error {
	under := d.matching(func(r Resource) bool { return strings.HasPrefix(r.KeyPrefix, withSlashes(prefix)) })
	if len(under) == 0 && len(d.resources) > 0 {
		return notFound("the database has no resource under %s; its %v are at %s", prefix, d.resources[0], d.resources[0].KeyPrefix)
	}
	isAtPrefix := func(r Resource) bool { return r.isAt(prefix) }
	d.resources = filter(under, func(r Resource) bool { return isAtPrefix(r) || !slices.ContainsFunc(homesOf(r, under), isAtPrefix) })
	return nil
}

// chooseHome narrows the homes of one resource. It returns any other resources as they are.
func (d *database) chooseHome(ctx context.Context, homes []Resource) ([]Resource, error) {
	if len(homes) == 1 || len(homesOf(homes[0], homes)) < len(homes) {
		return homes, nil
	}
	counts, text, err := d.describeHomes(ctx, homes)
	if err != nil {
		return nil, err
	}
	homes = prefer(prefer(homes, func(r Resource) bool { return counts[r.KeyPrefix] > 0 }), Resource.isAtDefault)
	if len(homes) == 1 && d.onWarning != nil {
		d.onWarning(fmt.Sprintf("%s; using %s", text, homes[0].KeyPrefix))
	}
	return homes, nil
}

// warnOfSecondHomes is for a call that goes on with all the resources.
func (d *database) warnOfSecondHomes(ctx context.Context, resources []Resource) error {
	for _, r := range resources {
		homes := homesOf(r, resources)
		if d.onWarning == nil || len(homes) == 1 || homes[0] != r {
			continue
		}
		_, text, err := d.describeHomes(ctx, homes)
		if err != nil {
			return err
		}
		d.onWarning(text)
	}
	return nil
}

// describeHomes returns the number of objects in each home, by key prefix, and a sentence that tells them.
func (d *database) describeHomes(ctx context.Context, homes []Resource) (counts map[string]int64, text string, _ error) {
	counts = map[string]int64{}
	var places []string
	for _, r := range homes {
		if err := d.measure(ctx, &r); err != nil {
			return nil, "", err
		}
		counts[r.KeyPrefix] = r.Objects
		places = append(places, fmt.Sprintf("%d at %s", r.Objects, r.KeyPrefix))
	}
	return counts, fmt.Sprintf("%v are at more than one key prefix: %s", homes[0], strings.Join(places, " and ")), nil
}
