package serving

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/objects"
)

// Options say where a DB is and how it is run. Begin with [NewOptions].
// [Options.AddFlags] describes each field.
type Options struct {
	// Directory is where the DB is, unless Etcd has servers or Memory is set.
	Directory string
	Etcd      EtcdOptions
	// Memory keeps the DB in memory alone, so that it ends with the process. It has no flag.
	Memory bool

	MustExist   bool
	LockWait    time.Duration
	AdminSocket bool
	Retention   time.Duration

	// The limits are in bytes. 0 leaves the default of package store.
	SizeLimit, FileSizeLimit, HistoryLimit, ObjectLimit, DecodedLimit int64

	Backup BackupOptions

	// StoreOptions are for what has no flag, such as [store.WithLogger]. They are applied last.
	StoreOptions []store.Option
}

// NewOptions returns the defaults, which lack only a directory or etcd's servers.
func NewOptions() *Options {
	return &Options{LockWait: 2 * time.Minute, AdminSocket: true, Retention: 5 * time.Minute, Backup: BackupOptions{Keep: 7}}
}

// AddFlags adds a flag for each field, with the field's value as its default.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Directory, "data-dir", o.Directory, "The directory of the database.")
	flags.BoolVar(&o.MustExist, "must-exist", o.MustExist, "Fail if there is no database yet, so that a wrong path or a missing volume is not served as an empty one.")
	flags.DurationVar(&o.LockWait, "lock-wait", o.LockWait, "How long to wait for another process to close the directory.")
	flags.BoolVar(&o.AdminSocket, "admin-socket", o.AdminSocket, "Let the logbook command reach the running database, through a socket in its directory.")
	flags.DurationVar(&o.Retention, "retention", o.Retention, "How long a replaced or deleted version is kept, for watches to resume from.")
	for _, limit := range o.limits() {
		flags.Var((*byteSize)(limit.bytes), limit.flag, limit.usage)
	}
	o.Backup.addFlags(flags)
	o.Etcd.addFlags(flags)
}

// limit is a field that is a number of bytes.
type limit struct {
	flag   string
	bytes  *int64
	option func(int64) store.Option
	usage  string
}

func (o *Options) limits() []limit {
	withObjectLimit := func(bytes int64) store.Option { return store.WithObjectLimit(int(min(bytes, 1<<30))) }
	return []limit{
		{"size-limit", &o.SizeLimit, store.WithSizeLimit, "The most that live objects and history may take together, such as 2Gi. 0 means 8Gi, or 1Gi on etcd."},
		{"file-size-limit", &o.FileSizeLimit, store.WithFileSizeLimit, "The most that the database's files may take. 0 means no limit but the volume's."},
		{"history-limit", &o.HistoryLimit, store.WithHistoryLimit, "The most that history may take, however young it is. 0 leaves that to --size-limit."},
		{"object-limit", &o.ObjectLimit, withObjectLimit, "The most that one encoded object may take. 0 means 3Mi."},
		{"decoded-limit", &o.DecodedLimit, store.WithDecodedLimit, "The most memory for objects that are kept decoded. 0 means 512Mi."},
	}
}

// Validate returns each mistake in the options. It touches no file and no server.
func (o *Options) Validate() []error {
	var mistakes []error
	switch onEtcd := len(o.Etcd.Servers) > 0; {
	case o.Memory && (onEtcd || o.Directory != "" || o.MustExist || o.FileSizeLimit != 0):
		mistakes = append(mistakes, errors.New("a database in memory has no directory, no etcd, no --must-exist and no --file-size-limit"))
	case !o.Memory && !onEtcd && o.Directory == "":
		mistakes = append(mistakes, errors.New("--data-dir or --etcd-servers must say where the database is"))
	case onEtcd && o.Directory != "":
		mistakes = append(mistakes, errors.New("--data-dir and --etcd-servers name two places for one database: keep one"))
	case onEtcd && o.FileSizeLimit != 0:
		mistakes = append(mistakes, errors.New("--file-size-limit does not go with --etcd-servers, as there are no files"))
	}
	if o.LockWait < 0 {
		mistakes = append(mistakes, fmt.Errorf("--lock-wait is %v, and must be 0 or more", o.LockWait))
	}
	if o.Retention <= 0 {
		mistakes = append(mistakes, fmt.Errorf("--retention is %v, and must be positive", o.Retention))
	}
	for _, limit := range o.limits() {
		if *limit.bytes < 0 {
			mistakes = append(mistakes, fmt.Errorf("--%s is %d, and must be positive, or 0 for the default", limit.flag, *limit.bytes))
		} else if err := limit.check(); err != nil {
			mistakes = append(mistakes, fmt.Errorf("--%s: %w", limit.flag, err))
		}
	}
	return append(append(mistakes, o.Backup.validate()...), o.Etcd.validate()...)
}

// check asks the option itself whether it takes the value.
func (l limit) check() error {
	if *l.bytes == 0 {
		return nil
	}
	_, err := access.Configure(objects.DefaultConfig(), []store.Option{l.option(*l.bytes)})
	return err
}

func (o *Options) storeOptions() []store.Option {
	options := []store.Option{store.WithRetention(o.Retention)}
	if o.MustExist {
		options = append(options, store.WithMustExist())
	}
	for _, limit := range o.limits() {
		if *limit.bytes != 0 {
			options = append(options, limit.option(*limit.bytes))
		}
	}
	return append(options, o.StoreOptions...)
}
