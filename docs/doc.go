// Package docs has no code. Its tests run the manual's examples and follow its links.
package docs
