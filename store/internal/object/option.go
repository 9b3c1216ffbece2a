package object

// Option is a change to a Config. It has no exported field, as store.Option is
// defined as this type.
type Option struct {
	apply func(*Config)
	err   error
}

// NewOption returns the option that calls apply or, if err is not nil, fails.
func NewOption(apply func(*Config), err error) Option {
	return Option{apply, err}
}

// ApplyTo changes config. The zero Option changes nothing.
func (o Option) ApplyTo(config *Config) error {
	if o.err == nil && o.apply != nil {
		o.apply(config)
	}
	return o.err
}
