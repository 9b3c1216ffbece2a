// Package origin names the label that a mirror writes and series respects.
package origin

// SourceLabel says which source an object was mirrored from.
const SourceLabel = "mirror.logbook/source"
