package origin

// The annotations in which a mirror says where an object came from.
const (
	// NameAnnotation is the object's name in its source.
	NameAnnotation = "mirror.logbook/name"
	// VersionAnnotation is its resourceVersion there.
	VersionAnnotation = "mirror.logbook/resource-version"
	// DeletedAnnotation is when an archive learned that the source had deleted it, in RFC 3339.
	DeletedAnnotation = "mirror.logbook/deleted-at"
)
