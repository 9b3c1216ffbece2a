package serving

import (
	"errors"

	"k8s.io/apimachinery/pkg/api/resource"
)

// byteSize is a flag that is written as a Kubernetes quantity.
type byteSize int64

func (b *byteSize) Set(text string) error {
	const most = 1 << 60 // a quantity that is too large for an int64 is silently cut to fit
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Sign() < 0 || quantity.CmpInt64(most) > 0 || quantity.CmpInt64(quantity.Value()) != 0 {
		return errors.New("it must be a whole number of bytes, from 0 to 1Ei, such as 500Mi or 2G")
	}
	*b = byteSize(quantity.Value())
	return nil
}

func (b *byteSize) String() string {
	return resource.NewQuantity(int64(*b), resource.BinarySI).String()
}

func (*byteSize) Type() string { return "quantity" }
